#pragma once

#include <string_view>
#include <vector>

#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/syntax/lexer.h"
#include "compiler/support/diagnostic.h"

namespace kiln::frontend {

/// A parser's place in a file. Words and symbols are asked for by their text.
class TokenStream {
 public:
  explicit TokenStream(const SourceFile& file) : tokens_(tokenize(file)) {}

  const Token& peek(int ahead = 0) const;
  const Token& take();
  bool at(std::string_view text, int ahead = 0) const { return peek(ahead).text == text; }
  bool at(Token::Kind kind, int ahead = 0) const { return peek(ahead).kind == kind; }
  bool accept(std::string_view text);
  /// Like accept, but looks past line ends.
  bool acceptOnAnyLine(std::string_view text);
  Span expect(std::string_view text);
  /// `role` is what the name is for: "a dim".
  ast::Name expectName(std::string_view role);

  /// From `start` to the last token taken.
  Span since(Span start) const;
  Diagnostic unexpected(std::string_view wanted) const;

  bool atStatementEnd() const;
  /// Skips empty statements, and says whether another follows before the `}` or the end of the file.
  bool nextStatement();
  void endStatement();

  /// Parses items that are separated by commas, and the bracket that closes them.
  template <class ParseItem>
  void itemsUntil(std::string_view closer, ParseItem parseItem) {
    while (!accept(closer)) {
      parseItem();
      if (!at(closer) && !accept(",")) throw unexpected(fmt::format("`,` or `{}`", closer));
    }
  }

  /// Parses `{`, statements and `}`.
  template <class ParseStatement>
  void statementsInBraces(ParseStatement parseStatement) {
    const Span open = openBlock();
    while (nextStatement()) {
      parseStatement(open);
      endStatement();
    }
    if (!accept("}")) throw Diagnostic(open, "this `{{` is never closed by a `}}`");
  }

  /// Counts the levels that a parsing function adds to the tree, until it returns.
  class Nesting {
   public:
    explicit Nesting(TokenStream& tokens) : tokens_(tokens), outer_(tokens.depth_) {}
    Nesting(const Nesting&) = delete;
    ~Nesting() { tokens_.depth_ = outer_; }
    void deepen();

   private:
    TokenStream& tokens_;
    int outer_;
  };

 private:
  Span openBlock();

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace kiln::frontend
