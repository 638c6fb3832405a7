#include "compiler/numpy/builder.h"

#include <algorithm>
#include <utility>

namespace kiln::numpy {
namespace {

ir::Message splitAtDetails(std::string_view text) {
  ir::Message message;
  for (size_t at = text.find("{}"); at != std::string_view::npos; at = text.find("{}")) {
    message.pieces.emplace_back(text.substr(0, at));
    text.remove_prefix(at + 2);
  }
  message.pieces.emplace_back(text);
  return message;
}

std::string withDetails(const ir::Message& message, const std::vector<Size>& details) {
  std::string text = message.pieces.front();
  for (size_t i = 0; i < details.size(); ++i) text += details[i].str() + message.pieces[i + 1];
  return text;
}

Size termsOf(const Size& size) { return Size::fromTerms(0, size.terms()); }

}  // namespace

Builder::InRegion::InRegion(Builder& builder, ir::Region* region)
    : builder_(builder), outer_(builder.region()) {
  builder.enclosing_.push_back(outer_);
  static_cast<ir::Builder&>(builder) = {builder.graph(), region, builder.origin};
}

Builder::InRegion::~InRegion() {
  builder_.enclosing_.pop_back();
  static_cast<ir::Builder&>(builder_) = {builder_.graph(), outer_, builder_.origin};
}

ir::Value* Builder::emit(const Array& x) {
  if (x.value()) return x.value();
  if (std::optional<ir::Literal> literal = x.literal()) return constant(std::move(*literal));
  if (x.size()) return sizeValue(*x.size());
  return add(Op::LessEqual, {sizeValue(0), sizeValue(*x.margin())});
}

std::optional<ir::Literal> Builder::constantOf(const Array& x) {
  return x.value() ? folder_.fold(x.value()) : x.literal();
}

std::optional<Size> Builder::sizeOf(const Array& x) {
  if (x.size()) return *x.size();
  if (!isInteger(x.dtype()) || x.rank() > 0) return std::nullopt;
  const std::optional<ir::Literal> literal = constantOf(x);
  return literal ? std::optional<Size>(literal->integerAt(0)) : std::nullopt;
}

bool Builder::knownNonNegative(const Size& size) const {
  if (provablyAtMost(0, size)) return true;
  const Size terms = termsOf(size);
  const auto isRequiredIn = [&](const ir::Region* region) {
    const auto facts = required_.find(region);
    if (facts == required_.end()) return false;
    const auto least = facts->second.find(terms);
    return least != facts->second.end() && least->second <= size.constantTerm();
  };
  return isRequiredIn(region()) || std::any_of(enclosing_.begin(), enclosing_.end(), isRequiredIn);
}

void Builder::require(const Size& nonNegative, std::string_view message, std::vector<Size> details) {
  addRequirement({nonNegative, splitAtDetails(message), std::move(details)});
}

void Builder::requireEqual(const Size& first, const Size& second, std::string_view message,
                           std::vector<Size> details) {
  require(minimum(first - second, second - first), message, std::move(details));
}

void Builder::requireShape(const Shape& shape) {
  for (const Size& size : shape) {
    if (knownNonNegative(size)) continue;
    const std::string named = size.isConstant() ? "this one" : "`" + size.str() + "`";
    require(size, "a size cannot be negative, and " + named + " is {}", {size});
  }
}

void Builder::addRequirement(ir::Requirement requirement) {
  const Size& size = requirement.nonNegative;
  if (knownNonNegative(size)) return;
  if (size.isConstant()) throw error("{}", withDetails(requirement.message, requirement.details));
  for (ir::Requirement& guard : std::exchange(guards_[region()], {})) addRequirement(std::move(guard));
  if (knownNonNegative(size)) return;
  required_[region()][termsOf(size)] = size.constantTerm();
  addNode(Op::Require, {}, std::move(requirement));
}

void Builder::check(const Array& condition, std::string_view message, const Arrays& details) {
  ir::Values operands{emit(condition)};
  for (const Array& detail : details) operands.push_back(emit(detail));
  addNode(Op::Check, std::move(operands), splitAtDetails(message));
}

void Builder::assertThat(const Array& condition, const std::string& message, std::string_view suffix,
                         const Arrays& details) {
  if (const std::optional<ir::Literal> truth = constantOf(condition)) {
    if (truth->integerAt(0) == 0) throw error("{}", message);
  } else {
    check(condition, suffix, details);
    std::get<ir::Message>(region()->nodes.back()->attribute).pieces.front().insert(0, message);
    if (condition.margin()) guards_[region()].push_back({*condition.margin(), {{message}}, {}});
  }
}

void Builder::refuseFailingChecks() {
  for (const ir::Node* node : body_->nodes) {
    if (node->op != Op::Check) continue;
    const std::optional<ir::Literal> truth = folder_.fold(node->operand(0));
    if (!truth || truth->integerAt(0) != 0) continue;
    std::vector<Size> details;
    for (size_t i = 1; i < node->operands.size(); ++i)
      details.emplace_back(folder_.fold(node->operand(i)).value().integerAt(0));
    throw Diagnostic(node->origin.span, "{}", withDetails(node->get<ir::Message>(), details));
  }
}

int normalizeAxis(const Builder& b, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw b.error("there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Axes normalizeAxes(const Builder& b, const std::vector<int64_t>& axes, int rank) {
  Axes distinct;
  for (const int64_t written : axes) {
    const int axis = normalizeAxis(b, written, rank);
    if (std::ranges::count(distinct, axis) > 0) throw b.error("axis {} is named twice", axis);
    distinct.push_back(axis);
  }
  return distinct;
}

void checkLimits(const Builder& b, const ir::Type& type) {
  checkRank(b, type.shape.size());
  type.bytes();
}

void checkRank(const Builder& b, size_t rank) {
  if (rank > kMaxRank) throw b.error("a rank of {} is above the limit of {}", rank, kMaxRank);
}

}  // namespace kiln::numpy
