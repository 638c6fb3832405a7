#include <strings.h>

#include <algorithm>

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/names.h"
#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

using numpy::Scanned;

// The inputs that the three operators share.
constexpr int kInputWeights = 1, kStateWeights = 2, kBiases = 3, kLengths = 4, kInitialStates = 5,
              kPeepholes = 7;

using Gate = std::function<Tensor(const Tensor&)>;

/// One direction of a layer.
struct Cell {
  Call& n;
  int direction;
  Size width;
  Tensor weights;  // [width, gates * width]
  Tensor bias;
  std::span<const Gate> activations;

  /// Some gates' columns.
  Tensor columns(const Tensor& x, int first, int count = 1) const {
    return x.part(-1, width * first, width * count);
  }
};

struct CellKind {
  int gates;
  int states;
  std::vector<std::string> activations;
  /// `input` has been through the input's weights and bias.
  Arrays (*step)(const Cell& cell, const Tensor& input, const Arrays& states);
};

Arrays plainStep(const Cell& cell, const Tensor& input, const Arrays& states) {
  return {cell.activations[0](input + matmul(cell.n(states[0]), cell.weights) + cell.bias)};
}

Arrays gruStep(const Cell& cell, const Tensor& input, const Arrays& states) {
  const Tensor h = cell.n(states[0]);
  const auto mix = [&](const Tensor& x, int first, int count) {
    return matmul(x, cell.columns(cell.weights, first, count)) + cell.columns(cell.bias, first, count);
  };
  const bool resetsLast = cell.n.flag("linear_before_reset");
  const Tensor mixed = mix(h, 0, resetsLast ? 3 : 2);
  const auto gate = [&](int place) {
    return cell.activations[0](cell.columns(input, place) + cell.columns(mixed, place));
  };
  const Tensor update = gate(0), reset = gate(1);
  const Tensor candidate = cell.activations[1](
      cell.columns(input, 2) + (resetsLast ? reset * cell.columns(mixed, 2) : mix(reset * h, 2, 1)));
  return {(1 - update) * candidate + update * h};
}

Arrays lstmStep(const Cell& cell, const Tensor& input, const Arrays& states) {
  Call& n = cell.n;
  const Tensor memory = n(states[1]), mixed = input + matmul(n(states[0]), cell.weights) + cell.bias;
  const auto gate = [&](int place, const Tensor& seen) {
    const Tensor sum = cell.columns(mixed, place);
    return cell.activations[0](
        n.has(kPeepholes) ? sum + cell.columns(n.withRank(kPeepholes, 2).at(cell.direction), place) * seen
                          : sum);
  };
  const Tensor admit = gate(0, memory), keep = n.flag("input_forget") ? 1 - admit : gate(2, memory);
  const Tensor next = keep * memory + admit * cell.activations[1](cell.columns(mixed, 3));
  return {gate(1, next) * cell.activations[2](next), next};
}

/// Each activation that has parameters takes the next of the node's alphas and betas.
std::vector<Gate> gatesOf(Call& n, const CellKind& kind, int directions) {
  std::vector<std::string> names = n.texts("activations");
  const size_t each = kind.activations.size();
  if (names.empty())
    for (size_t i = 0; i < each * directions; ++i) names.push_back(kind.activations[i % each]);
  if (names.size() < each * directions)
    throw n.b.error("this needs {} activations, not {}", each * directions, names.size());
  const Numbers given[] = {n.numbers("activation_alpha"), n.numbers("activation_beta")};
  size_t used[] = {0, 0};
  std::vector<Gate> gates;
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(activations(), [&](const Activation& known) {
      return strcasecmp(known.name.data(), name.c_str()) == 0;
    });
    if (found == activations().end()) throw n.b.error("Kiln has no activation {}", printable(name));
    Activation::Values values{};
    for (size_t i = 0; i < found->parameters.size(); ++i)
      values[i] = used[i] < given[i].size() ? given[i][used[i]++] : found->parameters[i].otherwise;
    // An LSTM's third activation is of its memory, which is no gate.
    const bool clips = n.has("clip") && gates.size() % each < 2;
    gates.emplace_back([apply = found->apply, values, clips, limit = n.number("clip", 0)](const Tensor& x) {
      return apply(clips ? clamp(x, -limit, limit) : x, values);
    });
  }
  return gates;
}

