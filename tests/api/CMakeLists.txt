kiln_add_test(api SOURCES api_test.cpp DEPENDS Kiln::compiler)
