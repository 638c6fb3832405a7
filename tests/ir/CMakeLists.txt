kiln_add_test(ir SOURCES graph_test.cpp size_test.cpp DEPENDS kiln_ir)
