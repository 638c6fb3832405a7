#include "compiler/frontend/syntax/parse_expression.h"

#include <utility>

#include "compiler/frontend/syntax/number.h"

namespace kiln::frontend {
namespace {

enum Precedence { kOr, kAnd, kNot, kComparison, kBitOr, kBitXor, kBitAnd, kSum, kProduct, kPrefix, kPower };

constexpr std::pair<std::string_view, Precedence> kInfixOperators[] = {
    {"or", kOr},         {"and", kAnd},      {"==", kComparison}, {"!=", kComparison}, {"<", kComparison},
    {"<=", kComparison}, {">", kComparison}, {">=", kComparison}, {"|", kBitOr},       {"^", kBitXor},
    {"&", kBitAnd},      {"+", kSum},        {"-", kSum},         {"*", kProduct},     {"/", kProduct},
    {"//", kProduct},    {"%", kProduct},    {"@", kProduct},     {"**", kPower}};

template <class Node>
ast::ExpressionPtr make(Span span, Node node) {
  return std::make_unique<ast::Expression>(ast::Expression{span, std::move(node)});
}

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  /// An expression whose operators all bind at least as tightly as `lowest`.
  ast::ExpressionPtr expression(int lowest = kOr) {
    const Span start = tokens_.peek().span;
    ast::ExpressionPtr left = prefixed(lowest);
    while (infixPrecedence() >= lowest) left = chain(start, std::move(left));
    return left;
  }

  ast::ExpressionPtr postfixed() {
    const Span start = tokens_.peek().span;
    TokenStream::Nesting nesting(tokens_);
    ast::ExpressionPtr base = primary();
    while (tokens_.at("(") || tokens_.at("[") || tokens_.at(".")) {
      nesting.deepen();
      if (tokens_.accept("(")) {
        base = finish(start, ast::Call{std::move(base), arguments()});
      } else if (tokens_.accept("[")) {
        base = finish(start, ast::Subscript{std::move(base), indices()});
      } else {
        tokens_.take();
        refuseCallOfMinimize();
        base = finish(start, ast::Attribute{std::move(base), tokens_.expectName("a member")});
      }
    }
    return base;
  }

 private:
  template <class Node>
  ast::ExpressionPtr finish(Span start, Node node) {
    return make(tokens_.since(start), std::move(node));
  }

  int infixPrecedence() const {
    for (const auto& [text, precedence] : kInfixOperators)
      if (tokens_.at(text)) return precedence;
    return -1;
  }

  ast::Operator takeOperator() {
    const Token& token = tokens_.take();
    return {token.text, token.span};
  }

  ast::ExpressionPtr chain(Span start, ast::ExpressionPtr first) {
    const int precedence = infixPrecedence();
    TokenStream::Nesting nesting(tokens_);
    nesting.deepen();
    ast::Chain chain{std::move(first), {}};
    while (infixPrecedence() == precedence) {
      if (precedence == kComparison && !chain.links.empty())
        throw Diagnostic(
            tokens_.peek().span,
            "comparisons do not chain: write `a < b and b < c`, or `(a < b) & (b < c)` for tensors");
      // `**` groups from the right, and its exponent may have a sign.
      chain.links.push_back({takeOperator(), expression(precedence == kPower ? kPrefix : precedence + 1)});
    }
    return finish(start, std::move(chain));
  }

  ast::ExpressionPtr prefixed(int lowest) {
    const Span start = tokens_.peek().span;
    const bool isNot = tokens_.at("not") && lowest <= kNot;
    if (!isNot && !tokens_.at("-") && !tokens_.at("+") && !tokens_.at("~")) return postfixed();
    if (tokens_.at("-") && tokens_.at(Token::Kind::Number, 1) && !tokens_.at("**", 2)) return number();
    TokenStream::Nesting nesting(tokens_);
    nesting.deepen();
    return finish(start, ast::Unary{takeOperator(), expression(isNot ? kNot : kPrefix)});
  }

  ast::ExpressionPtr number() {
    const Span start = tokens_.peek().span;
    const bool negative = tokens_.accept("-");
    const Token& token = tokens_.take();
    return std::visit([&](auto value) { return finish(start, ast::Literal{value}); },
                      readNumber(token.text, negative, token.span));
  }

  ast::ExpressionPtr primary() {
    const Span start = tokens_.peek().span;
    if (tokens_.at(Token::Kind::Number)) return number();
    if (tokens_.at(Token::Kind::String)) return make(start, ast::Literal{tokens_.take().value});
    if (tokens_.at("lambda") && tokens_.at(Token::Kind::Name, 1) &&
        (tokens_.at(":", 2) || tokens_.at(",", 2)))
      throw Diagnostic(start, "Kiln has no `lambda`: declare a `fn`, and pass its name");
    refuseCallOfMinimize();
    if (tokens_.at(Token::Kind::Name)) return make(start, tokens_.expectName("a value"));
    if (tokens_.accept("true")) return make(start, ast::Literal{true});
    if (tokens_.accept("false")) return make(start, ast::Literal{false});
    if (tokens_.accept("None")) return make(start, ast::Literal{ast::None{}});
    if (tokens_.accept("...")) return make(start, ast::Literal{ast::Ellipsis{}});

    TokenStream::Nesting nesting(tokens_);
    nesting.deepen();
    if (tokens_.accept("[")) return list(start);
    if (!tokens_.accept("(")) throw tokens_.unexpected("a value");
    ast::ExpressionPtr inner = tokens_.at(")") ? nullptr : expression();
    if (!inner || tokens_.at(","))
      throw Diagnostic(start, "Kiln has no tuples: write a list, as in `[a, b]`");
    closeBracket(")", start);
    return inner;
  }

