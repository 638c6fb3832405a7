# Either a whole file is skipped, because PyTensor is missing, or none of it is.
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^test_(.*)\\.py$" "PyTensor.\\1" name "${file}")
  kiln_add_pytest(${name} ${file} -p needs_pytensor)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT_MODIFICATION "PYTHONPATH=path_list_append:${CMAKE_CURRENT_SOURCE_DIR}"
    SKIP_RETURN_CODE 77
    FAIL_REGULAR_EXPRESSION "[0-9]+ skipped")
endforeach()
