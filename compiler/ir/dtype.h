#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "codegen_templates/common/dtype_table.h"

namespace kiln::ir {

#define KN_ENUMERATOR(dtype, ...) dtype,
enum class DType : uint8_t { KN_DTYPE_TABLE(KN_ENUMERATOR) };
#undef KN_ENUMERATOR

enum class DTypeKind : uint8_t { Bool, Unsigned, Signed, Float };

/// One row of dtype_table.h.
struct DTypeInfo {
  std::string_view name;
  int bytes;
  DTypeKind kind;
  int digits;
  DType computedIn;
};

const DTypeInfo& infoOf(DType dtype);
std::optional<DType> dtypeNamed(std::string_view name);

inline std::string_view nameOf(DType dtype) { return infoOf(dtype).name; }
inline int bytesOf(DType dtype) { return infoOf(dtype).bytes; }
inline bool isFloat(DType dtype) { return infoOf(dtype).kind == DTypeKind::Float; }
inline bool isInteger(DType dtype) { return dtype != DType::Bool && !isFloat(dtype); }

/// Halves are only moved, selected and cast. Any other operation on them is one on f32, between casts.
inline bool isHalf(DType dtype) { return infoOf(dtype).computedIn != dtype; }
inline DType computedIn(DType dtype) { return infoOf(dtype).computedIn; }

/// The order of promotion: any float is wider than any integer, and otherwise the digits decide.
bool isWider(DType dtype, DType than);
/// Whether each value of `from` is a value of `to`.
bool holdsExactly(DType to, DType from);

/// Whether arithmetic on it is in single precision. Long sums of such a dtype are added up in f64.
inline bool isSingle(DType dtype) { return infoOf(dtype).computedIn == DType::F32; }

}  // namespace kiln::ir
