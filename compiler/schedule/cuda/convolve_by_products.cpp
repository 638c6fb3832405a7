#include "compiler/schedule/cuda/convolve_by_products.h"

#include "compiler/analysis/costs.h"
#include "compiler/analysis/tile_sizes.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/passes/rules.h"
#include "compiler/schedule/cuda/chunk_bytes.h"

namespace kiln::schedule {
namespace {

using namespace analysis;
using namespace ir;

constexpr int kRowAxis = 2;  // The first space axis of [batch, channel, space…].

/// Some images of a tensor, and some positions along their first space axis.
struct Chunk {
  Builder& builder;
  Window window;

  const Size& images() const { return window.shape[0]; }
  const Size& firstRow() const { return window.starts[kRowAxis]; }
  Shape space() const { return {window.shape.begin() + kRowAxis, window.shape.end()}; }

  /// start + step * (the position along one axis of `shape`).
  ir::Expr positions(const Shape& shape, int axis, const Size& start = 0, int64_t step = 1) const {
    const ir::Expr counted(builder, builder.iota(shape, axis));
    const ir::Expr scaled = step == 1 ? counted : counted * constant(shape, step);
    return start == 0 ? scaled : scaled + constant(shape, start);
  }

  ir::Expr constant(const Shape& shape, const Size& size) const {
    return {builder, builder.broadcast(builder.sizeValue(size), shape)};
  }
};

Shape concatenated(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

class ConvolutionRewriter {
 public:
  ConvolutionRewriter(Builder& builder, const Node& node, const TileBounds& bounds)
      : builder_(builder),
        bounds_(bounds),
        form_(node.get<Convolution>()),
        first_(node.operand(0)),
        second_(node.operand(1)),
        result_(node.result()->type),
        filter_(node.op == Op::ConvFilterGradient ? result_.shape : second_->shape()),
        channels_(filter_[1] * form_.groups),
        depth_(filter_[1] * elementCount(form_.kernel)),
        outputsPerGroup_(floorDiv(filter_[0], form_.groups)) {}

  Value* forward() {
    Value* filter = grouped(builder_, second_);
    return inChunks(result_.shape, nullptr, [&](const Chunk& chunk, Value*) {
      Builder& body = chunk.builder;
      Value* product = body.add(Op::Matmul, {filter, patches(chunk)});
      return body.moveAxis(ungrouped(body, product, concatenated({{chunk.images()}, chunk.space()})), 0, 1);
    });
  }

  Value* filterGradient() {
    Value* zeros = builder_.zeros({result_.dtype, {form_.groups, outputsPerGroup_, depth_}});
    Value* total = inChunks(second_->shape(), zeros, [&](const Chunk& chunk, Value* sum) {
      Builder& body = chunk.builder;
      Value* slopes = grouped(body, body.moveAxis(body.slice(second_, chunk.window), 1, 0));
      Value* product = body.matmul(slopes, body.matrixTranspose(patches(chunk)), {.left = form_.isGuarded});
      return body.add(Op::Add, {sum, product});
    });
    return ungrouped(builder_, total, {filter_.begin() + 1, filter_.end()});
  }

  /// A chunk of the input's rows takes the rows of the output whose windows may reach it.
  Value* inputGradient() {
    Value* filter = builder_.matrixTranspose(grouped(builder_, second_));
    return inChunks(result_.shape, nullptr, [&](const Chunk& chunk, Value*) {
      Builder& body = chunk.builder;
      const Size reach = (form_.kernel[0] - 1) * form_.dilation[0];
      const Size firstRow = ceilDiv(chunk.firstRow() + form_.padding[0] - reach, form_.strides[0]);
      const Shape picked = {filter_[0], chunk.images(),
                            floorDiv(chunk.space()[0] - 1 + reach, form_.strides[0]) + 1};
      Value* slopes =
          body.add(Op::Gather,
                   {first_, chunk.positions(picked, 1, chunk.window.starts[0]).value(),
                    chunk.positions(picked, 0).value(), chunk.positions(picked, kRowAxis, firstRow).value()});
      const Shape windows(slopes->shape().begin() + 1, slopes->shape().end());
      Value* product = body.add(Op::Matmul, {filter, grouped(body, slopes)});
      return sumOfTaps(chunk, body.reshape(product, concatenated({{channels_}, form_.kernel, windows})),
                       firstRow);
    });
  }

 private:
  int spaceRank() const { return form_.kernel.size(); }

  /// [output channel, rest…] as [group, output channel in it, rest]. The slice takes everything: a `Require`
  /// has made sure that the groups are equal.
  Value* grouped(Builder& body, Value* y) const {
    const Size rest = elementCount({y->shape().begin() + 1, y->shape().end()});
    return body.reshape(body.slice(y, 0, 0, outputsPerGroup_ * form_.groups),
                        {form_.groups, outputsPerGroup_, rest});
  }

  Value* ungrouped(Builder& body, Value* y, const Shape& rest) const {
    return body.slice(body.reshape(y, withLeading(outputsPerGroup_ * form_.groups, rest)), 0, 0, filter_[0]);
  }

  /// What the windows of a chunk of the output see, as [group, channel and tap, image and window].
  Value* patches(const Chunk& chunk) const {
    const Shape shape = concatenated({{channels_}, form_.kernel, {chunk.images()}, chunk.space()});
    const int imageAxis = 1 + spaceRank();
    Values operands = {first_, chunk.positions(shape, imageAxis, chunk.window.starts[0]).value(),
                       chunk.positions(shape, 0).value()};
    for (int axis = 0; axis < spaceRank(); ++axis) {
      const Size start = chunk.window.starts[kRowAxis + axis] * form_.strides[axis] - form_.padding[axis];
      operands.push_back((chunk.positions(shape, imageAxis + 1 + axis, start, form_.strides[axis]) +
                          chunk.positions(shape, 1 + axis, 0, form_.dilation[axis]))
                             .value());
    }
    return chunk.builder.reshape(chunk.builder.add(Op::Gather, operands),
                                 {form_.groups, depth_, chunk.images() * elementCount(chunk.space())});
  }

  /// Each input position collects from [channel, tap…, image, window…], whose first window is in `firstRow`.
  Value* sumOfTaps(const Chunk& chunk, Value* shares, const Size& firstRow) const {
    const Shape shape = concatenated({chunk.window.shape, form_.kernel});
    const Axes taps = axisRange(kRowAxis + spaceRank(), shape.size());
    Values operands = {shares, chunk.positions(shape, 1).value()};
    for (const int tap : taps) operands.push_back(chunk.positions(shape, tap).value());
    operands.push_back(chunk.positions(shape, 0).value());
    for (int axis = 0; axis < spaceRank(); ++axis) {
      const int64_t stride = form_.strides[axis];
      const Size start = form_.padding[axis] + (axis == 0 ? chunk.firstRow() - firstRow * stride : 0);
      const ir::Expr corner = chunk.positions(shape, kRowAxis + axis, start) -
                              chunk.positions(shape, taps[axis], 0, form_.dilation[axis]);
      const ir::Expr step = chunk.constant(shape, stride);
      operands.push_back(stride == 1 ? corner.value()
                                     : where(equal(apply(Op::Mod, {corner, step}), 0),
                                             apply(Op::FloorDiv, {corner, step}), -1)
                                           .value());
    }
    return chunk.builder.sum(chunk.builder.add(Op::Gather, operands), taps);
  }

  /// Cuts `shape` into chunks. Their results are joined; or with an `initial` value, each replaces the last.
  Value* inChunks(const Shape& shape, Value* initial,
                  const std::function<Value*(const Chunk&, Value*)>& compute) {
    const Shape output = form_.output();
    const Size rowBytes = (depth_ * form_.groups + filter_[0]) * ir::bytesOf(result_.dtype) *
                          elementCount({output.begin() + 1, output.end()});
    const Size rows = maximum(floorDiv(chunkBytes(), maximum(bounds_.atMost(rowBytes), 1)), 1);
    TileBuilder images(builder_, shape[0],
                       maximum(floorDiv(rows, maximum(bounds_.atMost(shape[kRowAxis]), 1)), 1));
    TileBuilder bands(images.body(), shape[kRowAxis], rows);

    Window window = Window::along(shape, 0, images.tile().start(), images.tile().length());
    window.starts[kRowAxis] = bands.tile().start();
    window.shape[kRowAxis] = bands.tile().length();
    Value* part =
        compute({bands.body(), window}, initial ? bands.addCarry(images.addCarry(initial)) : nullptr);
    const auto finish = [&](TileBuilder& tiles, Value* result, int axis) {
      initial ? setNext(tiles.tile().carries, {result}) : void(tiles.addOutput(result, axis));
      const Tile done = tiles.finish();
      return initial ? done.carries[0].final : done.outputs[0].whole;
    };
    return finish(images, finish(bands, part, kRowAxis), 0);
  }

  Builder& builder_;
  const TileBounds& bounds_;
  const Convolution& form_;
  Value* first_;
  Value* second_;
  Type result_;
  Shape filter_;
  Size channels_;  // Of the input.
  Size depth_;     // Of a product: the elements of one output channel's filter.
  Size outputsPerGroup_;
};

}  // namespace

void convolveByProducts(Function& function) {
  const TileBounds bounds(function);
  passes::applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    switch (node.op) {
      case Op::Conv: return ConvolutionRewriter(builder, node, bounds).forward();
      case Op::ConvInputGradient: return ConvolutionRewriter(builder, node, bounds).inputGradient();
      case Op::ConvFilterGradient: return ConvolutionRewriter(builder, node, bounds).filterGradient();
      default: return nullptr;
    }
  });
}

}  // namespace kiln::schedule
