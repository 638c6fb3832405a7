kiln_add_test(schedule
  SOURCES
    compiled_test.cpp
    lifetimes_test.cpp
    structure_test.cpp
  DEPENDS kiln_driver kiln_runtime kiln_interpreted_program kiln_standin)
