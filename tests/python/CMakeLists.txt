# kiln_add_pytest(NAME FILE [OPTION...]) runs one file of tests against the package in the build tree.
function(kiln_add_pytest name file)
  add_test(NAME ${name} COMMAND "${Python_EXECUTABLE}" -B -m pytest -q -p no:cacheprovider ${ARGN}
                                "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python" "KILN_BUILD_FOLDER=${PROJECT_BINARY_DIR}"
                  "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

kiln_add_pytest(Python.Calls test_calls.py)
kiln_add_pytest(Python.BoundCalls test_bound_calls.py)
kiln_add_pytest(Python.Models test_models.py)
kiln_add_pytest(Python.Pickling test_pickling.py)
kiln_add_pytest(Python.Checkpoints test_checkpoints.py)
kiln_add_pytest(Python.TorchFiles test_torch_files.py)
kiln_add_pytest(Python.Freezing test_freezing.py)
kiln_add_pytest(Python.LargeWeights test_large_weights.py)
kiln_add_pytest(Python.Process test_process.py)
kiln_add_pytest(Python.Signals test_signals.py)
kiln_add_pytest(Python.LittleMemory test_little_memory.py)
kiln_add_pytest(Sample.LanguageModel test_language_model.py)
kiln_add_pytest(Docs.CommandsAndLinks test_docs.py)
if(KILN_INSTALL)
  kiln_add_pytest(Installed.CMakePackage test_cmake_package.py)
endif()

# The tests build this in a project of its own. Here it only gives editors and the linter its compile command.
add_executable(embedder EXCLUDE_FROM_ALL project/embedder.cpp)
target_link_libraries(embedder PRIVATE Kiln::compiler)
