kiln_add_library(program_writing
  SOURCES
    code.cpp
    program.cpp
    writing/combining_forms.cpp
    writing/draft.cpp
    writing/elementwise_forms.cpp
    writing/generate.cpp
    writing/loops.cpp
    writing/matrix_forms.cpp
    writing/motifs.cpp
    writing/moving_forms.cpp
    writing/request.cpp
    writing/rules.cpp
    writing/signal_forms.cpp
    writing/statements.cpp
  DEPENDS kiln_interpreter)
# Writing a program takes far less time than compiling it, even so.
target_compile_options(kiln_program_writing PRIVATE -O0)

kiln_add_library(program_checking
  SOURCES
    campaign.cpp
    checking/built_code.cpp
    checking/configurations.cpp
    checking/examine.cpp
    checking/finite_differences.cpp
    checking/trial.cpp
    shrink.cpp
  DEPENDS kiln_program_writing kiln_driver kiln_runtime kiln_standin)

add_executable(kiln_generator main.cpp)
kiln_configure_target(kiln_generator)
target_link_libraries(kiln_generator PRIVATE kiln_program_checking)
set_target_properties(kiln_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

kiln_add_test(generator SOURCES generator_test.cpp DEPENDS kiln_program_checking)
