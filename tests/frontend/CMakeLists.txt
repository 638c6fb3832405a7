kiln_add_test(frontend SOURCES frontend_test.cpp hints_test.cpp DEPENDS kiln_frontend kiln_pipeline)
