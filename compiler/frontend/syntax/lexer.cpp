#include "compiler/frontend/syntax/lexer.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "compiler/support/diagnostic.h"

namespace kiln::frontend {
namespace {

constexpr std::string_view kKeywords[] = {
    "and",       "as", "assert", "break",  "collect", "const", "continue", "dim",      "else", "export",
    "false",     "fn", "for",    "if",     "import",  "in",    "layer",    "minimize", "None", "not",
    "optimizer", "or", "param",  "return", "state",   "true",  "update",   "while"};

/// Longest first.
constexpr std::string_view kSymbols[] = {
    "...", "**", "//", "==", "!=", "<=", ">=", "->", "+=", "-=", "*=", "/=", "+", "-", "*", "/", "%", "@",
    "&",   "|",  "^",  "~",  "<",  ">",  "=",  "(",  ")",  "[",  "]",  "{",  "}", ",", ":", ";", "."};

struct ForeignSymbol {
  std::string_view text;
  std::string_view advice;
};

constexpr ForeignSymbol kForeignSymbols[] = {
    {"&&", "write `and` between scalars, or `&` between tensors"},
    {"||", "write `or` between scalars, or `|` between tensors"},
    {"/*", "a comment starts with `#`"},
    {"\"\"\"", "a comment starts with `#`, and a string stays on one line"},
    {"**=", "write `a = a ** b`"},
    {"//=", "write `a = a // b`"},
    {"%=", "write `a = a % b`"},
    {"@=", "write `a = a @ b`"},
    {"&=", "write `a = a & b`"},
    {"|=", "write `a = a | b`"},
    {"^=", "write `a = a ^ b`"},
};

std::string_view adviceForCharacter(int32_t character) {
  switch (character) {
    case '\'':
    case U'“':
    case U'”':
    case U'„':
    case U'‘':
    case U'’': return "; a string stands between plain double quotes, \"like this\"";
    case U'−':
    case U'–':
    case U'—': return "; a minus sign is the plain `-`";
    case U'×':
    case U'·': return "; a product is written `*`";
    case U'²':
    case U'³': return "; a power is written `x ** 2`";
    case U'≤':
    case U'≥':
    case U'≠': return "; comparisons are written `<=`, `>=` and `!=`";
    case 0xA0: return ", a no-break space; replace it by a plain space";
    case '!': return "; write `not` before a scalar, or `~` before a tensor";
    case '?': return "; to choose between two values, write `where(c, a, b)`";
    case '\\': return "; to continue an expression on the next line, put it in parentheses";
    default: return "";
  }
}

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool startsName(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return character == '_' || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO);
}

bool continuesName(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return startsName(character) || category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_MN ||
         category == UTF8PROC_CATEGORY_MC;
}

/// Editors differ in whether `ö` is one character or two.
std::string composed(std::string_view name) {
  std::string text(name);
  if (countCharacters(name) == name.size()) return text;
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), &std::free);
  if (!result) throw std::bad_alloc();
  return reinterpret_cast<const char*>(result.get());
}

class Lexer {
 public:
  explicit Lexer(const SourceFile& file) : file_(file), text_(file.text()) {}

  std::vector<Token> run() {
    checkEncoding();
    while (at_ < text_.size()) next();
    if (!brackets_.empty()) throw unclosedBracket(from(at_), "the file ends here");
    add(Token::Kind::FileEnd, at_);
    return std::move(tokens_);
  }

 private:
  struct Character {
    int32_t code;
    int bytes;  // Negative where the text is not UTF-8.
  };

