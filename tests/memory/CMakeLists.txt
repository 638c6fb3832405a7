kiln_add_test(memory
  SOURCES
    placement_test.cpp
    planner_test.cpp
  DEPENDS kiln_report)
