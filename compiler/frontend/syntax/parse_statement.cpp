#include "compiler/frontend/syntax/parse_statement.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/frontend/syntax/parse_expression.h"
#include "compiler/frontend/syntax/parse_function.h"
#include "compiler/support/setting.h"

namespace kiln::frontend {
namespace {

using Node = decltype(ast::Statement::node);

constexpr std::pair<std::string_view, std::string_view> kForeignStatements[] = {
    {"def", "a function is declared with `fn`, or `export fn` for an entry point"},
    {"func", "a function is declared with `fn`"},
    {"function", "a function is declared with `fn`"},
    {"class", "a group of tensors and functions is declared with `layer`"},
    {"from", "write `import \"file.kiln\"`; the built-ins need no import"},
    {"let", "write `name = value`"},
    {"var", "write `name = value`"},
    {"raise", "write `assert condition, \"message\"`"},
};

bool atAssignmentSign(const TokenStream& tokens, int ahead = 0) {
  for (const std::string_view sign : {"=", "+=", "-=", "*=", "/="})
    if (tokens.at(sign, ahead)) return true;
  return false;
}

void checkTarget(const ast::Expression& target, bool isUpdate) {
  for (const ast::Expression* part = &target; !part->as<ast::Name>();) {
    if (const auto* subscript = part->as<ast::Subscript>()) {
      part = subscript->base.get();
    } else if (const auto* attribute = part->as<ast::Attribute>()) {
      if (!isUpdate)
        throw Diagnostic(target.span, "a member cannot be assigned; a param or state is set with `update`");
      part = attribute->base.get();
    } else {
      throw Diagnostic(target.span, "only a name, or a part of one such as `a[i]`, can be assigned");
    }
  }
}

/// `isLast` says whether the function ends when this block does.
void checkReturns(const ast::Block& block, bool isLast) {
  for (const ast::Statement& statement : block) {
    const bool ends = isLast && &statement == &block.back();
    if (statement.as<ast::Return>() && !ends)
      throw Diagnostic(statement.span,
                       "`return` must be a function's last statement, or end a branch of an `if` that is")
          .note({},
                "put what follows in an `else`; to leave a loop, keep the value in a name and use `break`");
    if (const auto* loop = statement.as<ast::Loop>()) checkReturns(loop->body, false);
    if (const auto* choice = statement.as<ast::If>()) {
      for (const ast::If::Branch& branch : choice->branches) checkReturns(branch.body, ends);
      checkReturns(choice->otherwise, ends);
    }
  }
}

void checkCollects(const ast::Block& body) {
  const std::vector<const ast::Statement*> statements = ast::statementsOfStep(body);
  const auto jump = std::ranges::find_if(statements, &ast::Statement::as<ast::Jump>);
  std::unordered_map<std::string_view, Span> collected;
  for (const ast::Statement* statement : statements) {
    const auto* collect = statement->as<ast::Collect>();
    if (!collect) continue;
    const auto isThis = [&](const ast::Statement& direct) { return &direct == statement; };
    if (!collect->fill && (jump != statements.end() || std::ranges::none_of(body, isThis))) {
      Diagnostic error(statement->span,
                       "some steps may not reach this `collect`, so it needs a fill for them");
      if (jump != statements.end()) error.note((*jump)->span, "a step may end here");
      throw error.note({}, "write `collect {} = … else 0`", collect->name.text);
    }
    if (const auto [first, isNew] = collected.emplace(collect->name.text, statement->span); !isNew)
      throw Diagnostic(statement->span, "`{}` is collected twice", collect->name.text)
          .note(first->second, "it is first collected here");
  }
}

class StatementParser {
 public:
  StatementParser(TokenStream& tokens, ast::Function::Kind kind) : tokens_(tokens), kind_(kind) {}

  ast::Block block() {
    TokenStream::Nesting nesting(tokens_);
    nesting.deepen();
    ast::Block block;
    tokens_.statementsInBraces([&](Span open) {
      refuseMistakenStart(tokens_);
      refuseMisplaced(open);
      block.push_back(statement());
    });
    return block;
  }

