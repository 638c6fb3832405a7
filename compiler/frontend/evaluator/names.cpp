#include "compiler/frontend/evaluator/names.h"

#include <algorithm>

#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/foreign_names.h"
#include "compiler/frontend/evaluator/suggestions.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {
namespace {

/// The prelude and the library keep their names that start with `_` to themselves.
bool isPrivate(std::string_view name) { return name.starts_with('_'); }

/// The module, or the prelude, whose text is being evaluated.
const Namespace* currentFile(const Context& c) {
  const Namespace* space = c.frame->home;
  while (space->isInstance() || space->closure) space = space->outer;
  return space;
}

std::optional<Value> findIn(Context& c, Namespace& space, const std::string& name) {
  if (space.closure) {
    const auto found = space.closure->variables.find(name);
    if (found != space.closure->variables.end()) return usableValue(c, found->second);
  }
  if (&space == &c.prelude && isPrivate(name) && currentFile(c) != &c.prelude) return std::nullopt;
  if (std::optional<Value> member = findMember(c, space, name)) return member;
  for (Namespace* opened : space.opened) {
    std::optional<Value> member = isPrivate(name) ? std::nullopt : findMember(c, *opened, name);
    if (member && !member->as<Namespace*>()) return member;
  }
  return std::nullopt;
}

std::optional<Value> findOutside(Context& c, const std::string& name) {
  for (Namespace* space = c.frame->home; space; space = space->outer)
    if (std::optional<Value> found = findIn(c, *space, name)) return found;
  if (const Builtin* builtin = findBuiltin(name)) return builtin;
  return readConstant(name);
}

void considerBuiltins(NearestName& nearest) {
  for (const Builtin& builtin : builtins())
    if (!isPrivate(builtin.name)) nearest.consider(builtin.name);
}

Diagnostic unknownName(Context& c, const std::string& name) {
  if (const auto ended = c.frame->endedNames.find(name); ended != c.frame->endedNames.end())
    return c.b.error("`{}` was made in a loop's body, so it ended with the step", name)
        .note(ended->second,
              "for its last value, assign it before this loop too; for every step's, `collect` it");
  if (const std::string advice = adviceForForeignName(name); !advice.empty())
    return c.b.error("`{}` is not defined; {}", name, advice);
  NearestName nearest(name);
  for (const Scope& scope : c.frame->scopes) {
    if (scope.contains(collectedAs(name)))
      return c.b.error("`{}` has a value only after the loop that collects it", name);
    for (const auto& [local, binding] : scope)
      if (!isControlName(local)) nearest.consider(local);
  }
  for (const Namespace* space = c.frame->home; space; space = space->outer) considerMembers(*space, nearest);
  considerBuiltins(nearest);
  const std::string hint = nearest.hint();
  Diagnostic error = c.b.error("`{}` is not defined{}", name, hint);
  if (hint.empty() && name[0] >= 'A' && name[0] <= 'Z' && name.size() == 1)
    error.note({}, "a size that each call chooses is declared with `dim {}`", name);
  return error;
}

Value valueOfDim(Context& c, std::string_view name) {
  if (const auto found = c.frame->dims.find(name); found != c.frame->dims.end()) {
    // A helper may bind the same name to another size, even while a declaration is evaluated.
    const bool inEntry = !c.frame->caller;
    if (inEntry && std::ranges::count(c.dimsUsed, name) == 0) c.dimsUsed.push_back(name);
    return Array::ofSize(found->second);
  }
  if (c.frame->isConstant)
    throw c.b.error("this must be constant, but the dim `{}` is known only at each call", name)
        .note({}, "for a size that is fixed while compiling, write `const {} = …`", name);
  throw c.b.error("no argument of `{}` binds the dim `{}`", c.function.name, name)
      .note(c.function.span, "add the argument `dim {0}`, or one in whose type `{0}` stands alone as a size",
            name);
}

}  // namespace

Value lookUp(Context& c, const std::string& name) {
  if (const Binding* local = c.frame->find(name)) return resolve(c, usableValue(c, *local));
  const std::optional<Value> outside = findOutside(c, name);
  if (!outside) throw unknownName(c, name);
  Value value = resolve(c, *outside);
  if (value.array() || value.items()) c.frame->outerReads.insert(name);
  return value;
}

void refuseForeignName(Context& c, const ast::Attribute& attribute) {
  const ast::Attribute* first = &attribute;
  std::string members = attribute.name.text;
  while (const auto* inner = first->base->as<ast::Attribute>()) {
    first = inner;
    members = inner->name.text + "." + members;
  }
  const auto* package = first->base->as<ast::Name>();
  if (!package || c.frame->find(package->text) || !looksLikePackage(package->text)) return;
  if (c.frame->endedNames.contains(package->text)) return;
  const std::optional<Value> ours = findOutside(c, package->text);
  const bool isMissing = !ours || ours->as<const Builtin*>();
  const auto* module = ours ? ours->as<Namespace*>() : nullptr;
  if (!isMissing && (!module || (*module)->isInstance() || findMember(c, **module, first->name.text))) return;

  const std::string &last = attribute.name.text, name = package->text + "." + members;
  std::string advice = adviceForForeignName(name);
  if (advice.empty() && module) return;
  if (advice.empty() && findOutside(c, last)) advice = fmt::format("it needs no prefix: write `{}`", last);
  if (!advice.empty()) throw c.b.error("`{}` is not defined; {}", name, advice);
  if (!isForeignPackage(package->text)) return;
  NearestName nearest(last);
  considerBuiltins(nearest);
  throw c.b.error("`{}` is not defined, and Kiln has no `{}`{}", name, last, nearest.hint());
}

std::optional<Value> existingValue(Context& c, const std::string& name) {
  if (const Binding* local = c.frame->find(name))
    return local->unusable ? std::nullopt : std::optional(resolve(c, local->value));
  if (c.frame->outerReads.contains(name)) return resolve(c, *findOutside(c, name));
  return std::nullopt;
}

Value resolve(Context& c, const Value& bound) {
  if (const auto* dim = bound.as<DimName>()) return valueOfDim(c, dim->name);
  const auto* stored = bound.as<StoredName>();
  if (!stored) return bound;
  const Array value(c.frame->isConstant ? c.stored.initial(stored->index) : c.stored.current(stored->index));
  return Tensor{stored->index == c.frame->optimizedParam ? widen(c.b, value) : value, stored->index};
}

std::optional<std::string_view> dimNamedBy(Context& c, const ast::Expression& expression) {
  const auto* name = expression.as<ast::Name>();
  if (!name) return std::nullopt;
  const Binding* local = c.frame->find(name->text);
  const std::optional<Value> bound = local ? local->value : findOutside(c, name->text);
  return bound && bound->as<DimName>() ? std::optional(bound->as<DimName>()->name) : std::nullopt;
}

const Value& usableValue(Context& c, const Binding& binding) {
  if (!binding.unusable) return binding.value;
  Diagnostic error = c.b.error("{}", binding.unusable->reason);
  for (const auto& [span, text] : binding.unusable->notes) error.note(span, "{}", text);
  throw error;
}

Value asVariable(Context& c, const Value& value, const std::string& name) {
  const Array* array = value.array();
  if (!array) return value;
  Array variable =
      isFloat(array->dtype()) ? array->rearranged(c.b.add(ir::Op::Variable, {c.b.emit(*array)})) : *array;
  if (variable.value() && variable.value()->name.empty()) variable.value()->name = name;
  return variable;
}

}  // namespace kiln::frontend
