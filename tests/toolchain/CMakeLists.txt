kiln_add_test(toolchain SOURCES toolchain_test.cpp DEPENDS kiln_toolchain ${CMAKE_DL_LIBS})
if(KILN_SANITIZERS MATCHES address)
  target_compile_definitions(toolchain_test PRIVATE KILN_FINDS_LEAKS)
endif()
