#include "compiler/frontend/syntax/parse_function.h"

#include "compiler/frontend/syntax/parse_expression.h"
#include "compiler/frontend/syntax/parse_statement.h"

namespace kiln::frontend {
namespace {

void checkEntry(const ast::Name& name, const ast::Function& entry) {
  requireAscii(name, "an exported function");
  if (name.text.starts_with("kiln_"))
    throw Diagnostic(name.span, "names that begin with `kiln_` are reserved for the library's own functions");
  for (const ast::Function::Result& result : entry.results)
    requireAscii(result.name, "an exported function's result");
  for (const ast::Parameter& parameter : entry.parameters) {
    requireAscii(parameter.name, "an exported function's argument");
    if (!parameter.type && !parameter.isDim)
      throw Diagnostic(parameter.name.span,
                       "the argument `{0}` of an exported function needs a type, as in `{0}: f32[N]`",
                       parameter.name.text);
  }
}

std::vector<ast::Function::Result> parseResults(TokenStream& tokens) {
  if (!tokens.accept("("))
    throw Diagnostic(tokens.peek().span, "results are named, in parentheses, as in `-> (y: f32[N])`");
  std::vector<ast::Function::Result> results;
  DistinctNames names;
  tokens.itemsUntil(")", [&] {
    results.push_back({tokens.expectName("a result"), std::nullopt});
    names.add(results.back().name);
    if (tokens.at("["))
      throw Diagnostic(results.back().name.span, "results are named, as in `-> (y: f32[N])`");
    if (tokens.accept(":")) results.back().type = parseType(tokens);
  });
  return results;
}

/// The word is not reserved, so on a later line only the brace tells a block from a call.
bool acceptDerivative(TokenStream& tokens) {
  int ahead = 0;
  while (tokens.at(Token::Kind::LineEnd, ahead)) ++ahead;
  if (ahead == 0) return tokens.accept("derivative");
  if (!tokens.at("derivative", ahead) || !tokens.at("(", ahead + 1)) return false;
  for (ahead += 2; tokens.at(Token::Kind::Name, ahead) || tokens.at(",", ahead);) ++ahead;
  if (!tokens.at(")", ahead++)) return false;
  while (tokens.at(Token::Kind::LineEnd, ahead)) ++ahead;
  return tokens.at("{", ahead) && tokens.acceptOnAnyLine("derivative");
}

ast::Function::Derivative parseDerivative(TokenStream& tokens, const ast::Function& function,
                                          DistinctNames& names) {
  ast::Function::Derivative derivative;
  const Span start = tokens.expect("(");
  tokens.itemsUntil(")", [&] { names.add(derivative.names.emplace_back(tokens.expectName("an argument"))); });
  derivative.span = tokens.since(start);
  if (function.kind == ast::Function::Kind::Optimizer)
    throw Diagnostic(derivative.span, "no derivative passes through an optimizer, so it cannot have one");
  if (derivative.names.size() != function.parameters.size() + 1) {
    std::string expected = "result";
    for (const ast::Parameter& parameter : function.parameters) expected += ", d" + parameter.name.text;
    throw Diagnostic(derivative.span, "a `derivative` takes the result, and then a tangent for each argument")
        .note({}, "write `derivative({})`", expected);
  }
  derivative.body = parseBody(tokens, ast::Function::Kind::Helper);
  return derivative;
}

}  // namespace

void DistinctNames::add(const ast::Name& name) {
  if (const auto [first, isNew] = spans_.emplace(name.text, name.span); !isNew)
    throw Diagnostic(name.span, "`{}` is declared twice", name.text)
        .note(first->second, "it is first declared here");
}

ast::Declaration parseFunction(TokenStream& tokens, ast::Function::Kind kind) {
  using enum ast::Function::Kind;
  ast::Name name = tokens.expectName(kind == Optimizer ? "an optimizer" : "a function");
  DistinctNames names;
  ast::Function function{.kind = kind, .parameters = parseParameters(tokens, names)};
  if (tokens.acceptOnAnyLine("->")) function.results = parseResults(tokens);
  if (kind == Export) checkEntry(name, function);
  if (kind == Optimizer && function.parameters.size() < 2)
    throw Diagnostic(name.span, "an optimizer starts with a param and its gradient, as in `{}(p, g)`",
                     name.text);
  function.body = parseBody(tokens, kind);
  if (acceptDerivative(tokens)) function.derivative = parseDerivative(tokens, function, names);
  return {std::move(name), std::move(function)};
}

std::vector<ast::Parameter> parseParameters(TokenStream& tokens, DistinctNames& names) {
  std::vector<ast::Parameter> parameters;
  tokens.expect("(");
  tokens.itemsUntil(")", [&] {
    ast::Parameter parameter;
    parameter.isDim = tokens.at(Token::Kind::Name, 1) && tokens.accept("dim");
    parameter.name = tokens.expectName("an argument");
    names.add(parameter.name);
    if (!parameter.isDim && tokens.accept(":")) parameter.type = parseType(tokens);
    if (!parameter.isDim && tokens.accept("=")) parameter.defaultValue = parseExpression(tokens);
    parameters.push_back(std::move(parameter));
  });
  return parameters;
}

void requireAscii(const ast::Name& name, std::string_view role) {
  if (countCharacters(name.text) != name.text.size())
    throw Diagnostic(name.span, "`{}` cannot name {}: that name must be ASCII", name.text, role);
}

}  // namespace kiln::frontend
