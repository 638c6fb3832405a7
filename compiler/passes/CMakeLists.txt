kiln_add_library(passes
  SOURCES
    dead_code.cpp
    decompose.cpp
    hoist.cpp
    last_rows.cpp
    rules.cpp
    stabilize.cpp
    uses.cpp
  DEPENDS kiln_ir)
