kiln_add_library(loops
  SOURCES
    checkpoint.cpp
    loop_parts.cpp
    recording.cpp
    tapes.cpp
  DEPENDS kiln_ir)
