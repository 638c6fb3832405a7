kiln_add_library(tiling
  SOURCES
    broadcasts/oversized.cpp
    broadcasts/phases.cpp
    broadcasts/tile_broadcasts.cpp
    rows/build_tiles.cpp
    rows/row_costs.cpp
    rows/row_groups.cpp
    rows/tile_rows.cpp
    steps/batch_maps.cpp
    steps/batch_steps.cpp
    steps/distribute_loops.cpp
    steps/parallel_steps.cpp
    steps/step_plan.cpp
    versions/padding.cpp
    versions/version_loops.cpp
  DEPENDS kiln_batching kiln_tapes)
