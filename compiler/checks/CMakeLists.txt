kiln_add_library(checks
  SOURCES
    exposure.cpp
    gradient_check.cpp
    gradient_probe.cpp
    nan_check.cpp
    widen.cpp
  DEPENDS kiln_autodiff)
