kiln_add_library(interface
  SOURCES
    c_api.cpp
    descriptor.cpp
    gpu_code.cpp
    literals.cpp
  DEPENDS kiln_kernels)
