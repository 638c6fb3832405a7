find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)
find_path(KILN_ONNX_TEST_DATA node/test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data)

kiln_add_test(onnx
  SOURCES
    command_test.cpp
    edge_cases_test.cpp
    files_test.cpp
    layer_names_test.cpp
    later_opsets_test.cpp
    layer_test.cpp
    narrow_test.cpp
    node_suite_test.cpp
    operators_test.cpp
    random_test.cpp
    runner.cpp
    sampling_test.cpp
    sequences_test.cpp
    serialized.cpp
  DEPENDS kiln_command_fixture kiln_driver kiln_frontend kiln_pipeline kiln_runtime onnx)
target_compile_definitions(onnx_test PRIVATE KILN_ONNX_TEST_DATA="${KILN_ONNX_TEST_DATA}")
