#include "compiler/ir/signature.h"

namespace kiln::ir {
namespace {

std::vector<std::string_view> splitAtCommas(std::string_view text) {
  std::vector<std::string_view> items;
  for (size_t comma; (comma = text.find(',')) != text.npos; text.remove_prefix(comma + 1))
    items.push_back(text.substr(0, comma));
  items.push_back(text);
  return items;
}

Signature parseSignature(std::string_view text, std::string_view volume, int thirdsOfFlops) {
  std::string_view operands = text.substr(0, text.find("->"));
  Signature signature{
      .isVariadic = operands.ends_with('*'), .volume = splitAtCommas(volume), .thirdsOfFlops = thirdsOfFlops};
  for (const std::string_view axes : splitAtCommas(text.substr(operands.size() + 2)))
    signature.results.push_back({axes.substr(axes.starts_with('#') ? 1 : 0), axes.starts_with('#')});
  if (signature.isVariadic) operands.remove_suffix(1);
  signature.operands = splitAtCommas(operands);
  return signature;
}

}  // namespace

const Signature& Signature::of(Op op) {
  static const std::map<Op, Signature> kSignatures = {
#define KN_OP(...)
#define KN_MATRIX(op, kind, dtypes, signature, volume, flops, ...) \
  {Op::op, parseSignature(signature, volume, flops)},
#include "compiler/ir/ops.def"
  };
  return kSignatures.at(op);
}

std::optional<MatrixSizes> MatrixSizes::of(const Node& node) {
  const Signature& signature = Signature::of(node.op);
  const Type& first = node.operand(0)->type;
  if (first.rank() < 2 || (!signature.isVariadic && node.operands.size() != signature.operands.size()))
    return std::nullopt;

  MatrixSizes sizes{{first.shape.begin(), first.shape.end() - 2}};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Type& type = node.operand(i)->type;
    const std::string_view axes = signature.axesOf(i);
    if (type.rank() != first.rank()) return std::nullopt;
    for (size_t j = 0; j < axes.size(); ++j)
      sizes.letters.emplace(axes[j], type.shape[sizes.batch.size() + j]);
    if (type.shape != sizes.shapeOf(axes)) return std::nullopt;
  }
  for (const Signature::Result& result : signature.results)
    for (const char letter : result.axes)
      sizes.letters.emplace(letter, minimum(first.shape.end()[-2], first.shape.back()));
  return sizes;
}

Shape MatrixSizes::shapeOf(std::string_view axes) const {
  Shape shape = batch;
  for (const char letter : axes) shape.push_back(letters.at(letter));
  return shape;
}

Size volumeOf(const Node& node) {
  const MatrixSizes sizes = MatrixSizes::of(node).value();
  Size volume;
  for (const std::string_view axes : Signature::of(node.op).volume)
    volume += elementCount(sizes.shapeOf(axes));
  return volume;
}

}  // namespace kiln::ir
