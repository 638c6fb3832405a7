kiln_add_library(interface
  SOURCES
    c_api.cpp
    descriptor.cpp
  DEPENDS kiln_support)
