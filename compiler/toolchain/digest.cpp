#include "compiler/toolchain/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace kiln::toolchain {

Digest::Digest() : state_(std::make_unique<llvm::BLAKE3>()) {}
Digest::~Digest() = default;

Digest& Digest::add(std::string_view item) {
  state_->update(std::to_string(item.size()) + ':');  // So that "ab", "c" differs from "a", "bc".
  state_->update(item);
  return *this;
}

std::string Digest::text() const { return llvm::toHex(state_->result<kLength / 2>(), /*LowerCase=*/true); }

}  // namespace kiln::toolchain
