#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

/// f16 has 10 bits of fraction, and bf16 has 7.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kInfiniteExponent = (1 << (15 - kFractionBits)) - 1;
  static constexpr int kBias = kInfiniteExponent / 2;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kSign = 0x8000;

  static double widen(uint16_t bits) {
    const int exponent = (bits & ~kSign) / kOne;
    const int fraction = bits % kOne;
    const double size = exponent == kInfiniteExponent
                            ? (fraction == 0 ? INFINITY : NAN)
                            : std::ldexp(fraction + (exponent == 0 ? 0 : kOne),
                                         std::max(exponent, 1) - kBias - kFractionBits);
    return bits & kSign ? -size : size;
  }

  static uint16_t narrow(double value) {
    if (std::isnan(value)) return kSign - 1;
    const int exponent = std::clamp(std::ilogb(value), 1 - kBias, kBias);
    const double units = std::rint(std::ldexp(std::abs(value), kFractionBits - exponent));
    const double bits = std::min<double>((exponent + kBias - 1) * kOne + units, kInfiniteExponent * kOne);
    return static_cast<int>(bits) | (std::signbit(value) ? kSign : 0);
  }
};

template <class Make>
Handler forShortFloat(Type type, const Make& make) {
  return type.kind == 'f' ? make(ShortFloat<10>()) : make(ShortFloat<7>());
}

Handler extendHandler(Type type) {
  return forIntegerOrByte(type, []<class T>(T) { return lanewise([](T a) { return a; }); });
}

Handler widenHandler(Type type) {
  if (type == kF32) return lanewise([](float a) { return double{a}; });
  return forShortFloat(
      type, []<class Format>(Format) { return lanewise([](uint16_t a) { return Format::widen(a); }); });
}

Handler wholeNumberHandler(std::string_view direction) {
  if (direction == "rzi") return lanewise([](double a) { return std::trunc(a); });
  if (direction == "rmi") return lanewise([](double a) { return std::floor(a); });
  if (direction == "rpi") return lanewise([](double a) { return std::ceil(a); });
  return lanewise([](double a) { return std::rint(a); });
}

void emitToInteger(Statement& statement, Type to, Type from, Register value, Assembler& out) {
  const Word forNan = from == kF64 || to.bits == 64 ? Word{1} << (to.bits - 1) : 0;
  const Handler handler = forIntegerOrByte(to, []<class T>(T) {
    return lanewise([](double a, T ifNan) -> T {
      using Limits = std::numeric_limits<T>;
      if (a != a) return ifNan;
      return a <= static_cast<double>(Limits::min())   ? Limits::min()
             : a >= static_cast<double>(Limits::max()) ? Limits::max()
                                                       : static_cast<T>(a);
    });
  });
  statement.take("sat");
  statement.take("ftz");
  out.emit(handler, statement[0], {value, out.constant(forNan)});
}

/// Every float is exactly a double, so the only rounding is that of the last step.
void emitFromFloat(Statement& statement, Type to, Type from, Register value, Assembler& out) {
  if (from == kF32 && statement.has("ftz")) value = out.compute(flushHandler(from), {value});
  if (from != kF64) value = out.compute(widenHandler(from), {value});
  if (const std::string_view direction = statement.takeAny({"rni", "rzi", "rmi", "rpi"});
      !direction.empty()) {
    value = out.compute(wholeNumberHandler(direction), {value});
  }
  if (!to.isFloat()) return emitToInteger(statement, to, from, value, out);
  if (to.bits == 16) {
    statement.take("rn");
    out.emit(forShortFloat(to, []<class Format>(
                                   Format) { return lanewise([](double a) { return Format::narrow(a); }); }),
             statement[0], {value});
    return;
  }
  emitRounded(statement, to,
              forFloat(to, []<class T>(T) { return lanewise([](double a) { return static_cast<T>(a); }); }),
              {value}, out);
}

template <class To>
Handler fromIntegerHandler(Type from) {
  return from.isSigned() ? lanewise([](int64_t a) { return static_cast<To>(a); })
                         : lanewise([](uint64_t a) { return static_cast<To>(a); });
}

}  // namespace

bool translateConversion(Statement& statement, Assembler& out) {
  if (statement.opcode != "cvt" || statement.operands.size() != 2) return false;
  const Type to = statement.takeType();
  const Type from = statement.takeType();
  if (from.isFloat()) {
    emitFromFloat(statement, to, from, statement[1], out);
  } else if (!to.isFloat()) {
    // The result's register may be wider than its type, and is filled as that type says.
    const bool extendsTwice = from.isSigned() && !to.isSigned() && from.bits < to.bits;
    out.emit(extendHandler(from.bits < to.bits ? from : to), statement[0], {statement[1]});
    if (extendsTwice) out.emit(extendHandler(to), statement[0], {statement[0]});
  } else if (const Register value = out.compute(extendHandler(from), {statement[1]}); to.bits == 16) {
    emitFromFloat(statement, to, kF64, out.compute(fromIntegerHandler<double>(from), {value}), out);
  } else {
    emitRounded(statement, to, forFloat(to, [&]<class T>(T) { return fromIntegerHandler<T>(from); }), {value},
                out);
  }
  return true;
}

}  // namespace kiln::standin
