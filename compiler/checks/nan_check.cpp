// Each float operation gets a tensor of marks, which say for each element which site spoiled it, if any. The
// marks of an exposed value are reduced at once. The others follow their elements until a `where` picks them.

#include "compiler/checks/nan_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>
#include <utility>

#include "compiler/checks/exposure.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"
#include "compiler/support/diagnostic.h"

namespace kiln::checks {

using namespace ir;

namespace {

constexpr size_t kMostStepsNamed = 3;  // The details of a `Message`.

enum class Defect : uint8_t { Infinity, Nan };

/// 0 is no mark, and an earlier site has a greater one: a maximum finds the first.
int markFor(int site, Defect defect) { return 2 * ((1 << 29) - site) + static_cast<int>(defect); }

struct Marks {
  Value* value = nullptr;  // Null stands for zeros.
  std::set<int> sites;     // Those that may have left one.
};

struct OpenLoop {
  Value* index;
  Span span;
};

/// A run of operations from one expression.
struct Site {
  Origin origin;
  std::vector<OpenLoop> loops;  // The innermost first.
};

Expr isFinite(const Expr& x) { return less(apply(Op::Abs, {x}), std::numeric_limits<double>::infinity()); }

Value* reduceWhole(Builder& builder, Value* x, Combiner combiner) {
  return builder.reduce(x, combiner, axisRange(0, x->rank()));
}

/// False for what only moves or picks elements: a NaN that was written or passed in is no fault until it is
/// used.
bool computesFloats(const Node& node) {
  if (!isFloat(node.result()->dtype())) return false;
  switch (node.op) {
    case Op::Cast: return isFloat(node.operand(0)->dtype());
    case Op::Select:
    case Op::Concat:
    case Op::Update:
    case Op::Gather:
    case Op::Scatter: return false;
    default: break;
  }
  const OpKind kind = kindOf(node.op);
  return kind == OpKind::Elementwise || kind == OpKind::Structured || kind == OpKind::Composite;
}

/// The sums that a write adds in place, or null. Looking at its whole result would cost a loop far more.
Node* sumsOf(Builder& builder, const Node& node) {
  if (node.op != Op::Update && node.op != Op::Scatter) return nullptr;
  const auto* window = std::get_if<WindowWrite>(&node.attribute);
  if ((window ? window->write : node.get<Write>()) != Write::Add || !isFloat(node.result()->dtype()))
    return nullptr;
  Values picked = node.operands;
  picked.erase(picked.begin() + 1);
  Value* old = window ? builder.slice(node.operand(0), window->window) : builder.add(Op::Gather, picked);
  return builder.addNode(Op::Add, {old, node.operand(1)});
}

Message messageFor(const Site& site, Defect defect) {
  Message message{{fmt::format("error: {} appears in {}", defect == Defect::Nan ? "a NaN" : "an infinity",
                               site.origin.derivative ? "the gradient of this" : "this value")}};
  for (const OpenLoop& loop : site.loops) {
    message.pieces.back() += message.pieces.size() == 1 ? ", at step " : ", in step ";
    const bool isNearby = loop.span.file == site.origin.span.file;
    message.pieces.push_back(isNearby ? fmt::format(" of the loop on line {}", loop.span.line())
                                      : " of the loop at " + loop.span.place());
  }
  const std::string shown = Diagnostic(site.origin.span, "").what();
  message.pieces.back() += shown.substr(std::min(shown.find('\n'), shown.size()));
  return message;
}

class NanChecker {
 public:
  NanChecker(Function& function, bool infinities)
      : graph_(function.graph), infinities_(infinities), exposed_(exposedValues(*function.body)) {}

  void instrument(Region& region) {
    Builder builder(graph_, &region);
    for (Node* node : std::exchange(region.nodes, {})) {
      builder.origin = node->origin;
      if (node->op == Op::Loop) instrumentLoop(builder, *node);
      if (!armsOf(*node).empty()) instrumentBranches(builder, *node);
      if (node->op == Op::Check) report(builder);
      if (const Node* sums = sumsOf(builder, *node); sums && exposed_.contains(node->result()))
        settle(builder, ownMarks(builder, *sums));
      region.nodes.push_back(node);
      if (node->regions.empty() && !node->results.empty()) mark(builder, *node);
    }
    for (const Value* result : region.results) settle(builder, marksOf(result));
    report(builder);
  }

 private:
  void instrumentLoop(Builder& builder, Node& node) {
    Loop loop = Loop::of(node);
    for (const Carry& carry : loop.carries) settle(builder, marksOf(carry.initial));
    report(builder);
    for (const auto& [whole, element] : std::vector(loop.sequences)) {
      const Marks marks = marksOf(whole);
      if (!marks.value) continue;
      loop.sequences.push_back({marks.value, graph_.newValue({DType::I32, element->shape()})});
      marks_[element] = {loop.sequences.back().element, marks.sites};
    }
    loop.storeIn(node, graph_);
    loops_.push_back({loop.index, node.origin.span});
    instrument(*loop.body);
    loops_.pop_back();
  }

  void instrumentBranches(Builder& builder, const Node& node) {
    for (const Value* condition : node.operands) settle(builder, marksOf(condition));
    report(builder);
    for (Region* branch : node.regions) instrument(*branch);
  }

  void mark(Builder& builder, const Node& node) {
    Marks marks = testsForNan(node) ? Marks{} : inheritedMarks(builder, node);
    if (computesFloats(node)) marks = earlier(builder, std::move(marks), ownMarks(builder, node));
    if (exposed_.contains(node.result())) return settle(builder, marks);
    if (marks.value) marks_[node.result()] = std::move(marks);
  }

