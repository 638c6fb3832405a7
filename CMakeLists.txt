cmake_minimum_required(VERSION 3.25)
project(Kiln VERSION 0.1.0 DESCRIPTION "An ahead-of-time tensor compiler" LANGUAGES C CXX)

option(KILN_BUILD_TESTS "Build Kiln's tests" ${PROJECT_IS_TOP_LEVEL})
option(KILN_UNITY_BUILD "Compile several files at a time, which takes a third as long from cold" ON)
option(KILN_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

include(cmake/BuildSettings.cmake)

add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(tools)

if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
