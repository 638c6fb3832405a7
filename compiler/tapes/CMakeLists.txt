kiln_add_library(tapes
  SOURCES
    checkpoint.cpp
    forward_loops.cpp
    last_rows.cpp
    minimum_cut.cpp
    recording.cpp
    reduce_rows.cpp
    save_intermediates.cpp
    survey.cpp
    tape_choice.cpp
  DEPENDS kiln_batching kiln_passes)
