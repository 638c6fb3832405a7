#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/error.h"

namespace kiln::runtime {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  /// Writes all of `bytes`, or throws an error that calls the file `name`.
  void write(std::span<const std::byte> bytes, std::string_view name) const;

 private:
  int number_;
};

/// For a system call that has just failed, and left the reason in `errno`.
Error cannotWrite(std::string_view name);

inline std::span<const std::byte> asBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace kiln::runtime
