find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_hint
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind REQUIRED CONFIG HINTS "${nanobind_hint}")

nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN kiln
  native/arrays.cpp
  native/bound_call.cpp
  native/entry.cpp
  native/gpu_arrays.cpp
  native/module.cpp
  native/nutpie_callbacks.cpp
  native/shared_model.cpp)
kiln_configure_target(kiln_python)
target_compile_definitions(kiln_python PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_python PRIVATE kiln_compiler_api kiln_runtime_api Python::NumPy)

# Other modules in the process bring their own LLVM, protobuf and fmt, and must not meet this one's symbols.
kiln_export_only(kiln_python PyInit__native)

# An RPATH for the build would make a conda Python load the system's older libstdc++, and then fail to import PyTorch.
set_target_properties(kiln_python PROPERTIES BUILD_WITH_INSTALL_RPATH ON)

# With the sources linked beside the module, this folder is a place to import the package from.
set(package "${CMAKE_CURRENT_BINARY_DIR}/kiln")
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/kiln"
     kiln/*.py kiln/*.pyi kiln/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH subpackage)
  file(MAKE_DIRECTORY "${package}/${subpackage}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/kiln/${source}" "${package}/${source}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS kiln_python DESTINATION kiln)
  install(TARGETS kiln DESTINATION "${SKBUILD_SCRIPTS_DIR}")
endif()