  void closeBracket(std::string_view closer, Span open) {
    if (tokens_.accept(closer)) return;
    throw tokens_.unexpected(fmt::format("`{}`", closer)).note(open, "to close this bracket");
  }

  ast::ExpressionPtr list(Span start) {
    ast::List list;
    if (tokens_.accept("]")) return finish(start, std::move(list));
    list.items.push_back(expression());
    if (tokens_.at("for")) return comprehension(start, std::move(list.items.front()));
    if (!tokens_.at("]") && !tokens_.accept(",")) throw tokens_.unexpected("`,` or `]`");
    tokens_.itemsUntil("]", [&] { list.items.push_back(expression()); });
    return finish(start, std::move(list));
  }

  ast::ExpressionPtr comprehension(Span start, ast::ExpressionPtr item) {
    ast::Comprehension comprehension{std::move(item), {}};
    TokenStream::Nesting nesting(tokens_);
    while (tokens_.accept("for")) {
      nesting.deepen();
      comprehension.clauses.push_back(
          {parseIteration(tokens_), tokens_.accept("if") ? expression() : nullptr});
    }
    closeBracket("]", start);
    return finish(start, std::move(comprehension));
  }

  /// SciPy's function has a reserved word for its name, so only the parser can give its hint.
  void refuseCallOfMinimize() const {
    if (tokens_.at("minimize") && tokens_.at("(", 1))
      throw Diagnostic(tokens_.peek().span,
                       "`minimize` is a statement that trains params; to minimise a function, write "
                       R"(`optimize.lbfgs(f, x0)`, with `import "std/optimize.kiln" as optimize`)");
  }

  std::vector<ast::Call::Argument> arguments() {
    std::vector<ast::Call::Argument> arguments;
    tokens_.itemsUntil(")", [&] {
      std::optional<ast::Name> keyword;
      if (tokens_.at("dim") && tokens_.at("=", 1))
        throw Diagnostic(tokens_.peek().span, "`dim` is a reserved word: an axis is given as `axis=`");
      if (tokens_.at("=", 1)) {
        keyword = tokens_.expectName("an argument");
        tokens_.take();
      } else if (!arguments.empty() && arguments.back().keyword) {
        throw Diagnostic(tokens_.peek().span, "an argument without a name cannot follow one with a name");
      }
      arguments.push_back({std::move(keyword), expression()});
    });
    return arguments;
  }

  ast::Expressions indices() {
    ast::Expressions indices;
    tokens_.itemsUntil("]", [&] { indices.push_back(index()); });
    return indices;
  }

  ast::ExpressionPtr index() {
    const Span start = tokens_.peek().span;
    const auto part = [&] {
      return tokens_.at(":") || tokens_.at(",") || tokens_.at("]") ? nullptr : expression();
    };
    ast::ExpressionPtr first = tokens_.at(":") ? nullptr : expression();
    if (!tokens_.accept(":")) return first;
    return finish(start, ast::Slice{std::move(first), part(), tokens_.accept(":") ? part() : nullptr});
  }

  TokenStream& tokens_;
};

}  // namespace

ast::ExpressionPtr parseExpression(TokenStream& tokens) { return ExpressionParser(tokens).expression(); }

ast::Expressions parseExpressions(TokenStream& tokens) {
  ast::Expressions expressions;
  do {
    expressions.push_back(parseExpression(tokens));
  } while (tokens.accept(",") && !tokens.at("]"));
  return expressions;
}

ast::ExpressionPtr parseValues(TokenStream& tokens) {
  const Span start = tokens.peek().span;
  ast::Expressions values = parseExpressions(tokens);
  if (values.size() == 1) return std::move(values.front());
  return make(tokens.since(start), ast::List{std::move(values)});
}

ast::Iteration parseIteration(TokenStream& tokens) {
  ast::Iteration iteration;
  do {
    iteration.names.push_back(tokens.expectName("a loop variable"));
  } while (tokens.accept(","));
  tokens.expect("in");
  iteration.sequences = parseExpressions(tokens);
  return iteration;
}

ast::Type parseType(TokenStream& tokens) {
  if (!tokens.at(Token::Kind::Name)) throw tokens.unexpected("a type, such as `f32[N, 3]`");
  ast::ExpressionPtr written = ExpressionParser(tokens).postfixed();
  if (auto* shaped = std::get_if<ast::Subscript>(&written->node))
    return {written->span, std::move(shaped->base), std::move(shaped->indices)};
  return {written->span, std::move(written), {}};
}

}  // namespace kiln::frontend
