#include "compiler/numpy/einsum.h"

#include <algorithm>

#include "compiler/numpy/indexing.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"

namespace kiln::numpy {
namespace {

/// One character for each axis. The axes that `...` stands for get digits, counted from the last.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Each of `labels` once, if whether it is among `others` is as `wanted`.
Labels select(const Labels& labels, const Labels& others, bool wanted) {
  Labels selected;
  for (const char label : labels)
    if (has(others, label) == wanted && !has(selected, label)) selected += label;
  return selected;
}

Labels among(const Labels& labels, const Labels& others) { return select(labels, others, true); }
Labels without(const Labels& labels, const Labels& others) { return select(labels, others, false); }

Axes axesOf(const Labels& wanted, const Labels& labels) {
  Axes axes;
  for (const char label : wanted) axes.push_back(labels.find(label));
  return axes;
}

struct Term {
  ir::Value* value;
  Labels labels;
};

class Einsum {
 public:
  Einsum(Builder& b, std::string formula) : b_(b), formula_(std::move(formula)) { std::erase(formula_, ' '); }

  Array run(const Arrays& operands) {
    const Labels output = parse(operands);
    const Kind kind = commonKind(b_, operands), working = kind == kBool ? kIndex : kind;
    std::vector<Term> terms;
    terms.reserve(operands.size());
    for (size_t i = 0; i < operands.size(); ++i)
      terms.push_back(prepare(convert(b_, operands[i], working), inputs_[i]));

    Term result = terms.front();
    terms.erase(terms.begin());
    while (!terms.empty()) {
      // An operand that shares no letter would make an outer product, so it waits.
      auto next = std::find_if(terms.begin(), terms.end(),
                               [&](const Term& term) { return !among(term.labels, result.labels).empty(); });
      if (next == terms.end()) next = terms.begin();
      const Term other = *next;
      terms.erase(next);
      Labels needed = output;
      for (const Term& term : terms) needed += term.labels;
      result =
          contract(keepOnly(result, needed + other.labels), keepOnly(other, needed + result.labels), needed);
    }
    return cast(b_, Array(arranged(keepOnly(result, output), output), working.weak), kind);
  }

 private:
  /// Fills `inputs_` and `sizes_`, and gives the output's labels.
  Labels parse(const Arrays& operands) {
    const size_t arrow = formula_.find("->");
    if (arrow == std::string::npos)
      throw b_.error("an `einsum` formula names its output, as in \"ij,jk->ik\"");
    const size_t named = 1 + std::count(formula_.begin(), formula_.begin() + arrow, ',');
    if (named != operands.size())
      throw b_.error("\"{}\" names {} operands, but {} are given", formula_, named, operands.size());

    size_t begin = 0;
    for (const Array& operand : operands) {
      const size_t end = std::min(formula_.find(',', begin), arrow);
      const std::string written = formula_.substr(begin, end - begin);
      inputs_.push_back(expand(written, operand.rank() - (static_cast<int>(written.size()) - 3)));
      if (inputs_.back().size() != operand.rank())
        throw b_.error("`{}` names {} axes, but its operand {} has {}", written, inputs_.back().size(),
                       operand.str(), operand.rank());
      for (int axis = 0; axis < operand.rank(); ++axis) addSize(inputs_.back()[axis], operand.shape()[axis]);
      begin = end + 1;
    }

    const auto unnamed = std::distance(sizes_.begin(), sizes_.upper_bound('9'));
    Labels output = expand(formula_.substr(arrow + 2), unnamed);
    if (unnamed > 0 && !has(output, '0')) throw b_.error("the output of \"{}\" needs a `...` too", formula_);
    for (const char label : output)
      if (!sizes_.contains(label) || std::count(output.begin(), output.end(), label) > 1)
        throw b_.error("`{}` must be in an operand of \"{}\", and only once in its output", label, formula_);
    return output;
  }

  Labels expand(std::string written, int unnamed) const {
    const size_t dots = written.find("...");
    if (dots != std::string::npos) written.erase(dots, 3);
    if (!std::all_of(written.begin(), written.end(),
                     [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }))
      throw b_.error("\"{}\" is not an `einsum` formula: axes are named by letters", formula_);
    for (int i = 0; dots != std::string::npos && i < unnamed; ++i) written.insert(dots, 1, '0' + i);
    return written;
  }

  void addSize(char label, const Size& size) {
    Size& known = sizes_.try_emplace(label, size).first->second;
    const std::optional<Size> common = broadcastSize(b_, known, size);
    if (!common)
      throw b_.error("`{}` has two sizes in \"{}\": {}", label <= '9' ? "..." : std::string(1, label),
                     formula_, describeMismatch(known, size));
    known = *common;
  }

  Shape shapeOf(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  /// Stretches axes of size 1, and takes the diagonal where a letter is repeated.
  Term prepare(const Array& operand, const Labels& labels) {
    const Array full = broadcastTo(b_, operand, shapeOf(labels));
    const Labels distinct = among(labels, labels);
    if (distinct == labels) return {b_.emit(full), labels};
    Indices indices;
    for (const int axis : axesOf(labels, distinct))
      indices.emplace_back(positions(b_, shapeOf(distinct), axis));
    return {read(b_, full, indices).value(), distinct};
  }

  Term keepOnly(const Term& term, const Labels& needed) {
    const Axes summed = axesOf(without(term.labels, needed), term.labels);
    return summed.empty() ? term : Term{b_.sum(term.value, summed), among(term.labels, needed)};
  }

  ir::Value* arranged(const Term& term, const Labels& order) {
    return b_.transpose(term.value, axesOf(order, term.labels));
  }

  Term contract(const Term& x, const Term& y, const Labels& needed) {
    const Labels shared = among(x.labels, y.labels), batch = among(shared, needed),
                 inner = without(shared, needed);
    const Labels rows = without(x.labels, shared), columns = without(y.labels, shared),
                 labels = batch + rows + columns;
    const auto stretched = [&](const Term& term, const Labels& own) {
      return b_.broadcast(arranged(term, own), shapeOf(labels), axesOf(own, labels));
    };
    if (inner.empty())
      return {b_.add(Op::Mul, {stretched(x, batch + rows), stretched(y, batch + columns)}), labels};

    const auto merged = [&](const Term& term, const Labels& down, const Labels& across) {
      Shape shape = shapeOf(batch);
      shape.insert(shape.end(), {elementCount(shapeOf(down)), elementCount(shapeOf(across))});
      return b_.reshape(arranged(term, batch + down + across), shape);
    };
    // Axes that are merged in their own order need no copy, and a product reads a transpose as it lies.
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      const bool isTransposed = term.labels == batch + across + down;
      return isTransposed ? b_.matrixTranspose(merged(term, across, down)) : merged(term, down, across);
    };
    ir::Value* product = b_.add(Op::Matmul, {matrices(x, rows, inner), matrices(y, inner, columns)});
    return {b_.reshape(b_.cast(product, x.value->dtype()), shapeOf(labels)), labels};
  }

  Builder& b_;
  std::string formula_;
  std::vector<Labels> inputs_;
  std::map<char, Size> sizes_;
};

}  // namespace

Array einsum(Builder& b, std::string_view formula, const Arrays& operands) {
  return Einsum(b, std::string(formula)).run(operands);
}

}  // namespace kiln::numpy
