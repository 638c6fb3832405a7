#include "compiler/onnx/halves.h"

#include <algorithm>

#include "compiler/numpy/promotion.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

/// The types of their results do not follow from that of a float input, or their graphs must see the types.
constexpr std::string_view kTakeHalvesAsStored[] = {"Bernoulli",
                                                    "BitCast",
                                                    "Cast",
                                                    "CastLike",
                                                    "EyeLike",
                                                    "If",
                                                    "Loop",
                                                    "OneHot",
                                                    "Optional",
                                                    "OptionalGetElement",
                                                    "RandomNormalLike",
                                                    "RandomUniformLike",
                                                    "Scan",
                                                    "SequenceConstruct",
                                                    "SequenceInsert",
                                                    "SequenceMap",
                                                    "SplitToSequence"};

/// These jump, so they must see the same value whichever way it has come.
constexpr std::string_view kNeedRoundedInputs[] = {
    "ArgMax", "ArgMin",      "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Hardmax", "IsInf",
    "Less",   "LessOrEqual", "Mod",  "Round", "Sign",  "TopK"};

}  // namespace

bool Halves::widen(std::string_view op, Operands& inputs) {
  std::vector<Array*> halves;
  for (Operand& input : inputs)
    if (auto* array = std::get_if<Array>(&input); array && isHalf(array->dtype())) halves.push_back(array);
  if (halves.empty() || std::ranges::count(kTakeHalvesAsStored, op) > 0) return false;
  const auto isUnrounded = [&](const Array* x) { return unrounded_.contains(x->value()); };
  // A table or a cache stays narrow while its elements are only moved.
  if (onlyMovesElements(op) && !std::ranges::all_of(halves, isUnrounded)) return false;
  const bool rounds = std::ranges::count(kNeedRoundedInputs, op) > 0;
  for (Array* x : halves)
    *x = isUnrounded(x) && !rounds ? unrounded_.at(x->value()) : cast(b_, *x, {DType::F32});
  return true;
}

Array Halves::narrow(const Array& result, DType declared) {
  if (result.dtype() != DType::F32 || !isHalf(declared)) return result;
  Array rounded = cast(b_, result, {declared});
  unrounded_.emplace(rounded.value(), result);
  return rounded;
}

}  // namespace kiln::onnx
