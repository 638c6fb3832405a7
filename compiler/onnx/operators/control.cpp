#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

using numpy::Scanned;

/// For a loop whose steps only a call can count.
constexpr int64_t kMaxUncountedSteps = INT32_MAX;
constexpr int64_t kMaxUnrolledSteps = 1024;

std::optional<bool> knownTruth(numpy::Builder& b, const Array& condition) {
  const std::optional<Shape> known = foldSizes(b, condition);
  return known && known->front().isConstant() ? std::optional(known->front() != 0) : std::nullopt;
}

Array toScalar(Call& n, const Array& x, DType dtype) { return n(x).reshaped({}).as(dtype); }

Operands branchOn(numpy::Builder& b, const Array& condition, const std::function<Operands(bool)>& build) {
  if (const std::optional<bool> truth = knownTruth(b, condition)) return build(*truth);
  const numpy::Arms regions{b.graph().newRegion(), b.graph().newRegion()};
  Arrays results[2];
  for (const int side : {0, 1}) {
    const numpy::Builder::InRegion inside(b, regions[side]);
    results[side] = requireTensors(b, build(side == 0), "the results of a branch that a call chooses");
  }
  if (results[0].size() != results[1].size()) throw b.error("the branches give different numbers of results");
  for (size_t i = 0; i < results[0].size(); ++i) {
    const Array &first = results[0][i], &second = results[1][i];
    if (first.dtype() != second.dtype() || !commonShape(b, first.shape(), second.shape()))
      throw b
          .error("the branches give {} and {}, but a type cannot depend on data", first.str(), second.str())
          .note({}, "if the condition is on sizes, `--dim NAME=N` fixes a dim");
    addBranchResult(b, regions, {first, second}, first.kind());
  }
  const ir::Values merged = b.branch(b.emit(condition), regions[0], regions[1])->results;
  return Results(Arrays(merged.begin(), merged.end()));
}

Results ifOp(Call& n) {
  const Graph &then = n.graph("then_branch"), &otherwise = n.graph("else_branch");
  return branchOn(n.b, toScalar(n, n[0], DType::Bool),
                  [&](bool truth) { return n.translation.runSubgraph(truth ? then : otherwise, {}); });
}

template <class Items>
Items joined(Items front, const Items& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// What a loop's body gives.
struct Iteration {
  Operands carries;
  Arrays outputs;
  std::optional<Array> proceed = {};

  Scanned rolled(const numpy::Builder& b) const { return {rolledCarries(b, carries), outputs, proceed}; }
  static Arrays rolledCarries(const numpy::Builder& b, const Operands& carries) {
    return requireTensors(b, carries, "the values that pass from step to step, unless the loop is unrolled,");
  }
};

/// Parts a body's results, from `first` on.
Iteration partResults(Call& n, const Operands& results, size_t first, size_t carryCount) {
  if (results.size() < first + carryCount)
    throw n.b.error("the body gives {} results, but needs at least {}", results.size(), first + carryCount);
  const auto middle = results.begin() + first + carryCount;
  return {{results.begin() + first, middle},
          requireTensors(n.b, {middle, results.end()}, "the outputs that a loop stacks")};
}

/// The inputs are the carries, and then the sequences. `directions` is the attribute that reverses those.
Arrays scanned(Call& n, const Arrays& inputs, std::string_view directions) {
  const int64_t count = n.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs)) throw n.b.error("`num_scan_inputs` cannot be {}", count);
  const auto setting = [&](std::string_view name, size_t place, int rank) {
    const Integers values = n.integers(name);
    return normalizeAxis(n.b, place < values.size() ? values[place] : 0, rank);
  };
  const Arrays carries(inputs.begin(), inputs.end() - count);
  Arrays sequences;
  for (int i = 0; i < count; ++i) {
    const Tensor given = n(inputs[carries.size() + i]),
                 x = given.withAxisMoved(setting("scan_input_axes", i, given.rank()), 0);
    sequences.push_back(setting(directions, i, 2) ? n(flip(n.b, x, {0})) : x);
  }
  Scanned all = scan(n.b, sequences.front().shape().front(), carries, sequences,
                     [&](const Array& index, const Arrays& current, const Arrays& elements) {
                       const Translation::InStep inside(n.translation, index);
                       const Operands results =
                           n.translation.runSubgraph(n.graph("body"), Results(joined(current, elements)));
                       return partResults(n, results, 0, carries.size()).rolled(n.b);
                     });
  n.ignore({"scan_output_axes", "scan_output_directions"});  // There may be no outputs.
  for (size_t i = 0; i < all.outputs.size(); ++i) {
    Array& y = all.outputs[i];
    y = n(setting("scan_output_directions", i, 2) ? flip(n.b, y, {0}) : y)
            .withAxisMoved(0, setting("scan_output_axes", i, y.rank()));
  }
  return joined(all.carries, all.outputs);
}

