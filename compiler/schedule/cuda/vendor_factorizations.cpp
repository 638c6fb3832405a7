#include "compiler/schedule/cuda/vendor_factorizations.h"

#include <fmt/core.h>

#include "codegen_templates/cuda/kernel_frame.h"
#include "codegen_templates/cuda/vendor_table.h"
#include "compiler/ir/signature.h"

namespace kiln::schedule {
namespace {

using ir::Size;

/// NVIDIA does not say how large cuSOLVER's work areas are, so they are planned as those of LAPACK's blocked
/// routines, with panels this wide, and a copy of the matrix where it may transpose one.
constexpr int64_t kSolverPanel = 256;

/// A matrix whose strides may be chosen by the call.
struct Strided {
  Pointer start;
  Size rowStride;
  Size columnStride;

  Expr spell(bool writes = false) const {
    return aggregate(fmt::format("Matrix<{}{}>", writes ? "" : "const ", typeName(start.buffer->dtype)),
                     {Pointer{start.buffer, start.offset, writes}, rowStride, columnStride});
  }
};

/// `then` where `condition` is 1, and `otherwise` where it is 0. Both lie in one buffer.
Strided eitherOf(const Size& condition, const Strided& then, const Strided& otherwise) {
  const auto pick = [&](const Size& a, const Size& b) { return condition * a + (1 - condition) * b; };
  return {{then.start.buffer, pick(then.start.offset, otherwise.start.offset)},
          pick(then.rowStride, otherwise.rowStride),
          pick(then.columnStride, otherwise.columnStride)};
}

/// Emits the steps for one matrix a[m, n] of a batch.
class OneMatrix : public VendorSteps {
 public:
  OneMatrix(const VendorSteps& steps, const View& batch, const Size& index)
      : VendorSteps(steps),
        m(node().operand(0)->shape().end()[-2]),
        n(node().operand(0)->shape().back()),
        a{batch.buffer, batch.address.offset + index * m * n},
        info(emitter().allocateDense({ir::DType::I32, {1}}, "info")),
        index_(index) {}

  Pointer result(int which) const {
    const ir::Value* value = node().results[which];
    const ir::Shape own(value->shape().begin() + node().operand(0)->rank() - 2, value->shape().end());
    const View view = *emitter().viewOf(value);
    return {view.buffer, view.address.offset + index_ * ir::elementCount(own), true};
  }

  /// Calls a routine on `columns[rows, count]`. A profile counts all the operation's flops for the first.
  void solve(const std::string& routine, const Size& rows, const Size& count, const Pointer& columns,
             const Size& workElements, std::vector<Expr> fields = {}) {
    fields.insert(fields.begin(),
                  aggregate("SolverMatrix", {ir::bytesOf(dtype()), rows, count, columns, info.pointer(true),
                                             workArea(workElements, "cusolver")}));
    const int thirds = std::exchange(hasSolved_, true) ? 0 : ir::Signature::of(node().op).thirdsOfFlops;
    request(routine, std::move(fields), ir::floorDiv(m * n * ir::minimum(m, n) * thirds, 3),
            rows * count * (2 * ir::bytesOf(dtype())));
  }

  /// Copies `from[rows, count]`, which is `a` or its transpose, by columns and scaled to 1.
  Pointer loadScaled(const Strided& from, const Size& rows, const Size& count, bool isLower) {
    const Size parts = ir::minimum(ir::ceilDiv(m * n, kn::kBlockThreads), kn::kBlockThreads);
    const View found = allocate({parts}, "magnitudes");
    const std::string type = typeName(dtype());
    launch("measure",
           {m, n, flag(isLower), a, aggregate("Magnitudes<" + type + ">", {found.pointer(true), parts})},
           parts * kn::kBlockThreads);
    magnitudes = aggregate("Magnitudes<const " + type + ">", {found.pointer(), parts});
    const Pointer columns = allocate({count, rows}, "columns").pointer(true);
    launch("loadScaled", {rows, count, flag(isLower), from.spell(), magnitudes, columns}, m * n);
    return columns;
  }

  View findSigns(const Strided& vectors, const Size& length, const Size& count) const {
    View signs = allocate({count}, "signs");
    launch("findSigns", {length, count, vectors.spell(true), signs.pointer(true)}, count * kn::kBlockThreads);
    return signs;
  }

  void storeVectors(const Strided& from, const Size& length, const Size& count, const View& signs,
                    const Strided& to) const {
    launch("storeVectors",
           {length, count, magnitudes, info.pointer(), from.spell(), signs.pointer(), to.spell(true)},
           length * count);
  }

