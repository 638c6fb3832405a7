# kiln_embed(TARGET FUNCTION BASE dir FILES file...) compiles files into a target, and defines
# kiln::toolchain::FUNCTION() to list them by their paths below BASE. See compiler/toolchain/embedded.h.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(kiln_embed target function)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "BASE" "FILES")
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
    add_custom_command(
      OUTPUT "${output}"
      COMMAND "${CMAKE_COMMAND}" "-DFUNCTION=${function}" "-DBASE=${arg_BASE}" "-DFILES=${arg_FILES}"
              "-DOUTPUT=${output}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS ${arg_FILES} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      COMMENT "Embedding ${function}"
      VERBATIM)
    target_sources(${target} PRIVATE "${output}")
    set_source_files_properties("${output}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endfunction()
  return()
endif()

set(rows "")
foreach(path IN LISTS FILES)
  file(RELATIVE_PATH name "${BASE}" "${path}")
  file(SIZE "${path}" size)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "      {\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"compiler/toolchain/embedded.h\"

std::span<const kiln::toolchain::EmbeddedFile> kiln::toolchain::${FUNCTION}() {
  static constexpr EmbeddedFile kFiles[] = {
${rows}  };
  return kFiles;
}
")
