kiln_add_test(toolchain SOURCES toolchain_test.cpp DEPENDS kiln_toolchain ${CMAKE_DL_LIBS})
