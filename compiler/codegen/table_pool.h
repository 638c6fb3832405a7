#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace kiln::codegen {

/// A library's large tables of numbers, as the bytes of the array `kiln_tables`. Equal ones are held once.
class TablePool {
 public:
  /// In bytes. The table is added if it is new, and must outlive the pool.
  int64_t offsetOf(std::span<const std::byte> table);

  int64_t bytes() const { return bytes_; }
  const std::vector<std::string_view>& pieces() const { return pieces_; }

 private:
  std::vector<std::string_view> pieces_;
  int64_t bytes_ = 0;
  std::unordered_map<std::string_view, int64_t> offsetsByContents_;
  std::unordered_map<const void*, int64_t> offsetsByAddress_;  // So that a table is hashed only once.
};

}  // namespace kiln::codegen
