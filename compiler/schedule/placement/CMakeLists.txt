kiln_add_library(placement
  SOURCES
    placement.cpp
    size_compiler.cpp
    stacking_order.cpp
  DEPENDS kiln_ir)
