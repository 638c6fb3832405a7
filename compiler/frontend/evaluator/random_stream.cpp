#include "compiler/frontend/evaluator/random_stream.h"

#include "compiler/frontend/evaluator/loops.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

int randomStream(Context& c) {
  if (const std::optional<int> index = c.program.findStored(kRandomStream)) return *index;
  const ir::DType dtype = ir::DType::I64;
  return c.program.addStored({kRandomStream,
                              {dtype, {2}},
                              false,
                              {ir::Initializer::Kind::Seed, ir::Literal(dtype)},
                              {c.b.origin.span, -1, -1}},
                             {});
}

}  // namespace

Array nextRandomKey(Context& c) {
  if (c.frame->isConstant)
    throw c.b.error("this must be constant, but random numbers differ from call to call")
        .note({}, "a random initial value is `normal()`, `uniform(low, high)`, `glorot()` or `he()`");
  if (!c.callKey) {
    const numpy::Builder::InRegion inBody(c.b, c.b.functionBody());
    const Array stream(c.stored.initial(randomStream(c)));
    c.callKey =
        deriveKey(c.b, take(c.b, stream, Array::ofSize(0), 0), take(c.b, stream, Array::ofSize(1), 0));
  }
  Array key = deriveKey(c.b, *c.callKey, Array::ofSize(c.randomSites++));
  for (ir::Value* index : enclosingLoopIndices(c)) key = deriveKey(c.b, key, Array(index));
  return key;
}

void advanceRandomStream(Context& c) {
  if (!c.callKey) return;
  const int index = randomStream(c);
  const Array stream(c.stored.initial(index));
  c.stored.set(index, write(c.b, stream, {Array::ofSize(1)}, Array::ofSize(1), ir::Write::Add).value());
}

}  // namespace kiln::frontend
