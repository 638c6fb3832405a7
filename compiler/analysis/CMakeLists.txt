kiln_add_library(analysis
  SOURCES
    accumulators.cpp
    costs.cpp
    uses.cpp
    value_table.cpp
  DEPENDS kiln_ir)
