#include "compiler/frontend/evaluator/branches.h"

#include <array>

#include "compiler/frontend/evaluator/names.h"
#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

std::optional<numpy::Kind> mergedKind(const numpy::Builder& b, const Array& first, const Array& second) {
  if (!first.weak() && !second.weak())
    return first.dtype() == second.dtype() ? std::optional(first.kind()) : std::nullopt;
  if (!second.weak() && canTake(first, second.dtype())) return second.kind();
  if (!first.weak() && canTake(second, first.dtype())) return first.kind();
  return promote(b, first.kind(), second.kind());
}

/// Joins what two arms assigned.
class Merger {
 public:
  Merger(Context& c, ir::Value* condition, numpy::Arms regions, std::array<Effects, 2> effects)
      : c_(c), condition_(condition), regions_(regions), effects_(std::move(effects)) {}

  void finish() {
    std::set<std::string> names;
    std::set<int> stored;
    for (const Effects& arm : effects_) {
      for (const auto& [name, binding] : arm.names) names.insert(name);
      for (const auto& [index, values] : arm.stored) stored.insert(index);
    }
    for (const int index : stored) addStored(index);
    for (const std::string& name : names) addName(name);

    const ir::Node* node = c_.b.branch(condition_, regions_[0], regions_[1]);
    auto result = node->results.begin();
    for (const int index : stored) c_.stored.set(index, *result++);
    for (Merged& merged : merged_) {
      for (const auto& [place, kind] : merged.results) {
        (*result)->name = isControlName(merged.name) ? "" : merged.name;
        c_.b.requireShape((*result)->shape());
        merged.tensors[place] = Array(*result++, kind.weak);
      }
      c_.frame->bind(merged.name, {withTensors(merged.binding.value, merged.tensors), merged.binding.span});
    }
  }

 private:
  struct Merged {
    std::string name;
    Binding binding;
    Arrays tensors;
    /// The places of the tensors that differ between the arms.
    std::vector<std::pair<size_t, numpy::Kind>> results;
  };

  void addStored(int index) {
    for (const int arm : {0, 1}) {
      const auto updated = effects_[arm].stored.find(index);
      regions_[arm]->results.push_back(updated == effects_[arm].stored.end() ? c_.stored.current(index)
                                                                             : updated->second.back());
    }
  }

  std::optional<Binding> bindingAfter(int arm, const std::string& name) {
    if (const auto own = effects_[arm].names.find(name); own != effects_[arm].names.end()) return own->second;
    const Binding* local = c_.frame->find(name);
    if (local && local->unusable) return *local;
    const std::optional<Value> before = existingValue(c_, name);
    if (!before || before->as<Nothing>()) return std::nullopt;
    return Binding{*before, local ? local->span : Span{}};
  }

  bool jumps(int arm) const {
    const auto found = effects_[arm].names.find(kJumped);
    return found != effects_[arm].names.end() && *found->second.value.array() == Array::ofBool(true);
  }

  /// Nothing reads a name after a jump, and a row that is not collected is marked by a zero.
  std::optional<Binding> bindingOrZeros(int arm, const std::string& name) {
    std::optional<Binding> binding = bindingAfter(arm, name);
    if (binding || !(jumps(arm) || name.starts_with(kCollected))) return binding;
    binding = effects_[1 - arm].names.at(name);
    if (holdsRunTimeState(binding->value)) return std::nullopt;
    const numpy::Builder::InRegion inside(c_.b, regions_[arm]);
    Arrays tensors = tensorsOf(binding->value);
    for (Array& tensor : tensors)
      if (tensor.value() || tensor.dtype() == ir::DType::Bool) tensor = zerosLike(c_.b, tensor);
    binding->value = withTensors(binding->value, tensors);
    return binding;
  }

  void markUnusable(const std::string& name, Span span, Unusable why) {
    c_.frame->bind(name, {{}, span, std::make_shared<const Unusable>(std::move(why))});
  }

