kiln_add_library(frontend
  SOURCES
    evaluator/arguments.cpp
    evaluator/assignments.cpp
    evaluator/branches.cpp
    evaluator/builtin.cpp
    evaluator/builtins/elementwise.cpp
    evaluator/builtins/fourier.cpp
    evaluator/builtins/gradients.cpp
    evaluator/builtins/linear_algebra.cpp
    evaluator/builtins/making.cpp
    evaluator/builtins/networks.cpp
    evaluator/builtins/reductions.cpp
    evaluator/builtins/searching.cpp
    evaluator/builtins/shaping.cpp
    evaluator/builtins/table.cpp
    evaluator/calls.cpp
    evaluator/carries.cpp
    evaluator/context.cpp
    evaluator/declarations.cpp
    evaluator/dependence.cpp
    evaluator/entry.cpp
    evaluator/environment.cpp
    evaluator/expressions.cpp
    evaluator/imported_layers.cpp
    evaluator/initializers.cpp
    evaluator/iteration.cpp
    evaluator/loops.cpp
    evaluator/members.cpp
    evaluator/names.cpp
    evaluator/operands.cpp
    evaluator/operators.cpp
    evaluator/optimizers.cpp
    evaluator/program.cpp
    evaluator/random_stream.cpp
    evaluator/recomputation.cpp
    evaluator/statements.cpp
    evaluator/stored.cpp
    evaluator/stored_values.cpp
    evaluator/suggestions.cpp
    evaluator/value.cpp
    fixed_dims.cpp
    frontend.cpp
    placement.cpp
    syntax/lexer.cpp
    syntax/number.cpp
    syntax/parse_expression.cpp
    syntax/parse_statement.cpp
    syntax/parser.cpp
    syntax/token_stream.cpp
  DEPENDS kiln_numpy kiln_onnx ${UTF8PROC_LIBRARY})
target_include_directories(kiln_frontend SYSTEM PRIVATE "${UTF8PROC_INCLUDE_DIR}")

# The prelude is compiled in as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude.kiln)
file(READ prelude.kiln prelude)
file(CONFIGURE OUTPUT prelude.inc CONTENT "R\"kiln(@prelude@)kiln\"\n" @ONLY)
set_source_files_properties(evaluator/program.cpp PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
