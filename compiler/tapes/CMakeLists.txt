kiln_add_library(tapes
  SOURCES
    checkpoint.cpp
    forward_loops.cpp
    minimum_cut.cpp
    recording.cpp
    save_intermediates.cpp
    streams/last_rows.cpp
    streams/reduce_rows.cpp
    streams/repeat_loops.cpp
    streams/row_absorber.cpp
    streams/row_work.cpp
    streams/sink_sequences.cpp
    streams/split_joins.cpp
    streams/step_rows.cpp
    survey.cpp
    tape_choice.cpp
  DEPENDS kiln_batching kiln_passes)