/// Before opset 9, all inputs and outputs have a batch axis.
Results scanOp(Call& n) {
  if (n.opset >= 9) return scanned(n, n.inputsFrom(0), "scan_input_directions");
  for (int place = 1; place < n.inputCount(); ++place) n.withLeastRank(place, 1);
  const auto example = [&](const Array& index, const Arrays&, const Arrays& inputs) {
    const Translation::InStep inside(n.translation, index);
    return Scanned{{}, scanned(n, inputs, "directions")};
  };
  return scan(n.b, n[1].extent(0), {}, n.inputsFrom(1), example).outputs;
}

class LoopTranslator {
 public:
  explicit LoopTranslator(Call& n)
      : n_(n),
        body_(n.graph("body")),
        limit_(n.has(0) ? toScalar(n, n[0], DType::I64) : Array::ofSize(INT64_MAX, numpy::kIndex)),
        starts_(n.has(1) ? toScalar(n, n[1], DType::Bool) : Array::ofBool(true)) {
    for (int place = 2; place < n.inputCount(); ++place) carries_.push_back(n.operand(place));
    if (!n.has(0) && !n.has(1))
      throw n.b.error("this Loop has neither a count nor a condition, so it never ends");
    if (const std::optional<Shape> known = foldSizes(n.b, limit_);
        known && known->front().asConstant() <= kMaxUncountedSteps)
      count_ = n.b.atLeastZero(known->front());
  }

  /// A short loop is unrolled if its body needs its index while compiling, changes a shape, or carries a
  /// sequence.
  Operands translate() {
    const int64_t steps = count_.value_or(0).asConstant().value_or(0);
    if (steps == 0 || steps > kMaxUnrolledSteps || knownTruth(n_.b, starts_) != true) return rolled();
    Operands results;
    return n_.translation.attempt([&] { results = rolled(); }) ? results : unrolled(steps);
  }

 private:
  /// The body runs only while the condition is true, and its own counts only if the loop was given one.
  Iteration runStep(const Array& index, const Operands& carries) {
    const Translation::InStep inside(n_.translation, index);
    const Operands results =
        n_.translation.runSubgraph(body_, joined<Operands>({index, Array::ofBool(true)}, carries));
    Iteration step = partResults(n_, results, 1, carries.size());
    const Array proceeds =
        toScalar(n_, requireTensors(n_.b, {results.front()}, "conditions").front(), DType::Bool);
    if (n_.has(1) && knownTruth(n_.b, proceeds) != true) step.proceed = proceeds;
    return step;
  }

  Diagnostic uncounted() const {
    return n_.b.error(
        "how many steps this Loop takes depends on data, and so would the shapes of its results");
  }

  Operands rolled() {
    const Array runs = count_ ? starts_ : n_(starts_) & (n_(limit_) > 0);
    const bool stacks = body_.outputs.size() > 1 + carries_.size();
    if (stacks && (!count_ || knownTruth(n_.b, runs) != true)) throw uncounted();
    return branchOn(n_.b, runs, [&](bool truth) -> Operands {
      if (!truth) return carries_;
      const Scanned all =
          scan(n_.b, count_.value_or(kMaxUncountedSteps), Iteration::rolledCarries(n_.b, carries_), {},
               [&](const Array& index, const Arrays& current, const Arrays&) {
                 Scanned step = runStep(index, Results(current)).rolled(n_.b);
                 if (stacks && step.proceed) throw uncounted();
                 if (!count_) {
                   const Tensor taken = n_(index) + 1,
                                proceeds = (taken < limit_) & step.proceed.value_or(Array::ofBool(true));
                   n_.b.check((taken < kMaxUncountedSteps) | equal(proceeds, Array::ofBool(false)),
                              "this Loop has not ended after {} steps", {taken});
                   step.proceed = proceeds;
                 }
                 return step;
               });
      return Results(joined(all.carries, all.outputs));
    });
  }

  Operands unrolled(int64_t steps) {
    Operands results = carries_;
    std::vector<Arrays> rows;
    for (int64_t index = 0; index < steps; ++index) {
      const Iteration step = runStep(Array::ofSize(index), results);
      if (step.proceed && index + 1 < steps) throw uncounted();
      results = step.carries;
      rows.resize(step.outputs.size());
      for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(step.outputs[i]);
    }
    for (const Arrays& parts : rows) results.emplace_back(stack(n_.b, parts, 0));
    return results;
  }

  Call& n_;
  const Graph& body_;
  Array limit_;
  Array starts_;
  Operands carries_;
  std::optional<Size> count_;
};

}  // namespace

Operators controlOperators() {
  return {{"If", ifOp},
          {"Loop", [](Call& n) -> Results { return LoopTranslator(n).translate(); }},
          {"Scan", scanOp}};
}

}  // namespace kiln::onnx
