kiln_add_test(replays SOURCES replays_test.cpp DEPENDS kiln_anatomy)

if(NOT KILN_BUILD_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
foreach(topic check_grad check_nan layers listings page terminal)
  kiln_add_pytest(Inspect.${topic} test_${topic}.py)
  set_tests_properties(Inspect.${topic} PROPERTIES
                       ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:$<TARGET_FILE_DIR:kiln>")
endforeach()
set_tests_properties(Inspect.page PROPERTIES SKIP_REGULAR_EXPRESSION "[0-9]+ skipped")
