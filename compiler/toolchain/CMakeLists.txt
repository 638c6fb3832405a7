include("${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")

# Distributions keep each LLVM under a prefix of its own, which its llvm-config knows. LLVM_DIR overrides it.
find_program(KILN_LLVM_CONFIG NAMES llvm-config-19 llvm-config)
if(KILN_LLVM_CONFIG)
  execute_process(COMMAND "${KILN_LLVM_CONFIG}" --cmakedir OUTPUT_VARIABLE llvm_hint
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(LLVM 19.1 REQUIRED CONFIG HINTS "${llvm_hint}")
find_package(Clang REQUIRED CONFIG HINTS "${LLVM_DIR}/../clang" NO_DEFAULT_PATH)
find_package(LLD REQUIRED CONFIG HINTS "${LLVM_DIR}/../lld" NO_DEFAULT_PATH)

kiln_add_library(llvm
  SOURCES
    archive.cpp
    avx512_equality.cpp
    clang.cpp
    cpu.cpp
    fatal_errors.cpp
    formatter.cpp
    lld.cpp
    memory_file.cpp
    routines.cpp
  DEPENDS kiln_support)
target_include_directories(kiln_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${CLANG_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
target_link_libraries(kiln_llvm PRIVATE clang-cpp lldELF lldCommon LLVM)
if(NOT LLVM_ENABLE_RTTI)
  set_source_files_properties(archive.cpp avx512_equality.cpp clang.cpp PROPERTIES COMPILE_OPTIONS -fno-rtti)
endif()

file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/codegen_templates/*.h")
kiln_embed(kiln_llvm embeddedHeaders BASE "${PROJECT_SOURCE_DIR}"
           FILES ${headers} "${PROJECT_SOURCE_DIR}/runtime/include/kiln/abi.h")

add_executable(kiln_prebuild prebuild.cpp)
kiln_configure_target(kiln_prebuild)
target_link_libraries(kiln_prebuild PRIVATE kiln_llvm)
set_target_properties(kiln_prebuild PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

set(prebuilt_folder "${CMAKE_CURRENT_BINARY_DIR}/prebuilt")
set(prebuilt "")

# Runs kiln_prebuild with the remaining arguments, to make `files`.
macro(kiln_prebuild files)
  set(outputs ${files})
  list(TRANSFORM outputs PREPEND "${prebuilt_folder}/")
  list(APPEND prebuilt ${outputs})
  add_custom_command(OUTPUT ${outputs} COMMAND kiln_prebuild "${prebuilt_folder}" ${ARGN} DEPENDS kiln_prebuild
                     VERBATIM)
endmacro()

set(shell_files cpu_shell.o cuda_shell.o libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0)
list(TRANSFORM shell_files PREPEND x86_64/ OUTPUT_VARIABLE x86_files)
list(TRANSFORM shell_files PREPEND aarch64/ OUTPUT_VARIABLE arm_files)
kiln_prebuild("${x86_files}" x86-64)
kiln_prebuild("${arm_files}" aarch64)

# Routines are compiled ahead for this machine's level; a package for others should list more. A model for any
# other level builds too, but compiles them each time.
file(READ /proc/cpuinfo processors)
if(processors MATCHES " avx512vl")
  set(own_level x86-64-v4)
elseif(processors MATCHES " avx2")
  set(own_level x86-64-v3)
endif()
set(KILN_PREBUILT_LEVELS "${own_level}" CACHE STRING "Any of x86-64, x86-64-v2, x86-64-v3, x86-64-v4, armv8-a")
foreach(level IN LISTS KILN_PREBUILT_LEVELS)
  foreach(family matmul conv fourier linalg orthogonal sort)
    foreach(dtype f32 f64)
      kiln_prebuild(${level}/${family}_${dtype}.o ${level} ${family} ${dtype})
    endforeach()
  endforeach()
  foreach(dtype f16 bf16 i8 u8)
    kiln_prebuild(${level}/matmul_widening_${dtype}.o ${level} matmul_widening ${dtype})
  endforeach()
  foreach(dtype i8 u8)
    kiln_prebuild(${level}/matmul_bytes_${dtype}.o ${level} matmul_bytes ${dtype})
  endforeach()
endforeach()

kiln_add_library(toolchain SOURCES disk_space.cpp library.cpp nvrtc.cpp nvrtc_library.cpp payload.cpp
                 DEPENDS kiln_llvm ${CMAKE_DL_LIBS})
kiln_embed(kiln_toolchain prebuiltFiles BASE "${prebuilt_folder}" FILES ${prebuilt})

kiln_add_library(digest SOURCES digest.cpp)
target_include_directories(kiln_digest SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(kiln_digest PRIVATE LLVM)
