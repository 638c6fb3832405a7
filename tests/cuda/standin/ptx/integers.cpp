#include <algorithm>

#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

Handler addHandler() {
  return lanewise([](Word a, Word b) { return a + b; });
}

Handler productHandler(std::string_view part, Type type) {
  if (part == "lo") return lanewise([](Word a, Word b) { return a * b; });
  return forInteger(type, [&]<class T>(T) {
    if (part == "wide") return lanewise([](T a, T b) { return toWord(a) * toWord(b); });
    return lanewise([](T a, T b) {
      return static_cast<Word>(static_cast<__uint128_t>(a) * static_cast<__uint128_t>(b) >> sizeof(T) * 8);
    });
  });
}

template <class T>
Handler integerHandler(std::string_view opcode) {
  static constexpr uint32_t kBits = sizeof(T) * 8;
  static constexpr bool kSigned = std::is_signed_v<T>;
  if (opcode == "neg") return lanewise([](Word a) { return -a; });
  if (opcode == "min") return lanewise([](T a, T b) { return std::min(a, b); });
  if (opcode == "max") return lanewise([](T a, T b) { return std::max(a, b); });
  if (opcode == "abs") return lanewise([](T a) { return a < 0 ? -toWord(a) : toWord(a); });
  if (opcode == "shr") {
    return lanewise([](T a, uint32_t count) -> T { return count < kBits ? a >> count : a < 0 ? -1 : 0; });
  }
  // A GPU does not trap; what it gives for a divisor of zero is not specified.
  if (opcode == "div") {
    return lanewise([](T a, T b) -> T { return b == 0 ? -1 : kSigned && b == T(-1) ? -toWord(a) : a / b; });
  }
  if (opcode == "rem") {
    return lanewise([](T a, T b) -> T { return b == 0 ? -1 : kSigned && b == T(-1) ? 0 : a % b; });
  }
  return {};
}

/// A sum or a difference, which may take a carry and give one.
void emitSum(Statement& statement, Type type, Register a, Register b, Assembler& out) {
  const bool subtracts = statement.opcode.starts_with("sub");
  const bool takesCarry = statement.opcode.ends_with('c');
  const bool givesCarry = statement.take("cc");
  if (!takesCarry && !givesCarry) {
    out.emit(subtracts ? lanewise([](Word a, Word b) { return a - b; }) : addHandler(), statement[0], {a, b});
    return;
  }
  const Register carry = takesCarry ? out.carry() : out.constant(0);
  const Register mask = out.constant(~Word{0} >> (64 - type.bits));
  const Register nextCarry = out.compute(subtracts ? lanewise([](Word a, Word b, bool c, Word mask) {
                                           return (a & mask) < __uint128_t{b & mask} + c;
                                         })
                                                   : lanewise([](Word a, Word b, bool c, Word mask) {
                                                       return __uint128_t{a & mask} + (b & mask) + c > mask;
                                                     }),
                                         {a, b, carry, mask});
  out.emit(subtracts ? lanewise([](Word a, Word b, bool c) { return a - b - c; })
                     : lanewise([](Word a, Word b, bool c) { return a + b + c; }),
           statement[0], {a, b, carry});
  if (givesCarry) out.move(out.carry(), nextCarry);
}

/// Adds up the products of the bytes or halves of `a` with as many bytes of `b`.
template <class Part, class Byte>
Handler dotHandler() {
  return lanewise([](uint32_t a, uint32_t b, uint32_t sum) {
    for (size_t i = 0; i < 4 / sizeof(Part); ++i) {
      sum += static_cast<Part>(a >> i * 8 * sizeof(Part)) * static_cast<Byte>(b >> i * 8);
    }
    return sum;
  });
}

void emitDot(Statement& statement, Type left, Assembler& out) {
  const bool hasSignedBytes = statement.takeType().isSigned();
  const auto make = [&]<class Part>(Part) {
    return hasSignedBytes ? dotHandler<Part, int8_t>() : dotHandler<Part, uint8_t>();
  };
  const Handler handler = statement.opcode == "dp4a" ? (left.isSigned() ? make(int8_t{}) : make(uint8_t{}))
                                                     : (left.isSigned() ? make(int16_t{}) : make(uint16_t{}));
  Register bytes = statement[2];
  if (statement.takeAny({"lo", "hi"}) == "hi")
    bytes = out.compute(lanewise([](uint32_t b) { return b >> 16; }), {bytes});
  out.emit(handler, statement[0], {statement[1], bytes, statement[3]});
}

}  // namespace

bool translateInteger(Statement& statement, Type type, Assembler& out) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "add" || opcode == "addc" || opcode == "sub" || opcode == "subc") {
    emitSum(statement, type, statement[1], statement[2], out);
    return true;
  }
  if (opcode == "mul" || opcode == "mad" || opcode == "madc") {
    const Handler product = productHandler(statement.takeAny({"lo", "hi", "wide"}), type);
    if (opcode == "mul") {
      out.emit(product, statement[0], {statement[1], statement[2]});
    } else {
      emitSum(statement, type, out.compute(product, {statement[1], statement[2]}), statement[3], out);
    }
    return true;
  }
  if (opcode == "dp2a" || opcode == "dp4a") {
    emitDot(statement, type, out);
    return true;
  }
  const Handler handler = forInteger(type, [&]<class T>(T) { return integerHandler<T>(opcode); });
  if (!handler.lanes) return false;
  out.emit(handler, statement[0], {statement[1], statement[statement.operands.size() - 1]});
  return true;
}

}  // namespace kiln::standin
