kiln_add_library(analysis
  SOURCES
    accumulators.cpp
    comparisons.cpp
    costs.cpp
    nesting.cpp
    predicates.cpp
    recomputations.cpp
    size_conditions.cpp
    state_versions.cpp
    tile_sizes.cpp
    uses.cpp
    value_table.cpp
    write_chain.cpp
  DEPENDS kiln_ir)
