#include "compiler/frontend/evaluator/random_stream.h"

#include "compiler/frontend/evaluator/loops.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

int randomStream(Context& c) {
  if (const std::optional<int> index = c.program.findStored(numpy::kRandomStream)) return *index;
  ir::StoredTensor stream = numpy::randomStream();
  stream.origin = {c.b.origin.span, -1, -1};
  return c.program.addStored(std::move(stream), {});
}

}  // namespace

Array nextRandomKey(Context& c) {
  if (c.frame->isConstant)
    throw c.b.error("this must be constant, but random numbers differ from call to call")
        .note({}, "a random initial value is `normal()`, `uniform(low, high)`, `glorot()` or `he()`");
  if (!c.callKey) {
    const numpy::Builder::InRegion inBody(c.b, c.b.functionBody());
    c.callKey = keyOfCall(c.b, Array(c.stored.initial(randomStream(c))));
  }
  Array key = deriveKey(c.b, *c.callKey, Array::ofSize(c.randomSites++));
  for (ir::Value* index : enclosingLoopIndices(c)) key = deriveKey(c.b, key, Array(index));
  return key;
}

void advanceRandomStream(Context& c) {
  if (!c.callKey) return;
  const int index = randomStream(c);
  c.stored.set(index, advancedStream(c.b, Array(c.stored.initial(index))).value());
}

}  // namespace kiln::frontend
