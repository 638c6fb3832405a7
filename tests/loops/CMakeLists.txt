kiln_add_test(loops
  SOURCES
    batching_test.cpp
    budget_test.cpp
    checkpoint_test.cpp
    minimum_cut_test.cpp
    model.cpp
    plans_test.cpp
    schedule_test.cpp
    spellings_test.cpp
    tiling_test.cpp
  DEPENDS kiln_driver kiln_interpreter)
