kiln_add_test(library
  SOURCES
    calls_test.cpp
    compiler_test.cpp
    guest_test.cpp
    header_test.cpp
    interruption_test.cpp
    memory_test.cpp
    other_cpus_test.cpp
    row_updates_test.cpp
    stored_weights_test.cpp
  DEPENDS kiln_driver kiln_runtime ${CMAKE_DL_LIBS})
target_compile_definitions(library_test PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
