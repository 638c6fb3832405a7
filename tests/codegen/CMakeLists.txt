kiln_add_test(codegen SOURCES numbers_test.cpp repetition_test.cpp DEPENDS kiln_driver)
