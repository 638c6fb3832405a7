#pragma once

#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {

/// result[batch…, rows, columns] = left[batch…, rows, depth] right[batch…, depth, columns]
struct Product {
  View left;
  View right;
  View result;
  ir::Shape shape;  // Of the result.
  ir::Size depth;
  const ir::Node* node;

  const ir::Size& rows() const { return shape.end()[-2]; }
  const ir::Size& columns() const { return shape.back(); }
};

}  // namespace kiln::schedule
