# Someone else's project. Given KILN_GIT_URL it builds Kiln too, and otherwise it finds an installed one.
cmake_minimum_required(VERSION 3.21)
project(Consumer LANGUAGES C CXX)

if(KILN_GIT_URL)
  include(FetchContent)
  # The folders and the launcher are only for ccache; see tools/check-packages.
  FetchContent_Declare(kiln GIT_REPOSITORY "${KILN_GIT_URL}" GIT_TAG HEAD SOURCE_DIR "${KILN_FOLDER}"
                       BINARY_DIR "${KILN_FOLDER}/build" PATCH_COMMAND "${CMAKE_COMMAND}" -E make_directory build)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${KILN_LAUNCHER})
  FetchContent_MakeAvailable(kiln)
  unset(CMAKE_CXX_COMPILER_LAUNCHER)
else()
  find_package(Kiln 0.1 REQUIRED)
endif()

set(OFFSET 100 CACHE STRING "A const of the model")
kiln_add_model(scale SOURCE model.kiln INCLUDE_DIRECTORIES imports WEIGHTS weights.npz DIMS N=1
               ${SCALE_OPTIONS})
kiln_add_model(library-2 SOURCE model.kiln INCLUDE_DIRECTORIES imports DEFINES offset=${OFFSET} STATIC)
set_target_properties(scale PROPERTIES VERSION 1.2 SOVERSION 1)

# Its name must not stand for the C math library in the others' links, or in its own.
kiln_add_model(m SOURCE model.kiln)
set_target_properties(m PROPERTIES EXCLUDE_FROM_ALL ON)

add_executable(app main.c)
target_link_libraries(app PRIVATE scale library-2)
set_target_properties(app PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

add_executable(embedder EXCLUDE_FROM_ALL embedder.cpp)
target_link_libraries(embedder PRIVATE Kiln::compiler)

install(TARGETS app scale library-2 EXPORT Consumer)
install(EXPORT Consumer DESTINATION lib/cmake/Consumer)
