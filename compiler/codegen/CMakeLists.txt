kiln_add_library(kernels
  SOURCES
    captures.cpp
    citations.cpp
    function_printer.cpp
    kernels.cpp
    names.cpp
  DEPENDS kiln_schedule)

add_subdirectory(interface)
