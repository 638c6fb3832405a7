#include <cfenv>
#include <cmath>
#include <limits>

#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

const Instruction* setRounding(const Instruction* instruction, Warp&, Word*) {
  std::fesetround(static_cast<int>(instruction->immediate));
  return instruction + 1;
}

/// A number is preferred to NaN, and -0 is less than 0.
template <class T>
T lesserOf(T a, T b) {
  return a < b || std::isnan(b) || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
Handler floatHandler(Statement& statement) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "add") return lanewise([](T a, T b) { return a + b; });
  if (opcode == "sub") return lanewise([](T a, T b) { return a - b; });
  if (opcode == "mul") return lanewise([](T a, T b) { return a * b; });
  if (opcode == "div") return lanewise([](T a, T b) { return a / b; });
  if (opcode == "fma" || opcode == "mad") return lanewise([](T a, T b, T c) { return std::fma(a, b, c); });
  if (opcode == "neg") return lanewise([](T a) { return -a; });
  if (opcode == "abs") return lanewise([](T a) { return std::abs(a); });
  if (opcode == "copysign") return lanewise([](T sign, T a) { return std::copysign(a, sign); });
  if (opcode == "sqrt") return lanewise([](T a) { return std::sqrt(a); });
  if (opcode == "rcp") return lanewise([](T a) { return 1 / a; });
  if (opcode == "rsqrt") return lanewise([](T a) { return static_cast<T>(1 / std::sqrt(double{a})); });
  if (opcode == "ex2") return lanewise([](T a) { return std::exp2(a); });
  if (opcode == "lg2") return lanewise([](T a) { return std::log2(a); });
  if (opcode == "sin") return lanewise([](T a) { return std::sin(a); });
  if (opcode == "cos") return lanewise([](T a) { return std::cos(a); });
  if (opcode == "tanh") return lanewise([](T a) { return std::tanh(a); });
  if (opcode == "min" && statement.operands.size() == 3) {
    if (statement.take("NaN"))
      return lanewise([](T a, T b) { return std::isunordered(a, b) ? a + b : lesserOf(a, b); });
    return lanewise([](T a, T b) { return lesserOf(a, b); });
  }
  if (opcode == "max" && statement.operands.size() == 3) {
    if (statement.take("NaN"))
      return lanewise([](T a, T b) { return std::isunordered(a, b) ? a + b : -lesserOf(-a, -b); });
    return lanewise([](T a, T b) { return -lesserOf(-a, -b); });
  }
  if (opcode == "testp") {
    if (statement.take("finite")) return lanewise([](T a) { return std::isfinite(a); });
    if (statement.take("infinite")) return lanewise([](T a) { return std::isinf(a); });
    if (statement.take("notanumber")) return lanewise([](T a) { return std::isnan(a); });
    if (statement.take("number")) return lanewise([](T a) { return !std::isnan(a); });
  }
  return {};
}

}  // namespace

Handler flushHandler(Type type) {
  return forFloat(type, []<class T>(T) {
    return lanewise(
        [](T a) { return std::abs(a) < std::numeric_limits<T>::min() ? std::copysign(T{0}, a) : a; });
  });
}

void emitRounded(Statement& statement, Type type, Handler handler, std::array<Register, 3> inputs,
                 Assembler& out) {
  const std::string_view direction = statement.takeAny({"rn", "rz", "rm", "rp"});
  const bool isDirected = !direction.empty() && direction != "rn";
  const Register result = statement[0];
  if (isDirected) {
    out.emit({setRounding, setRounding}).immediate = direction == "rz"   ? FE_TOWARDZERO
                                                     : direction == "rm" ? FE_DOWNWARD
                                                                         : FE_UPWARD;
  }
  out.emit(handler, result, {inputs[0], inputs[1], inputs[2]});
  if (isDirected) out.emit({setRounding, setRounding}).immediate = FE_TONEAREST;
  if (statement.take("ftz")) out.emit(flushHandler(type), result, {result});
  if (statement.take("sat")) {
    out.emit(forFloat(type,
                      []<class T>(T) {
                        return lanewise([](T a) -> T { return a > 1 ? 1 : a > 0 ? a : 0; });
                      }),
             result, {result});
  }
}

bool translateFloat(Statement& statement, Type type, Assembler& out) {
  if (type != kF32 && type != kF64) return false;
  const Handler handler = forFloat(type, [&]<class T>(T) { return floatHandler<T>(statement); });
  if (!handler.lanes) return false;
  // The exact result is as good as any that an approximation may give.
  statement.takeAny({"approx", "full"});
  const bool flushes = statement.has("ftz");
  std::array<Register, 3> inputs = {};
  for (size_t i = 1; i < statement.operands.size(); ++i) {
    inputs.at(i - 1) = flushes ? out.compute(flushHandler(type), {statement[i]}) : statement[i];
  }
  emitRounded(statement, type, handler, inputs, out);
  return true;
}

}  // namespace kiln::standin
