kiln_add_test(nvrtc SOURCES nvrtc_test.cpp DEPENDS kiln_toolchain)
