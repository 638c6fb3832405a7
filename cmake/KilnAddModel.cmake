# kiln_add_model(<target> SOURCE <file> [SHARED | STATIC]
#                [DEFINES NAME=VALUE...] [DIMS NAME=N...] [INCLUDE_DIRECTORIES <folder>...]
#                [WEIGHTS <file or folder> [RENAME KEY=NAME...] [PARTIAL_WEIGHTS]] [EXTERNAL_WEIGHTS]
#                [FREEZE <pattern>...]
#                [TARGET cpu|cuda] [CPU <name>] [CUDA_ARCHITECTURES <name>...] [TF32]
#                [OPTIONS <option of `kiln build`>...])
#
# Makes an ordinary library target from a model. What links to it can include <target>.h.

cmake_policy(PUSH)
cmake_policy(VERSION 3.21...3.25)

function(kiln_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED;STATIC;PARTIAL_WEIGHTS;EXTERNAL_WEIGHTS;TF32" "SOURCE;WEIGHTS;TARGET;CPU"
                        "DEFINES;DIMS;INCLUDE_DIRECTORIES;RENAME;FREEZE;CUDA_ARCHITECTURES;OPTIONS")
  _kiln_check_arguments()
  _kiln_find_compiler(compiler)
  _kiln_build_options(options inputs)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.kiln-model")
  set(archive "${folder}/lib${target}.a")
  set(object "${folder}/model.o")
  set(header "${folder}/${target}.h")
  set(depfile "${folder}/model.d")
  set(weights "")
  if(arg_EXTERNAL_WEIGHTS)
    set(weights "${folder}/${target}.weights")
  endif()
  # For Make, CMake adds each depfile to its record of the earlier ones. An import that has been deleted would
  # stay there, and cause a rebuild every time.
  set(record "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/compiler_depend.internal")
  # The project's own linker makes the library, so that it can be versioned, exported and installed.
  add_custom_command(
    OUTPUT "${archive}" "${object}" "${header}" ${weights}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${compiler}" build ${options} -o "${archive}" --depfile "${depfile}"
    COMMAND "${CMAKE_COMMAND}" -E chdir "${folder}" "${CMAKE_AR}" x "${archive}" model.o
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${record}"
    DEPENDS "${compiler}" ${inputs}
    DEPFILE "${depfile}"
    COMMENT "Building Kiln model ${target}"
    VERBATIM)

  if(arg_STATIC)
    add_library(${target} STATIC "${object}" "${header}")
  else()
    add_library(${target} SHARED "${object}" "${header}")
    target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:--gc-sections LINKER:-Bsymbolic LINKER:-z,now)
  endif()
  target_link_libraries(${target} PRIVATE -lm -lpthread -ldl) # A bare `m` might be one of the project's targets.
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>" "$<INSTALL_INTERFACE:include>")
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C PUBLIC_HEADER "${header}")
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  if(arg_EXTERNAL_WEIGHTS)
    _kiln_place_weights()
  endif()
endfunction()

# These four read the variables of kiln_add_model.

# A model looks for its weights beside the file that holds its code, which for a static library is the program.
function(_kiln_place_weights)
  set(place "$<TARGET_FILE_DIR:${target}>")
  if(arg_STATIC AND CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    cmake_path(ABSOLUTE_PATH CMAKE_RUNTIME_OUTPUT_DIRECTORY BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
               OUTPUT_VARIABLE place)
  endif()
  # Renaming leaves the old file to a program that is still running.
  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${place}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${weights}" "${place}/${target}.weights.part"
    COMMAND "${CMAKE_COMMAND}" -E rename "${place}/${target}.weights.part" "${place}/${target}.weights"
    VERBATIM)
  set_target_properties(${target} PROPERTIES KILN_WEIGHTS_FILE "${weights}")
endfunction()

