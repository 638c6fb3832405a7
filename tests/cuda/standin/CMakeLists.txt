# A stand-in for NVIDIA's driver, cuBLAS, cuSOLVER and cuFFT, which interprets PTX. See docs/cuda.md.

file(READ /proc/cpuinfo processors)

# add_standin_library(NAME VERSION file...) makes libNAME.so.VERSION.
function(add_standin_library name version)
  add_library(standin_${name} SHARED ${ARGN})
  kiln_configure_target(standin_${name})
  set_target_properties(standin_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX ".so.${version}"
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/standin" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(standin_${name} PRIVATE -O2 -ffp-contract=off -fno-math-errno -fno-strict-aliasing
                                                 -fno-semantic-interposition $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  # It stands in for hardware, and seeks races and overruns by itself.
  if(KILN_SANITIZERS)
    target_compile_options(standin_${name} PRIVATE -fno-sanitize=all)
    target_link_options(standin_${name} PRIVATE -fno-sanitize=all)
  endif()
  if(processors MATCHES " avx2" AND processors MATCHES " fma ")
    target_compile_options(standin_${name} PRIVATE -mavx2 -mfma)
  endif()
  target_link_libraries(standin_${name} PRIVATE fmt::fmt Threads::Threads)
  # Its state must outlive a model that loads and unloads it.
  target_link_options(standin_${name} PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic)
endfunction()

add_standin_library(cuda 1
  device_api.cpp
  log.cpp
  machine.cpp
  memory.cpp
  memory_api.cpp
  module_api.cpp
  stream_api.cpp
  timeline.cpp
  ptx/assembler.cpp
  ptx/atomics.cpp
  ptx/bits.cpp
  ptx/branches.cpp
  ptx/comparisons.cpp
  ptx/conversions.cpp
  ptx/cooperation.cpp
  ptx/decoder.cpp
  ptx/floats.cpp
  ptx/integers.cpp
  ptx/launch.cpp
  ptx/memory_access.cpp
  ptx/module.cpp
  ptx/races.cpp
  ptx/symbols.cpp
  ptx/tokens.cpp
  ptx/warp.cpp)
add_standin_library(cublas 13 cublas.cpp lapack.cpp)
target_link_libraries(standin_cublas PRIVATE standin_cuda)
add_standin_library(cusolver 12 cusolver.cpp)
target_link_libraries(standin_cusolver PRIVATE standin_cublas standin_cuda)
add_standin_library(cufft 12 cufft.cpp)
target_link_libraries(standin_cufft PRIVATE standin_cuda)

# A program that depends on this starts with them all loaded, so every model that it opens finds them.
# A command that it starts needs LD_LIBRARY_PATH=KILN_STANDIN_FOLDER.
add_library(kiln_standin INTERFACE)
target_link_libraries(kiln_standin INTERFACE -Wl,--push-state,--no-as-needed standin_cufft standin_cusolver
                      standin_cublas standin_cuda -Wl,--pop-state)
target_compile_definitions(kiln_standin INTERFACE KILN_STANDIN_FOLDER="$<TARGET_FILE_DIR:standin_cuda>")
