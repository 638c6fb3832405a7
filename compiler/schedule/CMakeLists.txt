kiln_add_library(schedule
  SOURCES
    cpu_axes.cpp
    cpu_body.cpp
    cpu_loops.cpp
    emitter.cpp
    fusion.cpp
    lifetimes.cpp
    loop_ir.cpp
    lower.cpp
    lower_control.cpp
    lower_region.cpp
    lower_routines.cpp
    lower_sweeps.cpp
    storage.cpp
    sweep.cpp
    view.cpp
  DEPENDS kiln_ir)

add_subdirectory(placement)
