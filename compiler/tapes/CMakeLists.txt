kiln_add_library(tapes
  SOURCES
    checkpoint.cpp
    last_rows.cpp
    minimum_cut.cpp
    recording.cpp
    save_intermediates.cpp
    survey.cpp
    tape_choice.cpp
  DEPENDS kiln_passes)
