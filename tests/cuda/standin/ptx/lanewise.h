#pragma once

#include <type_traits>
#include <utility>

#include "tests/cuda/standin/ptx/tokens.h"
#include "tests/cuda/standin/ptx/warp.h"

// Makes an instruction's handler from what it does to one lane.

namespace kiln::standin {

template <class T>
T fromWord(Word word) {
  if constexpr (std::is_same_v<T, bool>) {
    return word & 1;
  } else if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(word));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(word);
  } else {
    return static_cast<T>(word);
  }
}

/// Extends an integer as its type says.
template <class T>
Word toWord(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<Word>(value);
  } else {
    return static_cast<Word>(value);
  }
}

template <class Function, class Signature = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Result, class... Inputs>
struct Lanewise<Function, Result (Function::*)(Inputs...) const> {
  using Registers = std::array<Register, 4>;

  template <size_t... kIndices>
  static Word apply(const Registers& inputs, const Word* lane, std::index_sequence<kIndices...>) {
    return toWord(Function()(fromWord<Inputs>(lane[inputs[kIndices]])...));
  }
  static Word apply(const Registers& inputs, const Word* lane) {
    return apply(inputs, lane, std::index_sequence_for<Inputs...>());
  }

  static const Instruction* oneLane(const Instruction* instruction, Warp&, Word* registers) {
    registers[instruction->result] = apply(instruction->inputs, registers);
    return instruction + 1;
  }

  static const Instruction* lanes(const Instruction* instruction, Warp& warp, Word* registers) {
    const Registers inputs = instruction->inputs;
    Word* result = registers + instruction->result;
    if (warp.active == kAllLanes) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety) unroll(disable)
#endif
      for (size_t lane = 0; lane < kLanes; ++lane) result[lane] = apply(inputs, registers + lane);
    } else {
      forEachLane(warp.active, [&](int lane) { result[lane] = apply(inputs, registers + lane); });
    }
    return instruction + 1;
  }
};

/// The types of the lambda's parameters say how the inputs are read.
template <class Function>
Handler lanewise(Function) {
  return {Lanewise<Function>::lanes, Lanewise<Function>::oneLane};
}

/// Calls `make` with a value of the C++ type for a PTX type. Bits of any other kind count as unsigned.
template <class Make>
auto forInteger(Type type, const Make& make) {
  switch (type.bits) {
    case 16: return type.isSigned() ? make(int16_t{}) : make(uint16_t{});
    case 32: return type.isSigned() ? make(int32_t{}) : make(uint32_t{});
    default: return type.isSigned() ? make(int64_t{}) : make(uint64_t{});
  }
}

/// Only loads, stores and conversions know bytes.
template <class Make>
auto forIntegerOrByte(Type type, const Make& make) {
  if (type.bits == 8) return type.isSigned() ? make(int8_t{}) : make(uint8_t{});
  return forInteger(type, make);
}

template <class Make>
auto forFloat(Type type, const Make& make) {
  return type == kF32 ? make(float{}) : make(double{});
}

}  // namespace kiln::standin
