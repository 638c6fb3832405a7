kiln_add_test(loops
  SOURCES
    checkpoint_test.cpp
    minimum_cut_test.cpp
    model.cpp
    schedule_test.cpp
    tiling_test.cpp
  DEPENDS kiln_frontend kiln_interpreter kiln_pipeline)
