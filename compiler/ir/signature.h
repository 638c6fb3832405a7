#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// The trailing axes of a matrix operation, written as for NumPy's generalized ufuncs: `nn,nR->nR`.
///
/// - Axes with one letter have one size. Along a capital the work falls into independent pieces, which are
///   added up if the results lack that letter.
/// - A letter that only results have stands for the smaller size of the first operand.
/// - `#` starts an i64 result, and `*` ends an operand that may repeat.
struct Signature {
  struct Result {
    std::string_view axes;
    bool isIndex;
  };
  std::vector<std::string_view> operands;
  std::vector<Result> results;
  bool isVariadic = false;
  std::vector<std::string_view> volume;
  int thirdsOfFlops;

  /// For an operation whose axis rule is `Matrices`.
  static const Signature& of(Op op);

  std::string_view axesOf(size_t operand) const { return operands[std::min(operand, operands.size() - 1)]; }
};

/// The sizes that a node's operands give to its signature.
struct MatrixSizes {
  Shape batch;
  std::map<char, Size> letters;

  /// Nothing, if the operands do not fit the signature.
  static std::optional<MatrixSizes> of(const Node& node);

  Shape shapeOf(std::string_view axes) const;
};

/// The signature's volume, for the whole batch.
Size volumeOf(const Node& node);

}  // namespace kiln::ir
