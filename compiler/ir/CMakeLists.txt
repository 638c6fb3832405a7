kiln_add_library(ir
  SOURCES
    attributes.cpp
    builder.cpp
    clone.cpp
    control_flow.cpp
    literal.cpp
    module.cpp
    op.cpp
    printer.cpp
    rewrite.cpp
    size.cpp
    size_bounds.cpp
    type.cpp
    type_rules.cpp
    verifier.cpp
    walk.cpp
  DEPENDS kiln_support)
