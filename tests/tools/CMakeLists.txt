find_package(nlohmann_json REQUIRED)

kiln_add_library(command_fixture SOURCES command_fixture.cpp DEPENDS GTest::gmock nlohmann_json::nlohmann_json)
target_compile_options(kiln_command_fixture PRIVATE -O0)
target_compile_definitions(kiln_command_fixture PUBLIC KILN_COMMAND_FOLDER="$<TARGET_FILE_DIR:kiln>"
                                                       KILN_C_COMPILER="${CMAKE_C_COMPILER}")
add_dependencies(kiln_command_fixture kiln)

kiln_add_test(tools
  SOURCES
    command_test.cpp
    compatibility_test.cpp
    monitor_test.cpp
    samples_test.cpp
    train_test.cpp
    weights_test.cpp
  DEPENDS kiln_command_fixture kiln_runtime)

file(GLOB benchmark_models CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tools/benchmark/models/*.kiln")
foreach(model IN LISTS benchmark_models)
  cmake_path(GET model STEM name)
  add_test(NAME BenchmarkModel.Checks/${name} COMMAND kiln check "${model}")
endforeach()
