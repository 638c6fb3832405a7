# The templates use Clang's vector extensions. They are tested with the flags of generated code, for each instruction
# set that this machine can run.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
  return()
endif()

include(CheckCXXSourceRuns)

function(kiln_add_templates_test level march)
  kiln_add_test(templates_${level} SOURCES ${ARGN} DEPENDS Threads::Threads)
  target_compile_definitions(templates_${level}_test PRIVATE KILN_TEST_LEVEL=${level})
  target_compile_options(templates_${level}_test PRIVATE -O2 -march=${march} -fwrapv -ffp-contract=off -fno-math-errno)
endfunction()

set(sources elementwise_test.cpp fourier_test.cpp instances.cpp linalg_test.cpp math_test.cpp matmul_test.cpp
            sequence_test.cpp vector_test.cpp window_test.cpp)
list(APPEND sources banded_test.cpp narrow_matmul_test.cpp orthogonal_test.cpp pool_test.cpp sort_test.cpp)
set_source_files_properties(instances.cpp PROPERTIES COMPILE_OPTIONS "-nostdinc;-fno-exceptions")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  kiln_add_templates_test(neon armv8-a ${sources} thread_pool_test.cpp throttle_test.cpp)
  return()
endif()

# A weak symbol outside the instruction set's namespace would be shared by all the levels of a portable library.
add_test(NAME Templates.CompileForNeonAndShareNoSymbolBetweenTargets
         COMMAND "${CMAKE_CXX_COMPILER}" --target=aarch64-linux-gnu -std=c++20 -nostdinc -fno-exceptions -S -o -
                 -I "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/instances.cpp")
set_tests_properties(Templates.CompileForNeonAndShareNoSymbolBetweenTargets
                     PROPERTIES FAIL_REGULAR_EXPRESSION "\\.weak[ \t]+_ZN2kn[0-9]+[ac-z]")

kiln_add_templates_test(sse2 x86-64 ${sources} thread_pool_test.cpp throttle_test.cpp)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }" KILN_RUNS_AVX2)
if(KILN_RUNS_AVX2)
  kiln_add_templates_test(avx2 x86-64-v3 ${sources})
endif()
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v4\"); }" KILN_RUNS_AVX512)
if(KILN_RUNS_AVX512)
  kiln_add_templates_test(avx512 x86-64-v4 ${sources})
endif()
