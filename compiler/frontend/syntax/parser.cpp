#include "compiler/frontend/syntax/parser.h"

#include <unordered_map>

#include "compiler/frontend/syntax/parse_expression.h"
#include "compiler/frontend/syntax/parse_statement.h"

namespace kiln::frontend {
namespace {

using Declarations = std::vector<ast::Declaration>;
using Kind = ast::Function::Kind;

/// These names go into the C header.
void requireAscii(const ast::Name& name, std::string_view role) {
  if (countCharacters(name.text) != name.text.size())
    throw Diagnostic(name.span, "`{}` cannot name {}: that name must be ASCII", name.text, role);
}

class DistinctNames {
 public:
  void add(const ast::Name& name) {
    if (const auto [first, isNew] = spans_.emplace(name.text, name.span); !isNew)
      throw Diagnostic(name.span, "`{}` is declared twice", name.text)
          .note(first->second, "it is first declared here");
  }

 private:
  std::unordered_map<std::string, Span> spans_;
};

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

class Parser {
 public:
  explicit Parser(const SourceFile& file) : tokens_(file) {}

  Declarations file() {
    Declarations declarations;
    while (tokens_.nextStatement()) {
      topLevel(declarations);
      tokens_.endStatement();
    }
    if (tokens_.at("}")) throw Diagnostic(tokens_.peek().span, "this `}}` closes nothing");
    return declarations;
  }

 private:
  void topLevel(Declarations& declarations) {
    refuseMistakenStart(tokens_);
    if (tokens_.accept("import")) {
      if (!tokens_.at(Token::Kind::String))
        throw Diagnostic(tokens_.peek().span, "write `import \"file.kiln\"`; the built-ins need no import");
      const Token& path = tokens_.take();
      const ast::Name file{path.value, path.span};
      declarations.push_back(tokens_.accept("as")
                                 ? ast::Declaration{tokens_.expectName("a layer"), ast::Layer{.file = file}}
                                 : ast::Declaration{file, ast::Import{}});
    } else if (tokens_.accept("dim")) {
      do {
        declarations.push_back({tokens_.expectName("a dim"), ast::Dim{}});
        requireAscii(declarations.back().name, "a dim");
      } while (tokens_.accept(","));
      if (tokens_.at("="))
        throw Diagnostic(tokens_.peek().span, "a dim gets its value at each call; a fixed size is a `const`");
    } else if (!tokens_.at("=", 1) && tokens_.accept("device")) {
      do {
        declarations.push_back({tokens_.expectName("a device"), ast::Device{}});
      } while (tokens_.accept(","));
    } else if (tokens_.accept("export")) {
      tokens_.expect("fn");
      declarations.push_back(function(Kind::Export));
    } else if (tokens_.accept("optimizer")) {
      declarations.push_back(function(Kind::Optimizer));
    } else if (tokens_.accept("layer")) {
      declarations.push_back(layer());
    } else {
      declarations.push_back(member());
    }
  }

  /// A declaration that may also stand in a layer.
  ast::Declaration member() {
    if (tokens_.accept("fn")) return function(Kind::Helper);
    if (tokens_.accept("const")) {
      ast::Name name = tokens_.expectName("a const");
      tokens_.expect("=");
      return {std::move(name), ast::Const{parseExpression(tokens_)}};
    }
    if (tokens_.at("param") || tokens_.at("state")) {
      ast::Stored stored = parseStored(tokens_);
      return {stored.name, std::move(stored)};
    }
    if (!tokens_.at(Token::Kind::Name) || !tokens_.at("=", 1))
      throw tokens_.unexpected("a declaration, such as `fn`, `const`, `param` or a layer instance");
    ast::Name name = tokens_.expectName("an instance");
    tokens_.take();
    return {std::move(name), ast::Instance{parseExpression(tokens_),
                                           tokens_.accept("on") ? parseExpression(tokens_) : nullptr}};
  }

  ast::Declaration layer() {
    ast::Name name = tokens_.expectName("a layer");
    DistinctNames names;
    ast::Layer layer{parameters(names), {}};
    for (const ast::Parameter& parameter : layer.parameters)
      if (parameter.isDim)
        throw Diagnostic(parameter.name.span, "a layer's arguments are constants, so `{}` cannot be a dim",
                         parameter.name.text);
    tokens_.statementsInBraces([&](Span open) {
      refuseMistakenStart(tokens_);
      for (const std::string_view word : {"export", "layer", "optimizer", "dim", "import"})
        if (tokens_.at(word))
          throw Diagnostic(tokens_.peek().span, "`{}` cannot stand inside a layer", word)
              .note(open, "move it out, or close this `{{` with a `}}` before it");
      layer.members.push_back(member());
      names.add(layer.members.back().name);
    });
    return {std::move(name), std::move(layer)};
  }

  ast::Declaration function(Kind kind) {
    ast::Name name = tokens_.expectName(kind == Kind::Optimizer ? "an optimizer" : "a function");
    DistinctNames names;
    ast::Function function{.kind = kind, .parameters = parameters(names)};
    if (tokens_.acceptOnAnyLine("->")) function.results = results();
    if (kind == Kind::Export) checkEntry(name, function);
    if (kind == Kind::Optimizer && function.parameters.size() < 2)
      throw Diagnostic(name.span, "an optimizer starts with a param and its gradient, as in `{}(p, g)`",
                       name.text);
    function.body = parseBody(tokens_, kind);
    return {std::move(name), std::move(function)};
  }

  std::vector<ast::Parameter> parameters(DistinctNames& names) {
    std::vector<ast::Parameter> parameters;
    tokens_.expect("(");
    tokens_.itemsUntil(")", [&] {
      ast::Parameter parameter;
      parameter.isDim = tokens_.at(Token::Kind::Name, 1) && tokens_.accept("dim");
      parameter.name = tokens_.expectName("an argument");
      names.add(parameter.name);
      if (!parameter.isDim && tokens_.accept(":")) parameter.type = parseType(tokens_);
      if (!parameter.isDim && tokens_.accept("=")) parameter.defaultValue = parseExpression(tokens_);
      parameters.push_back(std::move(parameter));
    });
    return parameters;
  }

  std::vector<ast::Function::Result> results() {
    if (!tokens_.accept("("))
      throw Diagnostic(tokens_.peek().span, "results are named, in parentheses, as in `-> (y: f32[N])`");
    std::vector<ast::Function::Result> results;
    DistinctNames names;
    tokens_.itemsUntil(")", [&] {
      results.push_back({tokens_.expectName("a result"), std::nullopt});
      names.add(results.back().name);
      if (tokens_.at("["))
        throw Diagnostic(results.back().name.span, "results are named, as in `-> (y: f32[N])`");
      if (tokens_.accept(":")) results.back().type = parseType(tokens_);
    });
    return results;
  }

  TokenStream tokens_;
};

}  // namespace

std::vector<ast::Declaration> parseFile(const SourceFile& file) { return Parser(file).file(); }

}  // namespace kiln::frontend
