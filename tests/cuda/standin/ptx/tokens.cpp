#include "tests/cuda/standin/ptx/tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tests/cuda/standin/failure.h"

namespace kiln::standin {
namespace {

bool isNameCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '%';
}

size_t skipBlanks(std::string_view text, size_t at) {
  while ((at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos &&
         text.substr(at, 2) == "//") {
    at = text.find('\n', at);
  }
  return std::min(at, text.size());
}

/// An instruction and its suffixes are one token, but each directive is its own.
size_t lengthOfToken(std::string_view text) {
  if (text.empty()) return 0;
  const bool isDirective = text[0] == '.';
  if (!isDirective && !isNameCharacter(text[0])) return 1;
  size_t length = 1;
  while (length < text.size()) {
    if (text.substr(length, 2) == "::") {
      length += 2;
    } else if (isNameCharacter(text[length]) || (text[length] == '.' && !isDirective)) {
      ++length;
    } else {
      break;
    }
  }
  return length;
}

std::string_view lineAround(std::string_view text, size_t position) {
  const size_t start = text.find_first_not_of(" \t", text.rfind('\n', position) + 1);
  return start == std::string_view::npos ? "" : text.substr(start, text.find('\n', start) - start);
}

}  // namespace

std::string_view Tokens::next() {
  const std::string_view rest = text_.substr(skipBlanks(text_, position() + token_.size()));
  return std::exchange(token_, rest.substr(0, lengthOfToken(rest)));
}

bool Tokens::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) fail(fmt::format("expected `{}`", token));
}

void Tokens::skipPast(std::string_view token) {
  while (!token_.empty() && token_ != token) next();
  expect(token);
}

void Tokens::skipLine() {
  token_ = text_.substr(std::min(text_.find('\n', position()), text_.size()), 0);
  next();
}

bool Tokens::atNumber() const { return token_ == "-" || (!token_.empty() && std::isdigit(token_[0])); }

uint64_t Tokens::number() {
  const bool negative = accept("-");
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const bool isHexadecimal = digits.size() > 2 && digits[0] == '0' && std::isalpha(digits[1]);
  if (isHexadecimal) digits.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, isHexadecimal ? 16 : 10);
  if (error != std::errc() || end != digits.end()) fail("expected a number");
  next();
  return negative ? -value : value;
}

void Tokens::failAt(uint32_t position, std::string_view message) const {
  throw Failure(kInvalidPtx, "{}: {}", describePlace(text_, position), message);
}

std::string describePlace(std::string_view text, uint32_t position) {
  std::string place = fmt::format("PTX line {}, `{}`", std::ranges::count(text.substr(0, position), '\n') + 1,
                                  lineAround(text, position));
  if (const size_t mark = text.rfind(".loc\t", position); mark != std::string_view::npos) {
    Tokens tokens(text.substr(mark));
    tokens.next();
    const uint64_t file = tokens.number();
    place += fmt::format(" (line {} of source file {})", tokens.number(), file);
  }
  return place;
}

Type Type::named(std::string_view name) {
  if (name == "pred") return {'p', 1};
  if (name == "bf16") return {'h', 16};
  if (name.empty() || std::string_view("bsuf").find(name[0]) == std::string_view::npos) return {};
  for (const auto& [digits, bits] : {std::pair("8", 8), {"16", 16}, {"32", 32}, {"64", 64}}) {
    if (name.substr(1) == digits) return {name[0], bits};
  }
  return {};
}

Declaration readDeclaration(Tokens& tokens) {
  Declaration declaration;
  if (tokens.accept(".align")) declaration.alignment = tokens.number();
  if (tokens.peek().starts_with('.')) declaration.type = Type::named(tokens.peek().substr(1));
  if (declaration.type.bytes() == 0) tokens.fail("expected a type");
  tokens.next();
  // What follows `.ptr` describes what is pointed at.
  while (tokens.peek().starts_with('.') || tokens.atNumber()) tokens.next();
  declaration.name = tokens.next();
  declaration.bytes = declaration.type.bytes();
  declaration.alignment = std::max(declaration.alignment, declaration.bytes);
  if (tokens.accept("[")) {
    declaration.bytes *= tokens.atNumber() ? tokens.number() : 0;
    tokens.expect("]");
  }
  return declaration;
}

}  // namespace kiln::standin
