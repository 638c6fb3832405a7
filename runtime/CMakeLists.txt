# The host's side of a built model. It needs neither LLVM nor the compiler.
find_package(nlohmann_json 3.9 REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip fails unless libzip's command-line tools are installed too.
find_path(KILN_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(KILN_ZIP_LIBRARY zip REQUIRED)

kiln_add_library(runtime
  SOURCES
    files/atomic_file.cpp
    files/byte_source.cpp
    files/checkpoint.cpp
    files/csv.cpp
    files/csv_cells.cpp
    files/csv_dialect.cpp
    files/csv_layout.cpp
    files/csv_records.cpp
    files/csv_row_names.cpp
    files/csv_writer.cpp
    files/descriptor.cpp
    files/draft_lock.cpp
    files/encoding.cpp
    files/gzip.cpp
    files/idx.cpp
    files/literal.cpp
    files/npy.cpp
    files/npz.cpp
    files/number.cpp
    files/pickle.cpp
    files/retained_file.cpp
    files/safetensors.cpp
    files/stored_array.cpp
    files/tensor_file.cpp
    files/torch_checkpoint.cpp
    files/zip_archive.cpp
    gpu/gpu.cpp
    gpu/memory_pool.cpp
    host_array.cpp
    json.cpp
    machine.cpp
    model/arguments.cpp
    model/instance.cpp
    model/layer_memory.cpp
    model/library.cpp
    model/memory_plan.cpp
    model/name_patterns.cpp
    model/names.cpp
    model/renaming.cpp
    model/signature.cpp
    model/summary.cpp
    model/weight_matching.cpp
    model/weights.cpp
    tensor.cpp
    text.cpp
    training/batch_stream.cpp
    training/dataset.cpp
    training/feedback.cpp
    training/metrics.cpp
    training/monitor.cpp
    training/pooled_means.cpp
    training/progress.cpp
    training/shuffle.cpp
    training/trainer.cpp
    training/uploader.cpp
  DEPENDS fmt::fmt Threads::Threads)
target_include_directories(kiln_runtime SYSTEM PRIVATE "${KILN_ZIP_INCLUDE_DIR}")
target_link_libraries(kiln_runtime PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB "${KILN_ZIP_LIBRARY}" ${CMAKE_DL_LIBS})

kiln_add_library(runtime_api SOURCES api/device_tensor.cpp api/model.cpp DEPENDS kiln_runtime)

kiln_add_public_library(runtime
  FROM kiln_runtime_api
  EXPORTS kiln::Model::* kiln::DeviceTensor::* kiln::runtime::Tensor::* *kiln::Exception
  HEADERS_IN include)
