kiln_add_library(interpreter
  SOURCES
    banded.cpp
    convolution.cpp
    elementwise.cpp
    evaluate.cpp
    fourier.cpp
    interpreter.cpp
    linear_algebra.cpp
    matrix_exponential.cpp
    movement.cpp
    reduction.cpp
    special_functions.cpp
    spectral.cpp
  DEPENDS kiln_ir)
