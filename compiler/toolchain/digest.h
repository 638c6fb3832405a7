#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace llvm {
class BLAKE3;
}

namespace kiln::toolchain {

/// A cryptographic hash of a list of strings.
class Digest {
 public:
  static constexpr size_t kLength = 64;

  Digest();
  ~Digest();

  Digest& add(std::string_view item);
  /// kLength hexadecimal digits, in lower case.
  std::string text() const;

 private:
  std::unique_ptr<llvm::BLAKE3> state_;
};

}  // namespace kiln::toolchain
