add_subdirectory(standin)

kiln_add_test(standin
  SOURCES
    nvrtc_test.cpp
    ptx_arithmetic_test.cpp
    ptx_execution_test.cpp
    standin_driver_test.cpp
    standin_fixture.cpp
  DEPENDS kiln_toolchain kiln_standin)
target_compile_options(standin_test PRIVATE -ffp-contract=off)

find_package(nlohmann_json REQUIRED)
kiln_add_test(cuda
  SOURCES
    checkpoints_test.cpp
    convolution_test.cpp
    device_calls_test.cpp
    devices_test.cpp
    dry_run.cpp
    failures_test.cpp
    kernels_test.cpp
    launches_test.cpp
    log_test.cpp
    overlap_test.cpp
    long_rows_test.cpp
    recurrences_test.cpp
    scatter_test.cpp
    vendor_failures_test.cpp
    vendor_routines_test.cpp
  DEPENDS nlohmann_json::nlohmann_json kiln_driver kiln_runtime kiln_standin)

kiln_add_test(cuda_api SOURCES api_test.cpp DEPENDS Kiln::compiler kiln_standin)

kiln_add_test(cuda_declarations SOURCES declarations_test.cpp)
find_path(KILN_CUDA_INCLUDE_DIR cusolverDn.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include)
if(KILN_CUDA_INCLUDE_DIR)
  target_include_directories(cuda_declarations_test SYSTEM PRIVATE "${KILN_CUDA_INCLUDE_DIR}")
  target_compile_definitions(cuda_declarations_test PRIVATE KILN_HAS_CUDA_HEADERS)
endif()

if(KILN_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  kiln_add_pytest(Cuda.Architectures test_architectures.py)
  kiln_add_pytest(Cuda.DLPack test_dlpack.py)
  kiln_add_pytest(Cuda.GpuCheck test_gpu_check.py)
  kiln_add_pytest(Cuda.Libraries test_libraries.py)
  kiln_add_pytest(Cuda.Training test_training.py)
  set_tests_properties(Cuda.Architectures Cuda.DLPack Cuda.GpuCheck Cuda.Libraries Cuda.Training
                       PROPERTIES SKIP_REGULAR_EXPRESSION "[0-9]+ skipped")
endif()
