#include "compiler/frontend/evaluator/stored.h"

#include <algorithm>

#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/initializers.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

ir::Type evaluateStoredType(Context& c, const ast::Stored& declaration) {
  ir::Type type = declaration.like
                      ? toTensor(c.b, evaluate(c, *declaration.like), "what follows `like`").type()
                      : evaluateType(c, *declaration.type);
  if (!std::ranges::all_of(type.shape, &ir::Size::isConstant))
    throw c.b.error("`{}` must have a constant shape, but is {}", declaration.name.text, type.str());
  return type;
}

}  // namespace

int declareStored(Context& c, const ast::Stored& declaration, const StoredAddress& address) {
  const ir::Type type = evaluateStoredType(c, declaration);
  if (address.name == numpy::kRandomStream)
    throw c.b.error("the name `{}` is reserved for the random stream", numpy::kRandomStream);
  if (const std::optional<int> index = c.program.findStored(address.name)) {
    const ir::StoredTensor& earlier = c.storedTensor(*index);
    if (earlier.type == type) return *index;
    throw c.b.error("`{}` cannot be both {} and {}", address.name, type.str(), earlier.type.str())
        .note(earlier.origin.span, "it is first made here");
  }
  ir::Initializer initializer = evaluateInitializer(c, declaration.initial, type);
  const ir::Origin origin{c.b.origin.span, address.layer,
                          evaluateDevice(c, declaration.device, address.device)};
  return c.program.addStored({address.name, type, declaration.isParam, std::move(initializer), origin},
                             address.position);
}

void updateStored(Context& c, int index, const Value& value) {
  const ir::StoredTensor& tensor = c.storedTensor(index);
  if (c.frame->isConstant)
    throw c.b.error("`{}` cannot be updated while a declaration is evaluated", tensor.name);
  Array next = conformLoosely(c.b, value, tensor.type, fmt::format("the new value of `{}`", tensor.name));
  if (tensor.frozen) return;
  if (c.frame->optimizedParam >= 0) next = stopGradient(c.b, next);
  const Setting<int> placed(c.b.origin.device, tensor.origin.device);
  ir::Value* variable = c.b.add(ir::Op::Variable, {c.b.emit(next)});
  variable->name = tensor.name;
  c.stored.set(index, variable);
}

}  // namespace kiln::frontend
