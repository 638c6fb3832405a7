kiln_add_library(autodiff
  SOURCES
    activity.cpp
    convolution_rules.cpp
    cotangents.cpp
    custom_rules.cpp
    derivative.cpp
    elementwise_rules.cpp
    expand_gradients.cpp
    forward_mode.cpp
    linear_algebra_rules.cpp
    linear_rules.cpp
    nested_gradients.cpp
    recompute.cpp
    reduction_rules.cpp
    reverse_mode.cpp
    rules.cpp
  DEPENDS kiln_analysis)
