#pragma once

#include "compiler/schedule/cuda/cuda_emitter.h"

// A block factors a matrix or transforms a line, which suits many small ones. Large ones go to cuSOLVER,
// cuBLAS and cuFFT, between kernels that adapt their layout and their results:
//
//   L = cholesky(a)      if (N * N > 128 * 128) { loadSquare(a, L); Potrf{L}; finishCholesky(L); }
//                        else                   { cholesky(a, L); }

namespace kiln::schedule {

/// Emits host code for a routine: calls of a library, or `ownKernel`, or both for the call to choose between.
void lowerByVendorOr(CudaEmitter& emitter, Storage& storage, const ir::Node& node,
                     const Emitter::Action& ownKernel);

/// Whether that may call a library for the node, or for one inside it.
bool mayCallVendor(const CudaEmitter& emitter, const ir::Node& node);

/// Emits the steps of one such routine, whose results have dense places.
class VendorSteps {
 public:
  VendorSteps(CudaEmitter& emitter, const ir::Node& node) : emitter_(emitter), node_(node) {}

  CudaEmitter& emitter() const { return emitter_; }
  const ir::Node& node() const { return node_; }
  ir::DType dtype() const { return node_.result()->dtype(); }

  /// The name is for reports of memory.
  View allocate(const ir::Shape& shape, const std::string& name) const;
  /// A `kn::WorkArea`, for the library's own use. If it asks for more, it gets that outside the workspace.
  Expr workArea(const ir::Size& elements, const std::string& library) const;

  /// Launches a function of `codegen_templates/cuda/device` that has work for so many threads.
  void launch(const std::string& function, std::vector<Expr> arguments, const ir::Size& threads) const;
  /// The type is a struct of `codegen_templates/cuda/host/vendor_requests.h`.
  void request(const std::string& type, std::vector<Expr> fields, const ir::Size& flops,
               const ir::Size& bytes) const;

 private:
  CudaEmitter& emitter_;
  const ir::Node& node_;
};

}  // namespace kiln::schedule
