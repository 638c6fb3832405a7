#include "compiler/frontend/syntax/parser.h"

#include "compiler/frontend/syntax/parse_expression.h"
#include "compiler/frontend/syntax/parse_function.h"
#include "compiler/frontend/syntax/parse_statement.h"
#include "compiler/onnx/reader.h"

namespace kiln::frontend {
namespace {

using Declarations = std::vector<ast::Declaration>;
using Kind = ast::Function::Kind;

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
      declarations.push_back(importedFile());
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
      declarations.push_back(parseFunction(tokens_, Kind::Export));
    } else if (tokens_.accept("optimizer")) {
      declarations.push_back(parseFunction(tokens_, Kind::Optimizer));
    } else if (tokens_.accept("layer")) {
      declarations.push_back(layer());
    } else {
      declarations.push_back(member());
    }
  }

  ast::Declaration importedFile() {
    if (!tokens_.at(Token::Kind::String))
      throw Diagnostic(tokens_.peek().span, "write `import \"file.kiln\"`; the built-ins need no import");
    const Token& path = tokens_.take();
    const ast::Name file{path.value, path.span};
    if (!tokens_.accept("as")) return {file, ast::Import{}};
    if (onnx::isModelPath(file.text)) return {tokens_.expectName("a layer"), ast::Layer{.file = file}};
    return {tokens_.expectName("a module"), ast::Module{file}};
  }

  /// A declaration that may also stand in a layer.
  ast::Declaration member() {
    if (tokens_.accept("fn")) return parseFunction(tokens_, Kind::Helper);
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
    ast::Layer layer{parseParameters(tokens_, names), {}};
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

  TokenStream tokens_;
};

}  // namespace

std::vector<ast::Declaration> parseFile(const SourceFile& file) { return Parser(file).file(); }

}  // namespace kiln::frontend