  void unscaleValues(const Pointer& values) const {
    launch("unscaleValues", {ir::minimum(m, n), magnitudes, info.pointer(), values}, ir::minimum(m, n));
  }

  const Size m, n;
  const Pointer a;
  const View info;
  Expr magnitudes = 0;  // Once it is loaded.

 private:
  Size index_;
  bool hasSolved_ = false;
};

void forEachMatrix(const VendorSteps& steps, const std::function<void(OneMatrix matrix)>& emit) {
  ir::Value* operand = steps.node().operand(0);
  const View batch = steps.emitter().inDenseMemory(operand);
  const auto emitOne = [&](const Size& index) { emit({steps, batch, index}); };
  const Size count = leadingCount(operand, 2);
  count == 1 ? emitOne(0) : steps.emitter().repeat(count, false, emitOne);
}

}  // namespace

void lowerByPotrf(const VendorSteps& steps) {
  forEachMatrix(steps, [](OneMatrix x) {
    const Size& n = x.n;
    x.launch("loadSquare", {n, flag(true), x.a, x.result(0)}, n * n);
    x.solve("Potrf", n, n, x.result(0), n * ir::minimum(n, kSolverPanel));
    x.launch("finishCholesky", {n, x.info.pointer(), x.result(0)}, n * n);
  });
}

void lowerByGetrf(const VendorSteps& steps) {
  forEachMatrix(steps, [](OneMatrix x) {
    const Size& n = x.n;
    const View pivots = x.emitter().allocateDense({ir::DType::I32, {n}}, "pivots");
    x.launch("loadSquare", {n, flag(false), x.a, x.result(0)}, n * n);
    x.solve("Getrf", n, n, x.result(0), n * n, {pivots.pointer(true)});
    x.launch("finishLu", {n, pivots.pointer(), x.result(0), x.result(1), x.result(2)}, n * n);
  });
}

void lowerByGeqrf(const VendorSteps& steps) {
  forEachMatrix(steps, [](OneMatrix x) {
    const Size &m = x.m, &n = x.n, k = ir::minimum(m, n);
    const Size work = (m + n) * ir::minimum(k, kSolverPanel);
    const Pointer columns = x.loadScaled({x.a, n, 1}, m, n, false);
    const View tau = x.allocate({k}, "tau"), signs = x.allocate({k}, "signs");
    x.solve("Geqrf", m, n, columns, work, {tau.pointer(true)});
    x.launch("storeR", {m, n, x.magnitudes, columns, signs.pointer(true), x.result(1)}, k * n);
    x.solve("Orgqr", m, k, columns, work, {tau.pointer()});
    x.storeVectors({columns, 1, m}, m, k, signs, {x.result(0), k, 1});
  });
}

void lowerBySyevd(const VendorSteps& steps) {
  forEachMatrix(steps, [](OneMatrix x) {
    const Size& n = x.n;
    const Strided vectors = {x.loadScaled({x.a, n, 1}, n, n, true), 1, n};
    x.solve("Syevd", n, n, vectors.start, n * (3 * n + ir::minimum(n, kSolverPanel)), {x.result(0)});
    x.unscaleValues(x.result(0));
    x.storeVectors(vectors, n, n, x.findSigns(vectors, n, n), {x.result(1), n, 1});
  });
}

/// cuSOLVER takes no wide matrix, so of that it gets the transpose, whose vectors change sides.
void lowerByGesvd(const VendorSteps& steps) {
  forEachMatrix(steps, [](OneMatrix x) {
    const Size &m = x.m, &n = x.n, k = ir::minimum(m, n), length = ir::maximum(m, n);
    const Size isTall = ir::minimum(ir::maximum(m - n + 1, 0), 1);
    const Pointer columns = x.loadScaled(eitherOf(isTall, {x.a, n, 1}, {x.a, 1, n}), length, k, false);
    const Size second = ir::ceilDiv(m * n, kn::kWorkAreaAlignment) * kn::kWorkAreaAlignment;
    const Buffer* vectors = x.allocate({second + k * k}, "vectors").buffer;
    const Strided left = {{vectors, 0, true}, 1, length}, right = {{vectors, second, true}, k, 1};
    x.solve("Gesvd", length, k, columns, m * n + k * (3 * k + kSolverPanel),
            {left.start, x.result(1), right.start});
    x.unscaleValues(x.result(1));
    const Strided ofV = eitherOf(isTall, right, left);
    const View signs = x.findSigns(ofV, n, k);
    x.storeVectors(eitherOf(isTall, left, right), m, k, signs, {x.result(0), k, 1});
    x.storeVectors(ofV, n, k, signs, {x.result(2), 1, n});
  });
}

}  // namespace kiln::schedule
