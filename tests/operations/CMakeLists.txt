kiln_add_test(operations
  SOURCES
    call_test.cpp
    special_test.cpp
    table_test.cpp
  DEPENDS kiln_interpreted_program)
