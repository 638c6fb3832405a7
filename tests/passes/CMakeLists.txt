kiln_add_library(interpreted_program SOURCES program.cpp DEPENDS kiln_frontend kiln_pipeline kiln_interpreter)
kiln_add_test(passes
  SOURCES
    meaning_test.cpp
    narrow_operands_test.cpp
    sorting_test.cpp
    structure_test.cpp
  DEPENDS kiln_interpreted_program)
