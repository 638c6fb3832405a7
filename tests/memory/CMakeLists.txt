kiln_add_test(memory
  SOURCES
    machine_test.cpp
    placement_test.cpp
    planner_test.cpp
  DEPENDS kiln_report)