  void addName(const std::string& name) {
    const std::optional<Binding> first = bindingOrZeros(0, name), second = bindingOrZeros(1, name);
    const std::string subject = name == kReturned ? "the function's result" : "`" + name + "`";
    const Binding& assigned = effects_[0].names.contains(name) ? *first : *second;
    if (!first || !second)
      return markUnusable(
          name, assigned.span,
          {subject + " has a value on only one path through an `if`",
           {{assigned.span, "it gets that value here"}, {c_.b.origin.span, "give it one on every path"}}});
    if (first->unusable || second->unusable) return c_.frame->bind(name, first->unusable ? *first : *second);
    if (!canMerge(first->value, second->value))
      return markUnusable(name, assigned.span,
                          {fmt::format("{} must have one type on every path, but is {} or {}", subject,
                                       describe(first->value), describe(second->value)),
                           {{first->span, "it is " + describeTensors(first->value) + " here"},
                            {second->span, "it is " + describeTensors(second->value) + " here"}}});

    Merged& merged =
        merged_.emplace_back(Merged{name, {first->value, assigned.span}, tensorsOf(first->value), {}});
    const Arrays others = tensorsOf(second->value);
    for (size_t i = 0; i < others.size(); ++i) {
      if (merged.tensors[i] == others[i]) continue;
      if (isControlName(name) && merged.tensors[i] == Array::ofBool(true) &&
          others[i] == Array::ofBool(false)) {
        merged.tensors[i] = Array(condition_);  // So `if c { break }` is `break if c`.
        continue;
      }
      const numpy::Kind kind = *mergedKind(c_.b, merged.tensors[i], others[i]);
      addBranchResult(c_.b, regions_, {merged.tensors[i], others[i]}, kind);
      merged.results.emplace_back(i, kind);
    }
  }

  static std::string describeTensors(const Value& value) {
    if (!value.items()) return describe(value);
    std::string text;
    for (const Value& item : *value.items()) text += (text.empty() ? "" : ", ") + describe(item);
    return "[" + text + "]";
  }

  bool canMerge(const Value& first, const Value& second) const {
    if (!sameStructure(first, second)) return false;
    const Arrays own = tensorsOf(first), others = tensorsOf(second);
    for (size_t i = 0; i < own.size(); ++i)
      if (!mergedKind(c_.b, own[i], others[i]) || !commonShape(c_.b, own[i].shape(), others[i].shape()))
        return false;
    return true;
  }

  Context& c_;
  ir::Value* condition_;
  numpy::Arms regions_;
  std::array<Effects, 2> effects_;
  std::vector<Merged> merged_;
};

}  // namespace

void branch(Context& c, const Array& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise) {
  if (const std::optional<ir::Literal> truth = c.b.constantOf(condition))
    return truth->integerAt(0) ? then() : otherwise();
  ir::Value* test = c.b.emit(condition);
  const numpy::Arms regions{c.b.graph().newRegion(), c.b.graph().newRegion()};
  Merger(c, test, regions, {runInRegion(c, regions[0], then), runInRegion(c, regions[1], otherwise)})
      .finish();
}

bool mayHaveJumped(Context& c) {
  const Binding* jumped = c.frame->find(kJumped);
  return jumped && *jumped->value.array() != Array::ofBool(false);
}

void unlessJumped(Context& c, const std::function<void()>& rest) {
  const Array jumped = *c.frame->find(kJumped)->value.array();
  const auto know = [&](bool truth) { c.frame->bind(kJumped, {Array::ofBool(truth), {}}); };
  branch(
      c, jumped, [&] { know(true); },
      [&] {
        know(false);
        rest();
      });
}

void unlessBroken(Context& c, const std::function<void()>& rest) {
  const Array broken = *c.frame->find(kBroken)->value.array();
  branch(c, broken, [] {}, rest);
}

}  // namespace kiln::frontend
