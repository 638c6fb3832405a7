kiln_add_library(frontend
  SOURCES
    evaluator/arguments.cpp
    evaluator/assignments.cpp
    evaluator/branches.cpp
    evaluator/builtin.cpp
    evaluator/builtins/elementwise.cpp
    evaluator/builtins/fourier.cpp
    evaluator/builtins/gradients.cpp
    evaluator/builtins/implicit.cpp
    evaluator/builtins/linear_algebra.cpp
    evaluator/builtins/making.cpp
    evaluator/builtins/networks.cpp
    evaluator/builtins/reductions.cpp
    evaluator/builtins/searching.cpp
    evaluator/builtins/shaping.cpp
    evaluator/builtins/special.cpp
    evaluator/builtins/switches.cpp
    evaluator/builtins/table.cpp
    evaluator/calls.cpp
    evaluator/carries.cpp
    evaluator/closures.cpp
    evaluator/collecting.cpp
    evaluator/context.cpp
    evaluator/declarations.cpp
    evaluator/dependence.cpp
    evaluator/entry.cpp
    evaluator/environment.cpp
    evaluator/expressions.cpp
    evaluator/foreign_names.cpp
    evaluator/imported_layers.cpp
    evaluator/imports.cpp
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
    evaluator/rules/cone.cpp
    evaluator/rules/custom_rule.cpp
    evaluator/rules/derivative_block.cpp
    evaluator/rules/linearity.cpp
    evaluator/rules/rule_depth.cpp
    evaluator/statements.cpp
    evaluator/stored.cpp
    evaluator/stored_values.cpp
    evaluator/suggestions.cpp
    evaluator/switches/exposing.cpp
    evaluator/switches/finding.cpp
    evaluator/switches/paths.cpp
    evaluator/switches/patterns.cpp
    evaluator/switches/pieces.cpp
    evaluator/unrolling.cpp
    evaluator/value.cpp
    fixed_dims.cpp
    frontend.cpp
    placement.cpp
    syntax/ast.cpp
    syntax/lexer.cpp
    syntax/number.cpp
    syntax/parse_expression.cpp
    syntax/parse_function.cpp
    syntax/parse_statement.cpp
    syntax/parser.cpp
    syntax/token_stream.cpp
  DEPENDS kiln_numpy kiln_onnx ${UTF8PROC_LIBRARY})
target_include_directories(kiln_frontend SYSTEM PRIVATE "${UTF8PROC_INCLUDE_DIR}")

# The prelude and the library are compiled in as strings.
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/std/*.kiln" "${CMAKE_CURRENT_SOURCE_DIR}/prelude/*.kiln")
set(rows "")
foreach(path IN LISTS embedded)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${path}")
  string(REPLACE "compiler/frontend/" "" name "${name}")
  file(READ "${path}" text)
  string(APPEND rows "      {\"${name}\", R\"kiln(${text})kiln\"},\n")
endforeach()
configure_file(embedded.cpp.in embedded.cpp @ONLY)
target_sources(kiln_frontend PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
