# Counts the lines that run in the templates, the loop passes and the scheduler, with Clang's source-based
# coverage. compiler/toolchain does the same in the libraries that Kiln generates. tools/coverage reports on it.

set(coverage_folder "${PROJECT_BINARY_DIR}/coverage")

# With %c the counters are mapped from their file, so a child that ends by _exit() or a signal counts too.
set(instrumented -fprofile-instr-generate=${coverage_folder}/profiles/host-%m%c.profraw)
get_directory_property(templates_tests DIRECTORY tests/templates BUILDSYSTEM_TARGETS)
foreach(target kiln_batching kiln_tapes kiln_tiling kiln_placement kiln_report kiln_schedule loops_test memory_test ${templates_tests})
  target_compile_options(${target} PRIVATE ${instrumented} -fcoverage-mapping "SHELL:-mllvm -runtime-counter-relocation")
  target_link_options(${target} PUBLIC ${instrumented})
endforeach()

# Each generated library has its own copy of Clang's runtime, which writes the counts as the library is unloaded.
set(runtime -zundefs -u__llvm_profile_runtime)
foreach(name crtbeginS.o libclang_rt.profile-${CMAKE_SYSTEM_PROCESSOR}.a libc_nonshared.a crtendS.o)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=${name} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND runtime "${path}")
endforeach()
list(JOIN runtime "\",\"" runtime)

foreach(target kiln_llvm kiln_toolchain)
  target_compile_definitions(${target} PRIVATE KILN_COVERAGE_FOLDER="${coverage_folder}"
                             KILN_COVERAGE_RUNTIME="${runtime}" KILN_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
endforeach()
