kiln_add_library(kernels
  SOURCES
    captures.cpp
    citations.cpp
    expression_printer.cpp
    function_printer.cpp
    functions.cpp
    kernels.cpp
    names.cpp
    numbers.cpp
    repeats.cpp
    script_printer.cpp
    scripts.cpp
    step_cuts.cpp
    table_pool.cpp
  DEPENDS kiln_schedule)

add_subdirectory(interface)
