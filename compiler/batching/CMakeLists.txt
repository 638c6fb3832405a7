kiln_add_library(batching
  SOURCES
    batch_branches.cpp
    batch_loop.cpp
    batch_operation.cpp
    batcher.cpp
    loop_splits.cpp
    row_copier.cpp
    splits.cpp
    variance.cpp
  DEPENDS kiln_analysis)
