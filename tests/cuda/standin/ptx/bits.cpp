#include <algorithm>

#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

Word lowBits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

Handler insertHandler() {
  return lanewise([](Word field, Word whole, uint8_t start, uint8_t length) {
    const Word mask = start >= 64 ? 0 : lowBits(length) << start;
    return (whole & ~mask) | (field << start % 64 & mask);
  });
}

/// `mov` also packs a list of registers into one, and unpacks one into a list.
void translateMove(const Statement& statement, Type type, Assembler& out) {
  const std::vector<Register>& to = statement.operands.at(0).parts;
  const std::vector<Register>& from = statement.operands.at(1).parts;
  const Word width = type.bits / std::max(to.size(), from.size());
  if (to.size() == from.size()) return out.move(to[0], from[0]);
  for (size_t i = 0; i < to.size() && from.size() == 1; ++i) {
    out.emit(lanewise([](Word a, Word shift) { return a >> shift; }), to[i],
             {from[0], out.constant(i * width)});
  }
  for (size_t i = 1; i < from.size(); ++i) {
    out.emit(insertHandler(), to[0],
             {from[i], i == 1 ? from[0] : to[0], out.constant(i * width), out.constant(width)});
  }
}

uint32_t permuteBytes(uint32_t low, uint32_t high, uint32_t selectors) {
  const Word bytes = Word{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const auto byte = static_cast<int8_t>(bytes >> (selectors & 7) * 8);
    result |= uint32_t{static_cast<uint8_t>(selectors & 8 ? byte >> 7 : byte)} << i * 8;
  }
  return result;
}

Handler funnelShiftHandler(bool left, bool clamps) {
  const auto make = [&](auto limit) {
    using Limit = decltype(limit);
    if (left) {
      return lanewise(
          [](uint32_t a, Word b, uint32_t count) { return (b << 32 | a) << Limit()(count) >> 32; });
    }
    return lanewise([](uint32_t a, Word b, uint32_t count) { return (b << 32 | a) >> Limit()(count); });
  };
  return clamps ? make([](uint32_t count) { return std::min(count, 32U); })
                : make([](uint32_t count) { return count % 32; });
}

template <class T>
Handler fieldHandler(std::string_view opcode, bool givesShift) {
  using Unsigned = std::make_unsigned_t<T>;
  static constexpr Word kBits = sizeof(T) * 8;
  if (opcode == "bfe") {
    return lanewise([](T a, uint8_t start, uint8_t length) -> Word {
      if (length == 0 || (start >= kBits && a >= 0)) return 0;
      const Word field = static_cast<Word>(a >> std::min<Word>(start, kBits - 1)) & lowBits(length);
      const bool isNegative = std::is_signed_v<T> && field >> (std::min<Word>(length, 64) - 1);
      return isNegative ? field | ~lowBits(length) : field;
    });
  }
  if (givesShift) {
    return lanewise([](T a) { return (a < 0 ? ~a : a) ? std::countl_zero<Unsigned>(a < 0 ? ~a : a) : -1; });
  }
  return lanewise([](T a) { return static_cast<int>(std::bit_width<Unsigned>(a < 0 ? ~a : a)) - 1; });
}

template <class T>
Handler countHandler(std::string_view opcode) {
  if (opcode == "popc") return lanewise([](T a) { return std::popcount(a); });
  if (opcode == "clz") return lanewise([](T a) { return std::countl_zero(a); });
  return lanewise([](T a) {
    T reversed = 0;
    for (size_t bit = 0; bit < sizeof(T) * 8; ++bit) reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
  });
}

Handler bitsHandler(Statement& statement) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "and") return lanewise([](Word a, Word b) { return a & b; });
  if (opcode == "or") return lanewise([](Word a, Word b) { return a | b; });
  if (opcode == "xor") return lanewise([](Word a, Word b) { return a ^ b; });
  if (opcode == "not") return lanewise([](Word a) { return ~a; });
  if (opcode == "selp") return lanewise([](Word a, Word b, bool first) { return first ? a : b; });
  if (opcode == "shl") return lanewise([](Word a, uint32_t count) { return count < 64 ? a << count : 0; });
  if (opcode == "bfi") return insertHandler();
  if (opcode == "prmt")
    return lanewise([](uint32_t a, uint32_t b, uint32_t c) { return permuteBytes(a, b, c); });
  if (opcode == "shf") {
    return funnelShiftHandler(statement.takeAny({"l", "r"}) == "l",
                              statement.takeAny({"clamp", "wrap"}) == "clamp");
  }
  if (opcode == "popc" || opcode == "clz" || opcode == "brev") {
    return statement.take("b64") ? countHandler<uint64_t>(opcode) : countHandler<uint32_t>(opcode);
  }
  if (opcode == "bfe" || opcode == "bfind") {
    const bool givesShift = statement.take("shiftamt");
    return forInteger(statement.takeType(), [&]<class T>(T) { return fieldHandler<T>(opcode, givesShift); });
  }
  return {};
}

}  // namespace

bool translateBits(Statement& statement, Assembler& out) {
  if (statement.opcode == "mov") {
    translateMove(statement, statement.takeType(), out);
    return true;
  }
  const Handler handler = bitsHandler(statement);
  if (!handler.lanes) return false;
  statement.takeType();
  Instruction& instruction = out.emit(handler, statement[0]);
  for (size_t i = 1; i < statement.operands.size(); ++i) instruction.inputs.at(i - 1) = statement[i];
  return true;
}

}  // namespace kiln::standin
