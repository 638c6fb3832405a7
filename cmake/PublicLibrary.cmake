# kiln_export_only(TARGET pattern...) hides all other names of a shared library. C++ names match as demangled.
function(kiln_export_only target)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: extern \"C++\" { ${ARGN}; }; local: *; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

# kiln_add_public_library(NAME FROM target EXPORTS pattern... HEADERS_IN folder [DEPENDS target...])
#
# Makes Kiln::NAME, a shared library of the static one FROM and all that it needs. Only the C++ names that match
# EXPORTS are visible, so its users need none of Kiln's dependencies and cannot clash with them.
function(kiln_add_public_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FROM;HEADERS_IN" "EXPORTS;DEPENDS")
  set(target kiln_${name}_shared)
  add_library(${target} SHARED $<TARGET_OBJECTS:${arg_FROM}>)
  add_library(Kiln::${name} ALIAS ${target})

  file(GLOB headers CONFIGURE_DEPENDS "${arg_HEADERS_IN}/kiln/*.h")
  target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS "${arg_HEADERS_IN}" FILES ${headers})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_link_libraries(${target} PUBLIC ${arg_DEPENDS} PRIVATE ${arg_FROM})

  kiln_export_only(${target} ${arg_EXPORTS})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    OUTPUT_NAME kiln_${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  if(NOT KILN_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()
