#include "compiler/schedule/lowering/lower_sweeps.h"

#include <algorithm>

#include "compiler/support/setting.h"

namespace kiln::schedule {
namespace {

using ir::Op;
using ir::Value;

/// The user's name for what the sweep makes, or else its costliest operation.
std::string nameOf(const Step& step) {
  for (const Value* output : step.outputs) {
    if (!output->name.empty()) return output->name;
  }
  const auto weight = [](const ir::Node* node) {
    return ir::infoOf(node->op).cost + (node->op == Op::Reduce ? 4 : 0);
  };
  const auto costliest =
      std::max_element(step.nodes.begin(), step.nodes.end(),
                       [&](const ir::Node* a, const ir::Node* b) { return weight(a) < weight(b); });
  return std::string(ir::infoOf((*costliest)->op).name);
}

/// A reduction's result as the sweep sees it: the same element all along the reduced axes.
View spreadOver(View view, const ir::Axes& axes) {
  for (const int axis : axes) view.address.strides.insert(view.address.strides.begin() + axis, 0);
  return view;
}

/// A reduction along other axes than its sweep's. The sweep leaves totals, which a second one finishes.
class SideReduction {
 public:
  /// Makes `output` give the totals.
  SideReduction(Emitter& emitter, SweepBuilder& builder, const Step& step, Sweep::Output& output)
      : node_(*output.node), combiner_(*output.combiner) {
    const ir::Axes& axes = node_.get<ir::Reduction>().axes;
    const bool isOfColumns = !std::ranges::includes(axes, step.reducedAxes);
    const ir::Axes& done = isOfColumns ? axes : step.reducedAxes;
    const ir::Axes kept = ir::otherAxes(done, step.domain.size());
    shape_ = ir::sizesAt(step.domain, kept);
    for (size_t i = 0; i < kept.size(); ++i)
      if (std::ranges::count(axes, kept[i]) > 0) remaining_.push_back(i);

    // Columns are summed one row after another, which in f32 would lose accuracy.
    const ir::DType dtype = isOfColumns ? ir::DType::F64 : node_.result()->dtype();
    totals_ = emitter.allocateDense({dtype, shape_}, "totals");
    output.access.view = spreadOver(totals_, done);
    if (!isOfColumns) return;
    emitter.fillWithZeros(totals_, shape_);
    const int term = builder.apply(Op::Cast, dtype, {output.term});
    output = {output.access, builder.apply(Op::Add, dtype, {builder.load(output.access), term}), std::nullopt,
              &node_, true};
  }

  void finish(Emitter& emitter, Storage& storage) const {
    SweepBuilder builder(shape_, emitter.sources());
    const int term = builder.apply(Op::Cast, node_.result()->dtype(), {builder.load({totals_})});
    builder.sweep().reducedAxes = remaining_;
    builder.sweep().outputs.push_back(
        {{spreadOver(storage.place(node_.result(), {}), remaining_)}, term, combiner_, &node_});
    emitter.emitSweep(std::move(builder.sweep()), "totals");
  }

