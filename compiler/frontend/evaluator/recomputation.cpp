#include "compiler/frontend/evaluator/recomputation.h"

#include <algorithm>

#include "compiler/frontend/evaluator/names.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::frontend {

void recomputed(Context& c, const std::function<void()>& statements) {
  ir::Region* body = c.b.graph().newRegion();
  Effects effects = runInRegion(c, body, statements);

  const ir::NodeSet inside(body->nodes.begin(), body->nodes.end());
  const auto offer = [&](ir::Value* value) {
    if (value && inside.contains(value->producer) && std::ranges::count(body->results, value) == 0)
      body->results.push_back(value);
  };
  for (const auto& [index, values] : effects.stored) offer(values.back());
  for (const auto& [name, binding] : effects.names)
    for (const Array& tensor : tensorsOf(binding.value)) offer(tensor.value());

  const ir::Values& results = ir::Call{.body = body, .recompute = true}.appendTo(c.b)->results;
  ir::Cloner outside;
  outside.map(body->results, results);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i]->name = body->results[i]->name;
    c.b.requireShape(results[i]->shape());
  }
  const auto seenOutside = [&](Arrays tensors) {
    for (Array& tensor : tensors)
      if (tensor.value() && outside[tensor.value()] != tensor.value())
        tensor = tensor.rearranged(outside[tensor.value()]);
    return tensors;
  };
  for (const auto& [index, values] : effects.stored) c.stored.set(index, outside[values.back()]);
  for (auto& [name, binding] : effects.names) {
    if (holdsRunTimeState(binding.value) &&
        !sameStructure(binding.value, existingValue(c, name).value_or(Value())))
      throw Diagnostic(binding.span, "`{}` is {}, which cannot leave a loop with a `checkpoint`", name,
                       describe(binding.value));
    binding.value = withTensors(binding.value, seenOutside(tensorsOf(binding.value)));
    c.frame->bind(name, binding);
  }
}

}  // namespace kiln::frontend