function(_kiln_check_arguments)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    list(JOIN arg_UNPARSED_ARGUMENTS " " words)
    message(FATAL_ERROR "kiln_add_model(${target}): unexpected ${words}")
  endif()
  foreach(keyword IN ITEMS SOURCE WEIGHTS TARGET CPU)
    if(keyword IN_LIST arg_KEYWORDS_MISSING_VALUES)
      message(FATAL_ERROR "kiln_add_model(${target}): ${keyword} needs a value")
    endif()
  endforeach()
  if(NOT DEFINED arg_SOURCE)
    message(FATAL_ERROR "kiln_add_model(${target}): name the model's file after SOURCE")
  elseif(arg_SHARED AND arg_STATIC)
    message(FATAL_ERROR "kiln_add_model(${target}): give SHARED or STATIC, not both")
  elseif(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "kiln_add_model(${target}): the project must enable C or CXX, to link the library")
  endif()
endfunction()

function(_kiln_find_compiler result)
  if(TARGET Kiln::kiln AND NOT KILN_EXECUTABLE)
    set(${result} "$<TARGET_FILE:Kiln::kiln>" PARENT_SCOPE)
    return()
  endif()
  find_program(KILN_EXECUTABLE kiln DOC "The compiler that kiln_add_model runs" NO_CMAKE_FIND_ROOT_PATH)
  if(NOT KILN_EXECUTABLE)
    message(FATAL_ERROR "kiln_add_model(${target}): this Kiln has only the runtime; set KILN_EXECUTABLE to a `kiln`")
  endif()
  set(${result} "${KILN_EXECUTABLE}" PARENT_SCOPE)
endfunction()

# Paths are made absolute, so that editors can follow those in error messages from any folder.
function(_kiln_build_options options_result inputs_result)
  _kiln_absolute_path(source "${arg_SOURCE}")
  set(inputs "${source}")
  set(options "${source}" ${arg_OPTIONS})
  foreach(definition IN LISTS arg_DEFINES)
    list(APPEND options "--define=${definition}")
  endforeach()
  foreach(dim IN LISTS arg_DIMS)
    list(APPEND options "--dim=${dim}")
  endforeach()
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    _kiln_absolute_path(folder "${folder}")
    list(APPEND options "--include=${folder}")
  endforeach()
  if(DEFINED arg_WEIGHTS)
    _kiln_absolute_path(weights "${arg_WEIGHTS}")
    list(APPEND inputs "${weights}")
    list(APPEND options "--weights=${weights}")
  endif()
  if(arg_PARTIAL_WEIGHTS)
    list(APPEND options --partial-weights)
  endif()
  if(arg_EXTERNAL_WEIGHTS)
    list(APPEND options --external-weights)
  endif()
  foreach(rule IN LISTS arg_RENAME)
    list(APPEND options "--rename=${rule}")
  endforeach()
  foreach(pattern IN LISTS arg_FREEZE)
    list(APPEND options "--freeze=${pattern}")
  endforeach()
  if(DEFINED arg_TARGET)
    list(APPEND options "--target=${arg_TARGET}")
  endif()
  if(DEFINED arg_CUDA_ARCHITECTURES)
    # As in CMAKE_CUDA_ARCHITECTURES. No kernel uses what only `90a` or `100f` has.
    list(TRANSFORM arg_CUDA_ARCHITECTURES REPLACE "^([0-9]+)[af]?(-real)?$" "sm_\\1")
    list(TRANSFORM arg_CUDA_ARCHITECTURES REPLACE "^([0-9]+)[af]?-virtual$" "compute_\\1")
    list(JOIN arg_CUDA_ARCHITECTURES "," architectures)
    list(APPEND options "--cuda-arch=${architectures}")
  endif()
  if(arg_TF32)
    list(APPEND options --tf32)
  endif()
  if(DEFINED arg_CPU)
    list(APPEND options "--cpu=${arg_CPU}")
  elseif(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    list(APPEND options --cpu=aarch64)
  elseif(CMAKE_CROSSCOMPILING)
    list(APPEND options --cpu=portable)
  endif()
  set(${options_result} "${options}" PARENT_SCOPE)
  set(${inputs_result} "${inputs}" PARENT_SCOPE)
endfunction()

function(_kiln_absolute_path result path)
  if(NOT path MATCHES "^\\$<")
    cmake_path(ABSOLUTE_PATH path NORMALIZE)
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

cmake_policy(POP)