  Marks marksOf(const Value* value) const {
    const auto found = marks_.find(value);
    return found == marks_.end() ? Marks{} : found->second;
  }

  static Marks earlier(Builder& builder, Marks a, const Marks& b) {
    if (!a.value || !b.value) return a.value ? a : b;
    a.value = builder.add(Op::Maximum, {a.value, b.value});
    a.sites.insert(b.sites.begin(), b.sites.end());
    return a;
  }

  /// Keeps the marks where `condition` is `wanted`.
  static Marks keptWhere(const Expr& condition, bool wanted, Marks marks) {
    if (!marks.value) return marks;
    const Expr all = condition.with(marks.value);
    marks.value = (wanted ? where(condition, all, 0) : where(condition, 0, all)).value();
    return marks;
  }

  static Marks earliestOf(Builder& builder, Marks marks) {
    if (marks.value) marks.value = reduceWhole(builder, marks.value, Combiner::Max);
    return marks;
  }

  Marks inheritedMarks(Builder& builder, const Node& node) const {
    if (node.operands.empty()) return {};
    const Expr first(builder, node.operand(0));
    Marks marks = marksOf(first.value());
    const auto join = [&](const Marks& more) { marks = earlier(builder, std::move(marks), more); };
    if (node.op == Op::Select) {
      join(keptWhere(first, true, marksOf(node.operand(1))));
      join(keptWhere(first, false, marksOf(node.operand(2))));
    } else if (node.op == Op::GuardedMul || node.op == Op::GuardedDiv) {
      join(keptWhere(equal(first, 0), false, marksOf(node.operand(1))));
    } else if (kindOf(node.op) == OpKind::View) {
      if (marks.value) marks.value = builder.add(node.op, {marks.value}, node.attribute);
    } else if (kindOf(node.op) == OpKind::Elementwise || kindOf(node.op) == OpKind::Identity) {
      for (size_t i = 1; i < node.operands.size(); ++i) join(marksOf(node.operand(i)));
    } else {
      // Elements mix, so each that is not finite takes the earliest mark of all.
      marks = {};
      for (const Value* operand : node.operands) join(earliestOf(builder, marksOf(operand)));
      if (!marks.value || !isFloat(node.result()->dtype())) return {};
      marks.value = builder.broadcast(marks.value, node.result()->shape());
      return keptWhere(isFinite(first.with(node.result())), false, std::move(marks));
    }
    return marks;
  }

  Marks ownMarks(Builder& builder, const Node& node) {
    const int site = siteFor(node.origin);
    const Expr result(builder, node.result());
    const auto filledWith = [&](double mark) {
      return result.with(builder.filled({DType::I32, result->shape()}, mark));
    };
    Expr marks = filledWith(0);
    if (infinities_) {
      marks = where(isFinite(result), marks, filledWith(markFor(site, Defect::Infinity)));
      for (Value* operand : node.operands) {
        if (!isFloat(operand->dtype())) continue;
        Value* wasFinite = isFinite(result.with(operand)).value();
        if (kindOf(node.op) != OpKind::Elementwise)
          wasFinite = builder.broadcast(reduceWhole(builder, wasFinite, Combiner::Min), result->shape());
        marks = where(result.with(wasFinite), marks, 0);
      }
    }
    return {where(notEqual(result, result), markFor(site, Defect::Nan), marks).value(), {site}};
  }

  int siteFor(const Origin& origin) {
    Site site{origin, {loops_.rbegin(), loops_.rbegin() + std::min(loops_.size(), kMostStepsNamed)}};
    const auto innermost = [](const Site& it) { return it.loops.empty() ? nullptr : it.loops[0].index; };
    const bool continues = !sites_.empty() && sites_.back().origin.span == origin.span &&
                           sites_.back().origin.derivative == origin.derivative &&
                           innermost(sites_.back()) == innermost(site);
    if (!continues) sites_.push_back(std::move(site));
    return sites_.size() - 1;
  }

  void settle(Builder& builder, const Marks& marks) {
    pending_ = earlier(builder, std::move(pending_), earliestOf(builder, marks));
  }

  /// Fails the call if anything was marked since the last report. One test guards all the messages.
  void report(Builder& builder) {
    const Marks marks = std::exchange(pending_, {});
    if (!marks.value) return;
    Builder failing = builder.nested();
    for (const int index : marks.sites) {
      const Site& site = sites_[index];
      failing.origin = site.origin;
      for (const Defect defect : {Defect::Nan, Defect::Infinity}) {
        if (defect == Defect::Infinity && !infinities_) continue;
        Values operands{notEqual(Expr(failing, marks.value), markFor(index, defect)).value()};
        for (const OpenLoop& loop : site.loops) operands.push_back(loop.index);
        failing.addNode(Op::Check, std::move(operands), messageFor(site, defect));
      }
    }
    builder.branch(less(0, Expr(builder, marks.value)).value(), failing.region(), graph_.newRegion());
  }

  Graph& graph_;
  bool infinities_;
  std::unordered_set<const Value*> exposed_;
  std::unordered_map<const Value*, Marks> marks_;  // Of values that are not exposed.
  Marks pending_;                                  // A scalar.
  std::vector<Site> sites_;
  std::vector<OpenLoop> loops_;
};

}  // namespace

void checkForNans(Function& function, bool infinities) {
  NanChecker(function, infinities).instrument(*function.body);
}

}  // namespace kiln::checks
