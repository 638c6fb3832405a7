#include <cmath>

#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

/// `gt` and `ge` are `lt` and `le` with their inputs swapped.
template <class T>
Handler comparisonHandler(std::string_view relation) {
  if (relation == "eq") return lanewise([](T a, T b) { return a == b; });
  if (relation == "lt" || relation == "gt") return lanewise([](T a, T b) { return a < b; });
  if (relation == "le" || relation == "ge") return lanewise([](T a, T b) { return a <= b; });
  if (relation == "ne") return lanewise([](T a, T b) { return a < b || a > b; });
  if constexpr (std::is_floating_point_v<T>) {
    if (relation == "neu") return lanewise([](T a, T b) { return a != b; });
    if (relation == "equ") return lanewise([](T a, T b) { return !(a < b || a > b); });
    if (relation == "ltu" || relation == "gtu") return lanewise([](T a, T b) { return !(a >= b); });
    if (relation == "leu" || relation == "geu") return lanewise([](T a, T b) { return !(a > b); });
    if (relation == "nan") return lanewise([](T a, T b) { return std::isunordered(a, b); });
    if (relation == "num") return lanewise([](T a, T b) { return !std::isunordered(a, b); });
  }
  return {};
}

}  // namespace

bool translateComparison(Statement& statement, Type type, Assembler& out) {
  if (statement.opcode != "setp" || statement.operands.size() != 3 ||
      statement.operands[0].parts.size() != 1 || (type.isFloat() && type.bits == 16)) {
    return false;
  }
  const std::string_view relation = statement.takeAny(
      {"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "nan", "num"});
  const auto make = [&]<class T>(T) { return comparisonHandler<T>(relation); };
  const Handler handler = type.isFloat() ? forFloat(type, make) : forInteger(type, make);
  if (!handler.lanes) return false;
  Register a = statement[1];
  Register b = statement[2];
  if (statement.take("ftz")) {
    a = out.compute(flushHandler(type), {a});
    b = out.compute(flushHandler(type), {b});
  }
  if (relation.starts_with('g')) std::swap(a, b);
  out.emit(handler, statement[0], {a, b});
  return true;
}

}  // namespace kiln::standin
