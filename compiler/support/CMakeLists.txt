kiln_add_library(support
  SOURCES
    diagnostic.cpp
    source.cpp
  DEPENDS fmt::fmt)
