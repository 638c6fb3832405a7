kiln_add_library(support
  SOURCES
    diagnostic.cpp
    source.cpp
    threads.cpp
  DEPENDS fmt::fmt Threads::Threads)
