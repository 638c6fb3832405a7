#include "compiler/numpy/control_flow.h"

#include "compiler/ir/control_flow.h"
#include "compiler/numpy/promotion.h"

namespace kiln::numpy {

Scanned scan(Builder& b, const Size& length, const Arrays& carries, const Arrays& sequences, const Step& step,
             bool reverse) {
  ir::LoopBuilder builder(b, length);
  ir::Loop& loop = builder.loop();
  loop.reverse = reverse;
  Arrays current, elements;
  for (const Array& carry : carries) current.emplace_back(builder.addCarry(b.emit(carry)));
  for (const Array& sequence : sequences) {
    Shape shape = sequence.shape();
    if (!commonSize(b, length, shape.front()))
      throw b.error("a loop's sequences must have one length: {}", describeMismatch(length, shape.front()));
    shape.front() = length;
    elements.emplace_back(builder.addSequence(fit(b, sequence, shape).value()));
  }
  {
    const Builder::InRegion inside(b, loop.body);
    const Scanned next = step(Array(loop.index).withBounds(Bounds{0, length - 1}), current, elements);
    for (size_t i = 0; i < carries.size(); ++i) {
      const std::optional<Shape> common = commonShape(b, current[i].shape(), next.carries[i].shape());
      if (!common || next.carries[i].dtype() != current[i].dtype())
        throw b.error("a value enters this loop as {}, but leaves its body as {}", current[i].str(),
                      next.carries[i].str());
      loop.carries[i].next = b.emit(fit(b, next.carries[i], current[i].shape()));
    }
    for (const Array& output : next.outputs) builder.addOutput(b.emit(output));
    if (next.proceed) loop.proceed = b.emit(*next.proceed);
  }
  const ir::Loop built = builder.finish();
  Scanned whole;
  for (const ir::Carry& carry : built.carries) whole.carries.emplace_back(carry.final);
  for (const ir::Output& output : built.outputs) {
    b.requireShape(output.whole->shape());
    whole.outputs.emplace_back(output.whole);
  }
  return whole;
}

void addBranchResult(Builder& b, const Arms& arms, const std::array<Array, 2>& values, Kind kind) {
  const Shape shape = commonShape(b, values[0].shape(), values[1].shape()).value();
  for (const int arm : {0, 1}) {
    const Builder::InRegion inside(b, arms[arm]);
    arms[arm]->results.push_back(b.emit(fit(b, convert(b, values[arm], kind), shape)));
  }
}

}  // namespace kiln::numpy
