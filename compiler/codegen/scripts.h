#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "compiler/codegen/captures.h"
#include "compiler/support/thresholds.h"

// Clang takes milliseconds over each call of a kernel, and more in a long function. Yet a long function comes
// from repeated layers or helpers, so it says the same few things over and over. It is therefore cut into
// steps of about one launch, which find their operands by number. Steps that differ only in numbers are one
// function, as kernels are, and what is left of the long function is data: a *script*.
//
//   auto* const h = frame.buffer<f32>(0);      void step_1(const Frame& frame, const i32* row) {
//   kernel_1_matmul(x, w_1, h);                  ...
//   auto* const h_1 = frame.buffer<f32>(1);      kernel_1_matmul(x, w, h);
//   kernel_1_matmul(h, w_2, h_1);              }
//   ...                                        const i32 kBlock0[] = {0, 5, 0, 1,  0, 6, 1, 2,  ...};

namespace kiln::codegen {

struct Step {
  /// Where it finds what other steps have declared. The body allocates each of these buffers before its first
  /// use.
  std::unordered_map<const schedule::Buffer*, schedule::Expr> buffers;
  std::vector<std::pair<ir::Size::AtomPtr, schedule::Expr>> sizes;
  schedule::Block body;
  ir::Origin origin;
};

struct Script {
  /// The function's body, and then the long blocks of its loops and branches.
  std::deque<std::vector<Step>> blocks;
  int64_t localBytes = 0;
};

/// The scripts of one entry.
struct Scripts {
  Script entry;
  /// By `Launch::number`. Their launches are left without a body, since a script finds its own operands.
  std::map<int, Script> kernels;
  schedule::Declarations declarations;
};

/// Whether the body of an entry has a function that is too long to be code, itself or among its kernels.
bool needsScripts(const schedule::Block& body, const Thresholds& thresholds);

/// Makes scripts of the entry, of the long kernels, and of those that launch them.
Scripts makeScripts(schedule::Block body, const ir::Origin& origin, const Thresholds& thresholds);

}  // namespace kiln::codegen
