#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "compiler/ir/builder.h"
#include "compiler/numpy/array.h"
#include "compiler/numpy/constant_folder.h"
#include "compiler/support/diagnostic.h"

namespace kiln::numpy {

/// Builds one function. It adds to the IR's builder what is known about constants and sizes.
class Builder : public ir::Builder {
 public:
  Builder(ir::Graph& graph, ir::Region* body) : ir::Builder(graph, body), body_(body) {}

  /// Builds in another region while it lives: one inside the current region, or the function's body.
  class InRegion {
   public:
    InRegion(Builder& builder, ir::Region* region);
    InRegion(const InRegion&) = delete;
    ~InRegion();

   private:
    Builder& builder_;
    ir::Region* outer_;
  };

  ir::Region* functionBody() const { return body_; }

  template <class... Args>
  Diagnostic error(fmt::format_string<Args...> format, Args&&... args) const {
    return Diagnostic(origin.span, format, std::forward<Args>(args)...);
  }

  /// The array as a value of the IR.
  ir::Value* emit(const Array& x);

  std::optional<ir::Literal> constantOf(const Array& x);
  /// The value of an integer scalar that depends on constants and dims alone.
  std::optional<Size> sizeOf(const Array& x);

  bool knownNonNegative(const Size& size) const;
  Size atLeastZero(const Size& size) const { return knownNonNegative(size) ? size : maximum(size, 0); }

  /// Fails a call that enters this region with `nonNegative` below 0; a constant below 0 is an error at once.
  /// Each `{}` in the message shows a detail.
  void require(const Size& nonNegative, std::string_view message, std::vector<Size> details = {});
  void requireEqual(const Size& first, const Size& second, std::string_view message,
                    std::vector<Size> details);
  void requireShape(const Shape& shape);
  /// Fails a call in which a bool scalar is false.
  void check(const Array& condition, std::string_view message, const Arrays& details);
  /// The same with the user's own words, which `suffix` follows with the details. A constant condition is
  /// checked at once.
  void assertThat(const Array& condition, const std::string& message, std::string_view suffix = {},
                  const Arrays& details = {});
  /// For a function that never runs: throws for a check of constants in its body that would fail.
  void refuseFailingChecks();

  /// Sizes that must be equal, but are not known to be, are checked at each call instead of being an error.
  bool equatesSizes = false;

 private:
  void addRequirement(ir::Requirement requirement);

  ir::Region* body_;
  std::vector<ir::Region*> enclosing_;
  /// For each region, the least constant that a requirement there adds to each sum of terms.
  std::map<const ir::Region*, std::map<Size, int64_t>> required_;
  /// Assertions on sizes. A requirement fails before any check does, so one that follows them repeats them
  /// first: the user's message should be the one shown.
  std::map<const ir::Region*, std::vector<ir::Requirement>> guards_;
  ConstantFolder folder_;
};

/// An axis from 0, given one that may count from the end.
int normalizeAxis(const Builder& b, int64_t axis, int rank);
/// The same for several, which must differ. They keep their order.
Axes normalizeAxes(const Builder& b, const std::vector<int64_t>& axes, int rank);

/// Throws a Diagnostic if the rank is above the limit, and `ir::SizeOverflow` if the bytes cannot be counted.
void checkLimits(const Builder& b, const ir::Type& type);
void checkRank(const Builder& b, size_t rank);

}  // namespace kiln::numpy
