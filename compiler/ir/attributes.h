#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/literal.h"
#include "compiler/ir/type.h"

namespace kiln::ir {

struct IotaAxis {
  Shape shape;
  int axis;
  bool operator==(const IotaAxis&) const = default;
};

/// The operand's axes become `axes` of the result, which increase and keep their sizes. Nothing stretches:
/// reshape axes of size 1 away first.
struct Broadcasting {
  Shape shape;
  Axes axes;
  bool operator==(const Broadcasting&) const = default;
};

/// The elements at start + i * step, for i in shape. It must fit, provably or by a `Require`.
struct Window {
  std::vector<Size> starts;
  std::vector<int64_t> steps;
  Shape shape;
  bool operator==(const Window&) const = default;

  static Window whole(const Shape& shape);
  /// All of `shape` but for one axis.
  static Window along(const Shape& shape, int axis, const Size& start, const Size& length);
};

/// Whether the window leaves an axis of `shape` as it is.
bool spans(const Window& window, const Shape& shape, int axis);

enum class Write : uint8_t { Set, Add };

struct WindowWrite {
  Window window;
  Write write;
  bool operator==(const WindowWrite&) const = default;
};

struct Along {
  int axis;
  bool operator==(const Along&) const = default;
};

/// On bools, Max is `any` and Min is `all`.
enum class Combiner : uint8_t { Sum, Product, Max, Min };

/// What reducing nothing gives.
Literal identityOf(Combiner combiner, DType dtype);

struct Reduction {
  Combiner combiner;
  Axes axes;  // Increasing.
  bool operator==(const Reduction&) const = default;
};

struct Accumulation {
  Combiner combiner;
  int axis;
  bool reverse = false;
  bool operator==(const Accumulation&) const = default;
};

/// Which elements of a row are taken, and in what order. The defaults are those of `top_k`.
struct Selection {
  Size count;  // It fits the row.
  bool ascends = false;
  bool isNanLast = false;     // Otherwise NaN is first.
  bool reversesTies = false;  // Of equal elements, the later one is first.
  bool operator==(const Selection&) const = default;
};

struct Transform {
  int axis;
  Size length;  // Of the signal. It is at least 1.
  bool operator==(const Transform&) const = default;

  /// Those that determine the spectrum of a real signal.
  Size bins() const { return floorDiv(length, 2) + 1; }
};

struct TwiddleTable {
  Type type;
  Size length;
  bool isReal;  // It serves `Rfft` and `RfftAdjoint`, and otherwise `Fft`.
  bool operator==(const TwiddleTable&) const = default;
};

enum class Triangle : uint8_t { Lower, Upper };

/// The operands of a product whose zeros are absolute: a term with such a zero is zero, even if its other
/// factor is infinite or NaN.
struct Guards {
  bool left = false;
  bool right = false;
  bool operator==(const Guards&) const = default;

  bool any() const { return left || right; }
  /// For the product of the transposes.
  Guards swapped() const { return {right, left}; }
};

/// Each list has one item for each space axis. The gradients of a convolution have its attribute.
struct Convolution {
  Shape input;
  Shape kernel;
  std::vector<int64_t> strides;
  std::vector<int64_t> padding;
  std::vector<int64_t> dilation;
  int64_t groups = 1;
  bool isGuarded = false;  // For `ConvFilterGradient`: the zeros of dy are absolute, as with `Guards`.
  bool operator==(const Convolution&) const = default;

  Shape output() const;
};

/// What `checkpoint(every=…)` or `checkpoint(slots=…)` asked for; 0 where nothing was.
struct CheckpointPin {
  int64_t every = 0;
  int64_t slots = 0;
  bool operator==(const CheckpointPin&) const = default;
};

struct CallForm {
  bool recompute = false;
  bool operator==(const CallForm&) const = default;
};

struct LoopForm {
  Size capacity;
  int carryCount = 0;
  bool reverse = false;
  CheckpointPin pin;
  bool zeroesRest = true;  // Otherwise the rows that no step wrote may hold anything.
  bool operator==(const LoopForm&) const = default;
};

struct TileForm {
  /// What runs each piece of a parallel tile on a GPU, if the pass that made it has seen to it that it fits.
  enum class Runner : uint8_t { Any, Block, Thread };

  Size extent;
  Size size;           // At least 1, and free of the symbols of enclosing tiles.
  std::string start;   // The symbol for this tile's first position.
  std::string length;  // The symbol for this tile's length, from 1 to `size`.
  int carryCount = 0;
  bool reverse = false;
  bool parallel = false;   // Tiles may run at once, so there are no carries.
  bool zeroesRest = true;  // As for a loop.
  /// For each output, the axis along which the tiles' parts are joined to `extent`; or nothing, to stack them
  /// on a new leading axis with a row for each tile.
  std::vector<std::optional<int>> outputAxes;
  Runner runner = Runner::Any;
  bool operator==(const TileForm&) const = default;
};

/// Pieces of text, with one i64 detail shown between each two. There are at most three details.
struct Message {
  std::vector<std::string> pieces;
  bool operator==(const Message&) const = default;
};

struct Requirement {
  Size nonNegative;
  Message message;
  std::vector<Size> details;
  bool operator==(const Requirement&) const = default;
};

struct TapeId {
  int index;
  bool operator==(const TapeId&) const = default;
};

using Attribute =
    std::variant<std::monostate, Literal, Size, DType, Axes, Shape, IotaAxis, Broadcasting, Window,
                 WindowWrite, Write, Along, Reduction, Accumulation, Selection, Transform, TwiddleTable,
                 Triangle, Guards, Convolution, CallForm, LoopForm, TileForm, Message, Requirement, TapeId>;

/// Those of a `Matmul` with this attribute.
Guards guardsIn(const Attribute& attribute);

/// The shape of the result or of the window, in an attribute that states it; or null.
Shape* statedShape(Attribute& attribute);

/// Visits every size in an attribute, and may change it.
void forEachSize(Attribute& attribute, const std::function<void(Size&)>& visit);

}  // namespace kiln::ir
