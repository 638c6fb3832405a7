#pragma once

#include "compiler/ir/builder.h"

/// The smooth pieces of one switch. See exposing.h.
namespace kiln::frontend {

struct Pieces {
  ir::Value* level;
  ir::Value* side;
  ir::Value* result;  // What the operation gives on the sides that are held, and elsewhere on its own.
};

const ir::Shape& shapeOfSides(const ir::Node& node);

/// `held` has the shape of the sides and the dtype of the last operand, with NaN for each that is free.
using DescribePieces = Pieces (*)(ir::Builder& b, const ir::Node& node, ir::Value* held);

/// A side that is held names one piece.
Pieces chosenPieces(ir::Builder& b, const ir::Node& node, ir::Value* held);

/// The side of a kink is the weight of a piece, so one that is held between 0 and 1 mixes two. Its level
/// changes sign where the side changes.
Pieces mixedPieces(ir::Builder& b, const ir::Node& node, ir::Value* held);

/// The level of a length is that length, and holding it multiplies it. Its side says whether it is an `abs`.
Pieces scaledPieces(ir::Builder& b, const ir::Node& node, ir::Value* held);

/// As an f64 vector.
ir::Value* flattened(ir::Builder& b, ir::Value* x);

/// Infinities that depend on `x`.
ir::Value* noLevel(ir::Builder& b, ir::Value* x, const ir::Shape& shape);

}  // namespace kiln::frontend
