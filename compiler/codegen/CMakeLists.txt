kiln_add_library(kernels
  SOURCES
    captures.cpp
    function_printer.cpp
    kernels.cpp
  DEPENDS kiln_schedule)

add_subdirectory(interface)
