#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::standin {

/// Reads PTX a token at a time. A copy is a bookmark.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) { next(); }

  /// Empty at the end.
  std::string_view peek() const { return token_; }
  uint32_t position() const { return token_.data() - text_.data(); }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skipPast(std::string_view token);
  void skipLine();

  bool atNumber() const;
  /// An integer, or the bits of a float such as `0f3F800000`.
  uint64_t number();

  [[noreturn]] void fail(std::string_view message) const { failAt(position(), message); }
  [[noreturn]] void failAt(uint32_t position, std::string_view message) const;

 private:
  std::string_view text_;
  std::string_view token_ = text_.substr(0, 0);
};

/// "PTX line 12, `ret;`", and the source's line too if the PTX records it.
std::string describePlace(std::string_view text, uint32_t position);

struct Type {
  char kind = 0;  ///< The letter that PTX gives it; `p` for a predicate, and `h` for bf16.
  int bits = 0;

  /// Its kind is 0 if this is not the name of a type.
  static Type named(std::string_view name);

  bool isFloat() const { return kind == 'f' || kind == 'h'; }
  bool isSigned() const { return kind == 's'; }
  int bytes() const { return bits / 8; }
  bool operator==(const Type&) const = default;
};

constexpr Type kF32 = {'f', 32};
constexpr Type kF64 = {'f', 64};

/// A variable or a parameter.
struct Declaration {
  std::string_view name;
  Type type;
  uint64_t alignment = 0;
  uint64_t bytes = 0;  ///< Zero for `name[]`.
};

/// Reads what follows the name of a state space.
Declaration readDeclaration(Tokens& tokens);

}  // namespace kiln::standin