 private:
  const ir::Node& node_;
  ir::Combiner combiner_;
  View totals_;
  ir::Shape shape_;
  ir::Axes remaining_;
};

void placeResultOf(Emitter& emitter, Storage& storage, const ir::Node& routine) {
  const Setting<ir::Origin> origin(emitter.context().origin, routine.origin);
  storage.place(routine.result(), {.dense = true});
}

bool reads(const Sweep& sweep, const Buffer* buffer) {
  return std::ranges::any_of(sweep.terms,
                             [&](const Sweep::Term& term) { return term.access.view.buffer == buffer; });
}

/// The place of a write's result, holding the tensor that is written into.
View startFromBase(Emitter& emitter, Storage& storage, const ir::Node& node, const Sweep& sweep) {
  Value* base = node.operand(0);
  if (const auto old = emitter.storageOf(base); old && !reads(sweep, old->buffer)) {
    if (const auto view = storage.takeOver(node.result(), base)) return *view;
  }
  View view = storage.place(node.result(), {});
  emitter.copy(base, view);
  return view;
}

/// Moves aside an operand that comes from the base's buffer: copying it is cheaper than copying the base.
int readApartFromBase(Emitter& emitter, SweepBuilder& builder, Value* part, const Value* base) {
  const auto old = emitter.storageOf(base);
  SweepBuilder trial = builder;
  trial.read(part);
  if (!old || !reads(trial.sweep(), old->buffer)) return builder.read(part);
  const View aside = emitter.allocate(part->type, part->name);
  emitter.copy(part, aside);
  return builder.load({aside});
}

}  // namespace

void lowerFusedSweep(Emitter& emitter, Storage& storage, const Step& step) {
  if (step.outputs.empty()) return;
  const ir::Node& first = *step.nodes.front();
  if (step.isEpilogue) placeResultOf(emitter, storage, first);
  SweepBuilder builder(step.domain, emitter.sources());
  Sweep& sweep = builder.sweep();
  sweep.reducedAxes = step.reducedAxes;
  for (Value* value : step.outputs) {
    const ir::Node* reduce = value->producerIf(Op::Reduce);
    const int term = builder.read(reduce ? reduce->operand(0) : value);
    sweep.outputs.push_back(
        {{}, term, reduce ? std::optional(reduce->get<ir::Reduction>().combiner) : std::nullopt, reduce});
  }

  std::vector<View> inputs;
  for (const Sweep::Term& term : sweep.terms) {
    if (term.kind == Sweep::Term::Kind::Load && term.access.view.address.offset == 0)
      inputs.push_back(term.access.view);
  }
  // A routine goes on reading its operands while its epilogue runs.
  const auto overwrites = [&](const View& view) {
    const auto liesThere = [&](const Value* operand) {
      const auto place = emitter.viewOf(operand);
      return place && place->buffer == view.buffer;
    };
    return sweep.readsOnlyInStep(view) &&
           !(step.isEpilogue && std::ranges::any_of(first.operands, liesThere));
  };
  const Storage::Needs inStep{.overwrites = overwrites, .takesAnyLayout = true};
  std::vector<SideReduction> sides;
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    Sweep::Output& output = sweep.outputs[i];
    if (!output.combiner) {
      output.access.view = storage.place(step.outputs[i], inStep, inputs);
    } else if (output.node->get<ir::Reduction>().axes == step.reducedAxes) {
      output.access.view = spreadOver(storage.place(step.outputs[i], {}), step.reducedAxes);
    } else {
      sides.emplace_back(emitter, builder, step, output);
    }
  }
  if (step.isEpilogue) return emitter.lowerWithEpilogue(storage, first, std::move(sweep), nameOf(step));
  emitter.emitSweep(std::move(sweep), nameOf(step));
  for (const SideReduction& side : sides) side.finish(emitter, storage);
}

void lowerReshape(Emitter& emitter, Storage& storage, const ir::Node& node) {
  Value* from = node.operand(0);
  const Value* to = node.result();
  const auto source = emitter.viewOf(from);
  // Only a stored tensor is shared, since writing through a view that repeats elements would go wrong.
  const auto shared = source ? source->reshaped(from->shape(), to->shape()) : std::nullopt;
  if (shared && (emitter.storageOf(from) || source->isDense(from->shape())) &&
      shared->buffer->rowLength == 0) {
    storage.settle(to, *shared);
    return;
  }
  const View place = storage.place(to, {.dense = true});
  emitter.copy(from, *place.reshaped(to->shape(), from->shape()));
}

void lowerConcat(Emitter& emitter, Storage& storage, const ir::Node& node) {
  const View whole = storage.place(node.result(), {});
  const std::vector<ir::Window> windows = windowsOfParts(node);
  for (size_t i = 0; i < windows.size(); ++i) emitter.copy(node.operand(i), whole.windowed(windows[i]));
}

void lowerWrite(Emitter& emitter, Storage& storage, const ir::Node& node) {
  const Value* base = node.operand(0);
  Value* part = node.operand(1);
  const auto* window = std::get_if<ir::WindowWrite>(&node.attribute);
  if (const auto reserved = storage.reserved(node.result())) {
    return emitter.copy(part, reserved->windowed(window->window));
  }

  SweepBuilder builder(part->shape(), emitter.sources());
  int term = readApartFromBase(emitter, builder, part, base);
  const ir::Values indices(node.operands.begin() + 2, node.operands.end());
  for (Value* index : indices) builder.read(index);
  const View whole = startFromBase(emitter, storage, node, builder.sweep());
  emitter.undoLogs().save(node, whole);

  const Sweep::Access target =
      window ? Sweep::Access{whole.windowed(window->window)} : builder.pick(whole, base->shape(), indices);
  if ((window ? window->write : node.get<ir::Write>()) == ir::Write::Add) {
    const Op add = part->dtype() == ir::DType::Bool ? Op::BitOr : Op::Add;
    term = builder.apply(add, part->dtype(), {builder.load(target), term});
  }
  builder.sweep().outputs.push_back({target, term, std::nullopt, &node});
  builder.sweep().ordered = !indices.empty() && indices[0]->rank() > 0;
  if (builder.sweep().ordered) builder.sweep().collidingAxes = builder.collidingAxes(indices);
  emitter.emitSweep(std::move(builder.sweep()), std::string(ir::infoOf(node.op).name));
}

}  // namespace kiln::schedule
