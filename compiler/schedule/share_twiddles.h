#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::schedule {

/// Gives each Fourier transform its table of twiddle factors. Transforms of one length share a table, which
/// is made outside all loops and tiles.
///
///     for step in range(T) { u = g(fft(f(fft(u)))) }
///     =>   w = twiddles; for step in range(T) { u = g(fft(f(fft(u, w)), w)) }
void shareTwiddles(ir::Function& function, const Target& target);

}  // namespace kiln::schedule
