#include "compiler/ir/dtype.h"

#include <algorithm>
#include <utility>

namespace kiln::ir {
namespace {

#define KN_INFO(dtype, name, abi, Element, kind, digits, computedIn) \
  {#name, sizeof(Element), DTypeKind::kind, digits, DType::computedIn},
constexpr DTypeInfo kDTypes[] = {KN_DTYPE_TABLE(KN_INFO)};
#undef KN_INFO

}  // namespace

const DTypeInfo& infoOf(DType dtype) { return kDTypes[static_cast<int>(dtype)]; }

std::optional<DType> dtypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  if (found == std::end(kDTypes)) return std::nullopt;
  return static_cast<DType>(found - kDTypes);
}

bool isWider(DType dtype, DType than) {
  return std::pair(isFloat(dtype), infoOf(dtype).digits) > std::pair(isFloat(than), infoOf(than).digits);
}

bool holdsExactly(DType to, DType from) {
  // Floats of one size divide it between range and digits in different ways.
  if (isFloat(from)) return to == from || (isFloat(to) && bytesOf(to) > bytesOf(from));
  return infoOf(to).kind >= infoOf(from).kind && infoOf(to).digits >= infoOf(from).digits;
}

}  // namespace kiln::ir
