kiln_add_library(interpreter
  SOURCES
    convolution.cpp
    elementwise.cpp
    evaluate.cpp
    fourier.cpp
    interpreter.cpp
    linear_algebra.cpp
    movement.cpp
    reduction.cpp
  DEPENDS kiln_ir)
