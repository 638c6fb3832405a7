kiln_add_library(support
  SOURCES
    diagnostic.cpp
    fork_guard.cpp
    headroom.cpp
    mapped_file.cpp
    source.cpp
    stack.cpp
    target.cpp
    threads.cpp
  DEPENDS fmt::fmt Threads::Threads)