  Character characterAt(uint32_t offset) const {
    Character character{};
    character.bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text_.data()) + offset,
                                       text_.size() - offset, &character.code);
    return character;
  }

  char peek(int ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Span from(uint32_t begin) const { return {&file_, begin, at_}; }

  void add(Token::Kind kind, uint32_t begin, std::string value = {}) {
    tokens_.push_back({kind, from(begin), text_.substr(begin, at_ - begin), std::move(value)});
  }

  /// Quotes only the text before the offset, since the rest would garble a terminal.
  Diagnostic encodingError(uint32_t offset, const std::string& message) const {
    const SourceFile readable(file_.name(), std::string(text_.substr(0, offset)));
    return {{&readable, offset, offset}, "{}", message};
  }

  void checkEncoding() const {
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF"))
      throw encodingError(0, "this file is UTF-16; save it as UTF-8");
    for (uint32_t offset = 0; offset < text_.size();) {
      const Character character = characterAt(offset);
      if (character.bytes < 0 || character.code == 0)
        throw encodingError(offset, fmt::format("this file is not UTF-8 text: it has the byte 0x{:02X} here",
                                                static_cast<uint8_t>(text_[offset])));
      offset += character.bytes;
    }
  }

  void next() {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f' || (c == '\r' && peek(1) == '\n')) {
      ++at_;
    } else if (c == '#') {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (c == '\n' || c == '\r') {
      const uint32_t begin = at_++;
      if (brackets_.empty()) add(Token::Kind::LineEnd, begin);
    } else if (isDigit(c) || (c == '.' && isDigit(peek(1)))) {
      number();
    } else if (startsName(characterAt(at_).code)) {
      name();
    } else {
      refuseForeignSymbol();
      c == '"' ? string() : symbol();
    }
  }

  void name() {
    const uint32_t begin = at_;
    while (at_ < text_.size() && continuesName(characterAt(at_).code)) at_ += characterAt(at_).bytes;
    const std::string_view word = text_.substr(begin, at_ - begin);
    const bool reserved = std::find(std::begin(kKeywords), std::end(kKeywords), word) != std::end(kKeywords);
    add(reserved ? Token::Kind::Keyword : Token::Kind::Name, begin, composed(word));
  }

  /// Takes all that could belong to a number, so that `2x` is one faulty token. The parser reads its value.
  void number() {
    const uint32_t begin = at_;
    const bool hexadecimal = peek(1) == 'x' || peek(1) == 'X';
    while (at_ < text_.size()) {
      const char c = peek();
      const bool exponentSign = (c == '+' || c == '-') && !hexadecimal && (text_[at_ - 1] | 0x20) == 'e';
      if (c != '.' && !exponentSign && !continuesName(characterAt(at_).code)) break;
      at_ += characterAt(at_).bytes;
    }
    add(Token::Kind::Number, begin);
  }

  void string() {
    const uint32_t begin = at_++;
    std::string value;
    while (peek() != '"') {
      if (at_ >= text_.size() || peek() == '\n')
        throw Diagnostic(from(begin), "this string has no closing quote on its line");
      if (peek() == '\\' && at_ + 1 < text_.size()) {
        value += escape();
      } else {
        value += text_[at_++];
      }
    }
    ++at_;
    add(Token::Kind::String, begin, std::move(value));
  }

  std::string escape() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv", kMeanings = "\\'\"\a\b\f\n\r\t\v";
    const uint32_t begin = at_++;
    if (peek() >= '0' && peek() <= '7') return characterCode(begin, 8, 1, 3);
    if (peek() == '\r' && peek(1) == '\n') ++at_;
    const char letter = text_[at_++];
    if (const size_t found = kLetters.find(letter); found != std::string_view::npos)
      return {kMeanings[found]};
    switch (letter) {
      case '\n': return "";
      case 'x': return characterCode(begin, 16, 2, 2);
      case 'u': return characterCode(begin, 16, 4, 4);
      case 'U': return characterCode(begin, 16, 8, 8);
      case 'N': throw Diagnostic(from(begin), "`\\N` escapes are not supported; write the character itself");
      default: return {'\\', letter};
    }
  }

  std::string characterCode(uint32_t begin, int base, int fewestDigits, int mostDigits) {
    const std::string_view digits = text_.substr(at_, mostDigits);
    uint32_t code = 0;
    const auto count =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr - digits.data();
    at_ += count;
    if (count < fewestDigits)
      throw Diagnostic(from(begin), "this escape needs {} hexadecimal digits; a backslash itself is `\\\\`",
                       fewestDigits);
    if (!utf8proc_codepoint_valid(static_cast<int32_t>(code)))
      throw Diagnostic(from(begin), "this escape is not a Unicode character");
    utf8proc_uint8_t bytes[4];
    return {bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(code), bytes)};
  }

  void refuseForeignSymbol() const {
    for (const ForeignSymbol& foreign : kForeignSymbols)
      if (text_.substr(at_).starts_with(foreign.text))
        throw Diagnostic({&file_, at_, at_ + static_cast<uint32_t>(foreign.text.size())},
                         "Kiln has no `{}`: {}", foreign.text, foreign.advice);
  }

  void symbol() {
    const uint32_t begin = at_;
    for (const std::string_view symbol : kSymbols) {
      if (!text_.substr(at_).starts_with(symbol)) continue;
      at_ += symbol.size();
      add(Token::Kind::Symbol, begin);
      matchBracket(tokens_.back());
      return;
    }
    const Character character = characterAt(at_);
    at_ += character.bytes;
    const std::string shown =
        character.code < ' ' ? "" : fmt::format("`{}` ", text_.substr(begin, character.bytes));
    throw Diagnostic(from(begin), "unexpected character {}(U+{:04X}){}", shown, character.code,
                     adviceForCharacter(character.code));
  }

  void matchBracket(const Token& token) {
    const char c = token.text[0];
    if (c == '(' || c == '[') {
      brackets_.push_back(token.span);
    } else if (c == ')' || c == ']') {
      if (brackets_.empty()) throw Diagnostic(token.span, "this `{}` closes nothing", c);
      if (text_[brackets_.back().begin] != (c == ')' ? '(' : '['))
        throw unclosedBracket(token.span, "this bracket is of the other kind");
      brackets_.pop_back();
    } else if ((c == '{' || c == '}') && !brackets_.empty()) {
      throw unclosedBracket(token.span, "it is still open at this brace");
    }
  }

  Diagnostic unclosedBracket(Span noticed, std::string_view how) const {
    const Span open = brackets_.back();
    return Diagnostic(open, "this `{}` is never closed", text_[open.begin]).note(noticed, "{}", how);
  }

  const SourceFile& file_;
  std::string_view text_;
  uint32_t at_ = 0;
  std::vector<Span> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const SourceFile& file) { return Lexer(file).run(); }

}  // namespace kiln::frontend
