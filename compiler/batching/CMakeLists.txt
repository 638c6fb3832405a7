kiln_add_library(batching
  SOURCES
    batcher.cpp
    loop_splits.cpp
    row_copier.cpp
    splits.cpp
  DEPENDS kiln_analysis)
