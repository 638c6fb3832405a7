kiln_add_test(support SOURCES diagnostic_test.cpp layering_test.cpp DEPENDS kiln_support)
