#include "compiler/codegen/table_pool.h"

#include "codegen_templates/common/types.h"

namespace kiln::codegen {

int64_t TablePool::offsetOf(std::span<const std::byte> table) {
  static constexpr char kPadding[64] = {};
  const std::string_view contents(reinterpret_cast<const char*>(table.data()), table.size());
  const auto [known, isNewAddress] = offsetsByAddress_.try_emplace(contents.data());
  if (!isNewAddress) return known->second;
  const auto [found, isNew] = offsetsByContents_.try_emplace(contents, bytes_);
  if (isNew) {
    const int64_t padded = kn::roundUp(std::ssize(contents), sizeof kPadding);
    pieces_.push_back(contents);
    pieces_.emplace_back(kPadding, padded - contents.size());
    bytes_ += padded;
  }
  return known->second = found->second;
}

}  // namespace kiln::codegen
