#pragma once

#include "codegen_templates/common/matrix.h"
#include "tests/templates/support.h"

namespace kn::test {

enum class Layout { Rows, Columns, Reversed, Spaced, Repeated };

template <class T>
struct Operand {
  Operand(i64 rows, i64 columns, Layout layout, Random& random)
      : memory(rows * columns * (layout == Layout::Spaced ? 2 : 1), random),
        matrix{memory.data(), columns, 1} {
    if (layout == Layout::Columns) matrix = {memory.data(), 1, rows};
    if (layout == Layout::Reversed) matrix = {memory.end() - 1, -columns, -1};
    if (layout == Layout::Spaced) matrix = {memory.data(), 2 * columns, 2};
    if (layout == Layout::Repeated) matrix = {memory.data(), 0, 1};
  }

  Fenced<T> memory;
  Matrix<const T> matrix;
};

struct Case {
  i64 m, n, k;
  Layout a = Layout::Rows;
  Layout b = Layout::Rows;
};

}  // namespace kn::test
