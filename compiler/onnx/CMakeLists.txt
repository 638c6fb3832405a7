# Only the schema's classes are used. The library's checker and shape inference are older than the models.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)

# The frontend uses it too.
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)

kiln_add_library(onnx_reader
  SOURCES fields.cpp model.cpp module_paths.cpp names.cpp node_order.cpp raw_data.cpp reader.cpp tensor_reader.cpp
  DEPENDS kiln_ir)
target_link_libraries(kiln_onnx_reader PRIVATE onnx_proto "${UTF8PROC_LIBRARY}")
target_include_directories(kiln_onnx_reader SYSTEM PRIVATE "${UTF8PROC_INCLUDE_DIR}")

kiln_add_library(onnx
  SOURCES
    broadcasting.cpp
    call.cpp
    codes.cpp
    entry.cpp
    faults.cpp
    halves.cpp
    layer_recorder.cpp
    operand.cpp
    params.cpp
    size_folder.cpp
    size_formulas.cpp
    tensor.cpp
    translation.cpp
    operators/activations.cpp
    operators/attention.cpp
    operators/bits.cpp
    operators/classical.cpp
    operators/control.cpp
    operators/elementwise.cpp
    operators/indexing.cpp
    operators/integer_products.cpp
    operators/making.cpp
    operators/networks.cpp
    operators/ngrams.cpp
    operators/optimizers.cpp
    operators/quantization.cpp
    operators/quantized_layers.cpp
    operators/random.cpp
    operators/recurrent.cpp
    operators/reductions.cpp
    operators/regions.cpp
    operators/resize.cpp
    operators/sampling.cpp
    operators/sequences.cpp
    operators/shaping.cpp
    operators/signals.cpp
    operators/slice.cpp
    operators/sliding.cpp
    operators/stateful.cpp
    operators/support_vectors.cpp
    operators/table.cpp
    operators/trees.cpp
    operators/window_geometry.cpp
    operators/windows.cpp
  DEPENDS kiln_numpy kiln_onnx_reader)
