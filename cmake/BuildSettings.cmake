# How Kiln's own code is compiled.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  find_program(KILN_CCACHE ccache)
  if(KILN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER "${KILN_CCACHE}")
  endif()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(CMAKE_CXX_VISIBILITY_PRESET) # An enclosing project's would hide the C++ API.
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# Gives a target the project's warnings, and includes that start at the repository's root.
function(kiln_configure_target target)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers
                                           $<$<BOOL:${KILN_WARNINGS_AS_ERRORS}>:-Werror>
                                           "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KILN_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 10)
endfunction()

# kiln_add_library(NAME SOURCES file... [DEPENDS target...]) makes the static library kiln_NAME.
function(kiln_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  add_library(kiln_${name} STATIC ${arg_SOURCES})
  kiln_configure_target(kiln_${name})
  target_link_libraries(kiln_${name} PUBLIC ${arg_DEPENDS})
endfunction()
