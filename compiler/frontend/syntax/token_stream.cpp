#include "compiler/frontend/syntax/token_stream.h"

#include <algorithm>

#include "compiler/frontend/limits.h"

namespace kiln::frontend {
namespace {

std::string describe(const Token& token) {
  switch (token.kind) {
    case Token::Kind::LineEnd: return "the end of the line";
    case Token::Kind::FileEnd: return "the end of the file";
    case Token::Kind::String: return "a string";
    case Token::Kind::Keyword: return fmt::format("the reserved word `{}`", token.text);
    default: return fmt::format("`{}`", token.text);
  }
}

/// What someone who wrote this token in the wrong place probably wanted.
std::string_view adviceFor(const Token& token) {
  if (token.text == "if") return "Kiln has no `a if c else b`: write `where(c, a, b)`, or an `if` statement";
  if (token.text == "is") return "compare with `==`";
  if (token.text == "=") return "a comparison is written `==`";
  if (token.text == "for") return "a comprehension stands in square brackets: `[e for i in range(3)]`";
  if (token.text == "//") return "a comment starts with `#`";
  if (token.text == "as") return "a cast is written `f32(x)`";
  if (token.kind == Token::Kind::LineEnd) return "to continue on the next line, use parentheses";
  return "";
}

}  // namespace

const Token& TokenStream::peek(int ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::take() {
  const Token& token = peek();
  if (token.kind != Token::Kind::FileEnd) ++next_;
  return token;
}

bool TokenStream::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

bool TokenStream::acceptOnAnyLine(std::string_view text) {
  int ahead = 0;
  while (at(Token::Kind::LineEnd, ahead)) ++ahead;
  if (!at(text, ahead)) return false;
  next_ += ahead + 1;
  return true;
}

Span TokenStream::expect(std::string_view text) {
  if (!at(text)) throw unexpected(fmt::format("`{}`", text));
  return take().span;
}

ast::Name TokenStream::expectName(std::string_view role) {
  if (at(Token::Kind::Keyword))
    throw Diagnostic(peek().span, "`{}` is a reserved word, so it cannot name {}", peek().text, role);
  if (!at(Token::Kind::Name)) throw unexpected(fmt::format("the name of {}", role));
  const Token& token = take();
  return {token.value, token.span};
}

Span TokenStream::since(Span start) const { return {start.file, start.begin, tokens_[next_ - 1].span.end}; }

Diagnostic TokenStream::unexpected(std::string_view wanted) const {
  Diagnostic error(peek().span, "expected {}, but found {}", wanted, describe(peek()));
  if (const std::string_view advice = adviceFor(peek()); !advice.empty()) error.note({}, "{}", advice);
  return error;
}

bool TokenStream::atStatementEnd() const {
  return at(Token::Kind::LineEnd) || at(Token::Kind::FileEnd) || at(";") || at("}");
}

bool TokenStream::nextStatement() {
  while (at(Token::Kind::LineEnd) || at(";")) take();
  return !atStatementEnd();
}

void TokenStream::endStatement() {
  if (!atStatementEnd() && tokens_[next_ - 1].text != "}") throw unexpected("the end of the statement");
}

Span TokenStream::openBlock() {
  if (at(":"))
    throw Diagnostic(peek().span, "a block stands between braces: write `{{ … }}` in place of `:`");
  if (!acceptOnAnyLine("{")) throw unexpected("`{`");
  return tokens_[next_ - 1].span;
}

void TokenStream::Nesting::deepen() {
  if (++tokens_.depth_ > kMaxSyntaxDepth)
    throw Diagnostic(tokens_.peek().span, "this is nested too deeply: the limit is {} levels",
                     kMaxSyntaxDepth);
}

}  // namespace kiln::frontend
