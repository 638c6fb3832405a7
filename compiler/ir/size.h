#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace kiln::ir {

/// Thrown when a coefficient of a size leaves 64 bits.
struct SizeOverflow : std::overflow_error {
  SizeOverflow() : std::overflow_error("a size is too large for 64 bits") {}
};

/// An integer expression of symbols, which are never negative: dims, values that the memory planner chooses,
/// and loop positions. It is kept as a polynomial in normal form, so `==` is a proof of equality.
class Size {
 public:
  struct Atom;
  using AtomPtr = std::shared_ptr<const Atom>;

  /// A coefficient times a sorted, non-empty list of factors.
  struct Term {
    int64_t coefficient;
    std::vector<AtomPtr> factors;
  };

  Size(int64_t constant = 0) : constantTerm_(constant) {}
  static Size symbol(std::string name);

  int64_t constantTerm() const { return constantTerm_; }
  const std::vector<Term>& terms() const;

  bool isConstant() const { return !terms_; }
  std::optional<int64_t> asConstant() const;
  /// The name, if this is one symbol and nothing else.
  const std::string* asSymbol() const;

  /// As Kiln source: `2 * N + M // 2`.
  std::string str() const;
  size_t hash() const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  Size& operator+=(const Size& other) { return *this = *this + other; }
  Size& operator*=(const Size& other) { return *this = *this * other; }

  /// An arbitrary total order, for sorting and maps. To compare values, see `provablyAtMost`.
  friend std::strong_ordering operator<=>(const Size& a, const Size& b);
  friend bool operator==(const Size& a, const Size& b) { return (a <=> b) == 0; }

  /// Sorts the terms and merges those that are alike.
  static Size fromTerms(int64_t constantTerm, std::vector<Term> terms);

 private:
  int64_t constantTerm_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

/// A factor that polynomial arithmetic cannot open.
struct Size::Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Minimum, Maximum };
  Kind kind;
  std::string name;  // Of a symbol.
  Size left;
  Size right;

  friend std::strong_ordering operator<=>(const Atom&, const Atom&) = default;
};

/// Rounds down, and gives 0 for a divisor of 0.
Size floorDiv(const Size& a, const Size& b);
/// For a positive divisor.
Size ceilDiv(const Size& a, const Size& b);
Size minimum(const Size& a, const Size& b);
Size maximum(const Size& a, const Size& b);
/// The q with q * b == a as polynomials, if there is one.
std::optional<Size> exactQuotient(const Size& a, const Size& b);

/// True only if a <= b for all values of the symbols. False means "not known".
bool provablyAtMost(const Size& a, const Size& b);

/// While one exists, its thread searches for each proof only once. Equal layers ask the same questions.
class ProofMemory {
 public:
  ProofMemory();
  ProofMemory(const ProofMemory&) = delete;
  ~ProofMemory();

 private:
  friend bool provablyAtMost(const Size& a, const Size& b);

  struct Hash {
    size_t operator()(const Size& size) const { return size.hash(); }
  };
  ProofMemory* outer_;
  std::unordered_map<Size, bool, Hash> isNonNegative_;
};

/// Replaces each symbol for which `replacement` gives a size.
Size substitute(const Size& size, const std::function<std::optional<Size>(const std::string&)>& replacement);
Size substitute(const Size& size, const std::string& symbol, const Size& replacement);

/// A size that is never less than `size` and is free of the symbols that `limit` knows, each of which lies
/// between 0 and its limit.
Size upperBound(const Size& size, const std::function<std::optional<Size>(const std::string&)>& limit);

void collectSymbols(const Size& size, std::set<std::string>& symbols);
bool mentions(const Size& size, const std::string& symbol);

}  // namespace kiln::ir
