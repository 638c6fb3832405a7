#pragma once

namespace llvm {
class PassBuilder;
}

namespace kiln::toolchain {

/// Adds a last pass that steers round a fault in LLVM 19's AVX-512 back end.
///
/// Where only one lane of a vector `select` is used, the back end makes it and its comparison scalar. It may
/// do so after types have been legalized, and then cannot select a float `==` or `!=` that has several users.
/// The pass hides each such comparison from its users, behind an empty `asm`.
void hideSharedEqualities(llvm::PassBuilder& passes);

}  // namespace kiln::toolchain