 private:
  void refuseMisplaced(Span open) const {
    const Token& token = tokens_.peek();
    if (token.kind != Token::Kind::Keyword) return;
    if (!inLoop_ && (tokens_.at("collect") || tokens_.at("break") || tokens_.at("continue")))
      throw Diagnostic(token.span, "`{}` must stand in a loop's body", token.text);
    if (tokens_.at("else")) throw Diagnostic(token.span, "this `else` follows no `if`");
    if (tokens_.at("const"))
      throw Diagnostic(token.span, "in a function, write `name = value` without `const`");
    if (tokens_.at("state") && kind_ == ast::Function::Kind::Optimizer) return;
    for (const std::string_view word : {"export", "layer", "optimizer", "param", "state", "dim", "import"})
      if (tokens_.at(word))
        throw Diagnostic(token.span, "`{}` cannot stand inside a function", word)
            .note(open, "move it out, or close this `{{` with a `}}` before it");
  }

  ast::Statement statement() {
    const Span start = tokens_.peek().span;
    if (tokens_.accept("if")) return ifStatement(start);
    if (tokens_.accept("for")) return loopStatement(start, {.iteration = parseIteration(tokens_)});
    if (tokens_.accept("while")) return loopStatement(start, {.condition = parseExpression(tokens_)});
    if (tokens_.accept("fn")) {
      auto function = std::make_unique<ast::Declaration>(parseFunction(tokens_, ast::Function::Kind::Helper));
      const Span header{start.file, start.begin, function->name.span.end};
      return {header, ast::NestedFunction{std::move(function)}};
    }
    Node node = simpleStatement();
    return {tokens_.since(start), std::move(node)};
  }

  Node simpleStatement() {
    if (tokens_.accept("return"))
      return ast::Return{tokens_.atStatementEnd() ? nullptr : parseValues(tokens_)};
    if (tokens_.accept("assert")) return ast::Assert{parseExpression(tokens_), expressionAfter(",")};
    if (tokens_.accept("collect")) {
      ast::Name name = tokens_.expectName("the collected values");
      tokens_.expect("=");
      return ast::Collect{std::move(name), parseExpression(tokens_), expressionAfter("else")};
    }
    if (tokens_.at("break") || tokens_.at("continue"))
      return ast::Jump{tokens_.take().text == "break", expressionAfter("if")};
    if (tokens_.accept("minimize"))
      return ast::Minimize{parseExpression(tokens_),
                           tokens_.accept("over") ? parseExpressions(tokens_) : ast::Expressions{},
                           optimizer()};
    if (tokens_.accept("update")) return update();
    if (tokens_.at("state")) return parseStored(tokens_);
    return assignmentOrCall();
  }

  /// Null if the word does not follow.
  ast::ExpressionPtr expressionAfter(std::string_view word) {
    return tokens_.accept(word) ? parseExpression(tokens_) : nullptr;
  }

  ast::ExpressionPtr optimizer() {
    if (!tokens_.accept("with"))
      throw tokens_.unexpected("`with` and an optimizer, such as `with adam(lr=1e-3)`");
    return parseExpression(tokens_);
  }

  Node update() {
    ast::Expressions targets = parseExpressions(tokens_);
    if (targets.size() == 1 && tokens_.accept("by"))
      return ast::Optimize{std::move(targets.front()), parseExpression(tokens_), optimizer()};
    return assignment(std::move(targets), true);
  }

  Node assignmentOrCall() {
    const bool startsWithSign = tokens_.at("-") || tokens_.at("+");
    ast::Expressions targets = parseExpressions(tokens_);
    if (targets.size() > 1 || !tokens_.atStatementEnd()) return assignment(std::move(targets), false);
    if (targets.front()->as<ast::Call>()) return ast::CallStatement{std::move(targets.front())};
    Diagnostic error(targets.front()->span, "this value is not used");
    if (startsWithSign) error.note({}, "to continue the line above, put the whole expression in parentheses");
    if (const auto* name = targets.front()->as<ast::Name>(); name && name->text == "pass")
      error.note({}, "Kiln needs no `pass`: a block may be empty");
    throw error;
  }

