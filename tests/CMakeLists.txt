find_package(GTest REQUIRED)
include(GoogleTest)

# CTest reads this before it starts any test, so none of them touches the user's own cache.
file(CONFIGURE OUTPUT environment.cmake CONTENT "set(ENV{KILN_CACHE_DIR} [[${CMAKE_CURRENT_BINARY_DIR}/cache]])\n")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/environment.cmake")

# kiln_add_test(NAME SOURCES file... [DEPENDS target...]) makes the GoogleTest program NAME_test.
# It runs in the repository's root, so tests name their files from there.
function(kiln_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  add_executable(${name}_test ${arg_SOURCES})
  kiln_configure_target(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${arg_DEPENDS} GTest::gmock GTest::gtest_main)
  # Optimising GoogleTest's macros takes longer than running the tests.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

add_subdirectory(support)
add_subdirectory(ir)
add_subdirectory(toolchain)
add_subdirectory(templates)
add_subdirectory(memory)
add_subdirectory(runtime)
add_subdirectory(passes)
add_subdirectory(autodiff)
add_subdirectory(interpreter)
add_subdirectory(loops)
add_subdirectory(frontend)
add_subdirectory(programs)
add_subdirectory(generator)
add_subdirectory(fuzz)
add_subdirectory(tools)
add_subdirectory(library)
add_subdirectory(cache)
add_subdirectory(api)
if(KILN_BUILD_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(schedule)
add_subdirectory(cuda)
