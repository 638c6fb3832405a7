kiln_add_library(autodiff
  SOURCES
    activity.cpp
    cotangents.cpp
    derivative.cpp
    elementwise_rules.cpp
    expand_gradients.cpp
    forward_mode.cpp
    indexing_rules.cpp
    linear_algebra_rules.cpp
    recompute.cpp
    reduction_rules.cpp
    reverse_mode.cpp
  DEPENDS kiln_ir)