/// Past a sequence's length, its states stay and its output is zero.
Scanned runCell(const Cell& cell, const CellKind& kind, const Tensor& inputs, const Arrays& initial,
                bool reverse) {
  Call& n = cell.n;
  const auto step = [&](const Array& index, const Arrays& states, const Arrays& elements) {
    Arrays next = kind.step(cell, n(elements[0]), states);
    if (!n.has(kLengths)) return Scanned{next, {next[0]}};
    const Tensor isLive = n(index) < n[kLengths].reshaped({inputs.extent(1), 1});
    const Tensor output = where(isLive, next[0], 0);
    for (size_t i = 0; i < next.size(); ++i) next[i] = where(isLive, next[i], states[i]);
    return Scanned{next, {output}};
  };
  return scan(n.b, inputs.extent(0), initial, {inputs}, step, reverse);
}

Results recurrentLayer(Call& n, const CellKind& kind) {
  const bool isBatchFirst = n.flag("layout");
  const auto timeFirst = [&](const Tensor& x) { return isBatchFirst ? x.transposed({1, 0, 2}) : x; };
  const std::string way = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const Tensor x = timeFirst(n.withRank(0, 3));
  const Size width = n.has("hidden_size") ? n.integer("hidden_size") : n.withRank(kStateWeights, 3).extent(2);
  const Size columns = width * kind.gates;
  const Size& batch = x.extent(1);
  const auto orZeros = [&](int place, const Shape& shape) {
    return n.has(place) ? (place >= kInitialStates ? timeFirst(n[place]) : n[place]).fitted(shape)
                        : n(zeros(n.b, shape, x.kind()));
  };
  const Tensor inputWeights = n[kInputWeights].fitted({directions, columns, x.extent(2)});
  const Tensor stateWeights = n[kStateWeights].fitted({directions, columns, width});
  const Tensor biases = orZeros(kBiases, {directions, 2 * columns});
  const std::vector<Gate> gates = gatesOf(n, kind, directions);

  std::vector<Arrays> parts(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    const Cell cell{n,
                    direction,
                    width,
                    stateWeights.at(direction).transposed({1, 0}),
                    biases.at(direction).part(0, columns, columns),
                    std::span(gates).subspan(direction * kind.activations.size())};
    const Tensor inputs =
        matmul(x, inputWeights.at(direction).transposed({1, 0})) + biases.at(direction).part(0, 0, columns);
    Arrays initial;
    for (int i = 0; i < kind.states; ++i)
      initial.push_back(orZeros(kInitialStates + i, {directions, batch, width}).at(direction));
    const Scanned all = runCell(cell, kind, inputs, initial, way == "reverse" || direction == 1);
    parts[0].push_back(all.outputs[0]);
    for (int i = 0; i < kind.states; ++i) parts[1 + i].push_back(all.carries[i]);
  }
  const Tensor outputs = n(stack(n.b, parts[0], 1));
  Results results = isBatchFirst ? outputs.withAxisMoved(2, 0) : outputs;
  for (int i = 0; i < kind.states; ++i) results.push_back(timeFirst(n(stack(n.b, parts[1 + i], 0))));
  return results;
}

}  // namespace

Operators recurrentOperators() {
  return {
      {"GRU", [](Call& n) { return recurrentLayer(n, {3, 1, {"Sigmoid", "Tanh"}, gruStep}); }},
      {"LSTM", [](Call& n) { return recurrentLayer(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}); }},
      {"RNN", [](Call& n) { return recurrentLayer(n, {1, 1, {"Tanh"}, plainStep}); }},
  };
}

}  // namespace kiln::onnx
