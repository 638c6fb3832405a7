kiln_add_library(numpy
  SOURCES
    array.cpp
    builder.cpp
    constant_folder.cpp
    control_flow.cpp
    einsum.cpp
    elementwise.cpp
    indexing.cpp
    linear_algebra.cpp
    making.cpp
    networks.cpp
    promotion.cpp
    random.cpp
    reductions.cpp
    shaping.cpp
    sizes.cpp
  DEPENDS kiln_interpreter kiln_ir)
