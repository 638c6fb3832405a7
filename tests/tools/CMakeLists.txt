find_package(nlohmann_json REQUIRED)

kiln_add_test(tools
  SOURCES
    command_fixture.cpp
    command_test.cpp
    samples_test.cpp
    train_test.cpp
  DEPENDS kiln_runtime nlohmann_json::nlohmann_json)
target_compile_definitions(tools_test PRIVATE KILN_COMMAND_FOLDER="$<TARGET_FILE_DIR:kiln>"
                                              KILN_C_COMPILER="${CMAKE_C_COMPILER}")
add_dependencies(tools_test kiln)

file(GLOB benchmark_models CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tools/benchmark/models/*.kiln")
foreach(model IN LISTS benchmark_models)
  cmake_path(GET model STEM name)
  add_test(NAME BenchmarkModel.Checks/${name} COMMAND kiln check "${model}")
endforeach()