  ast::Assignment assignment(ast::Expressions targets, bool isUpdate) {
    ast::Assignment assignment{.isUpdate = isUpdate, .targets = std::move(targets)};
    const bool single = assignment.targets.size() == 1;
    if (single && !isUpdate && assignment.targets.front()->as<ast::Name>() && tokens_.accept(":"))
      assignment.type = parseType(tokens_);
    if (!atAssignmentSign(tokens_)) throw tokens_.unexpected("`=`");
    for (const ast::ExpressionPtr& target : assignment.targets) checkTarget(*target, isUpdate);

    const Token& sign = tokens_.take();
    if (sign.text != "=") {
      if (!single || assignment.type)
        throw Diagnostic(sign.span, "`{}` takes one target, without a type", sign.text);
      assignment.op = ast::Operator{sign.text.substr(0, 1), sign.span};
    }
    assignment.value = parseValues(tokens_);
    if (tokens_.at("="))
      throw Diagnostic(tokens_.peek().span, "assignments do not chain: write `a, b = x, x`");
    return assignment;
  }

  ast::Statement ifStatement(Span start) {
    ast::If choice;
    while (true) {
      choice.branches.push_back({parseExpression(tokens_), block()});
      if (!tokens_.acceptOnAnyLine("else")) break;
      if (tokens_.accept("if")) continue;
      choice.otherwise = block();
      break;
    }
    start.end = choice.branches.front().condition->span.end;
    return {start, std::move(choice)};
  }

  ast::Statement loopStatement(Span start, ast::Loop loop) {
    if (tokens_.accept("checkpoint")) {
      tokens_.expect("(");
      if (!tokens_.at("every") && !tokens_.at("slots")) throw tokens_.unexpected("`every=` or `slots=`");
      ast::Name kind = tokens_.expectName("a schedule");
      tokens_.expect("=");
      loop.checkpoint = ast::Loop::Checkpoint{std::move(kind), parseExpression(tokens_)};
      tokens_.accept(",");
      if (!tokens_.accept(")")) throw tokens_.unexpected("`)`: a checkpoint has either `every` or `slots`");
    }
    const Span header = tokens_.since(start);
    const Setting<bool> inside(inLoop_, true);
    loop.body = block();
    checkCollects(loop.body);
    return {header, std::move(loop)};
  }

  TokenStream& tokens_;
  ast::Function::Kind kind_;
  bool inLoop_ = false;
};

}  // namespace

ast::Block parseBody(TokenStream& tokens, ast::Function::Kind kind) {
  ast::Block body = StatementParser(tokens, kind).block();
  checkReturns(body, true);
  return body;
}

ast::Stored parseStored(TokenStream& tokens) {
  ast::Stored stored{.isParam = tokens.take().text == "param"};
  stored.name = tokens.expectName(stored.isParam ? "a param" : "a state");
  if (tokens.accept("like")) {
    stored.like = parseExpression(tokens);
  } else if (tokens.accept(":")) {
    stored.type = parseType(tokens);
  } else {
    throw tokens.unexpected(fmt::format("a type, as in `{}: f32[3]`", stored.name.text));
  }
  if (tokens.accept("=")) stored.initial = parseExpression(tokens);
  if (tokens.accept("on")) stored.device = parseExpression(tokens);
  return stored;
}

void refuseMistakenStart(const TokenStream& tokens) {
  const Token& token = tokens.peek();
  const bool reserved = token.kind == Token::Kind::Keyword;
  if (reserved && (atAssignmentSign(tokens, 1) || tokens.at(",", 1)))
    throw Diagnostic(token.span, "`{}` is a reserved word, so it cannot be a name", token.text);
  if (tokens.at("elif") && !atAssignmentSign(tokens, 1))
    throw Diagnostic(token.span, "Kiln has no `elif`: write `else if`");
  // The other foreign words are good names, but no name is ever followed by another.
  if (!reserved && !tokens.at(Token::Kind::Name, 1) && !tokens.at("not", 1)) return;
  for (const auto& [word, advice] : kForeignStatements)
    if (token.text == word) throw Diagnostic(token.span, "Kiln has no `{}`: {}", word, advice);
}

}  // namespace kiln::frontend
