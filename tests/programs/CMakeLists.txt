kiln_add_test(programs
  SOURCES
    built_model.cpp
    interpreted_model.cpp
    program_file.cpp
    programs_test.cpp
  DEPENDS kiln_driver kiln_frontend kiln_pipeline kiln_runtime kiln_standin)
target_compile_definitions(programs_test PRIVATE KILN_PROGRAMS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
