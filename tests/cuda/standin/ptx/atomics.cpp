#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "tests/cuda/standin/ptx/accessor.h"
#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

enum class Update : Word {
  Add,
  AddF32,
  AddF64,
  And,
  Or,
  Xor,
  Min,
  Max,
  SignedMin,
  SignedMax,
  Increment,
  Decrement,
  Exchange,
  Swap
};

template <class T>
T updated(Update update, T old, T value, T replacement) {
  using Signed = std::make_signed_t<T>;
  const auto flush = [](float a) { return std::abs(a) < std::numeric_limits<float>::min() ? a * 0 : a; };
  switch (update) {
    case Update::Add: return old + value;
    case Update::AddF32: return toWord(flush(flush(fromWord<float>(old)) + flush(fromWord<float>(value))));
    case Update::AddF64: return toWord(fromWord<double>(old) + fromWord<double>(value));
    case Update::And: return old & value;
    case Update::Or: return old | value;
    case Update::Xor: return old ^ value;
    case Update::Min: return std::min(old, value);
    case Update::Max: return std::max(old, value);
    case Update::SignedMin: return std::min<Signed>(old, value);
    case Update::SignedMax: return std::max<Signed>(old, value);
    case Update::Increment: return old >= value ? 0 : old + 1;
    case Update::Decrement: return old == 0 || old > value ? value : old - 1;
    case Update::Exchange: return value;
    case Update::Swap: return old == value ? replacement : old;
  }
  return old;
}

template <class T>
struct Atomic {
  void operator()(Accessor& memory, const Instruction& instruction, Word* lane, int number) const {
    const auto& [address, value, replacement, update] = instruction.inputs;
    T old;
    std::memcpy(&old, memory.locate(lane[address], sizeof(T), number, true), sizeof(T));
    memory.store(lane[address], number,
                 updated<T>(static_cast<Update>(lane[update]), old, lane[value], lane[replacement]));
    lane[instruction.result] = old;
  }
};

std::optional<Update> takeUpdate(Statement& statement, Type type) {
  if (statement.take("add")) {
    if (!type.isFloat()) return Update::Add;
    return type == kF32   ? std::optional(Update::AddF32)
           : type == kF64 ? std::optional(Update::AddF64)
                          : std::nullopt;
  }
  if (type.isFloat()) return std::nullopt;
  if (statement.take("min")) return type.isSigned() ? Update::SignedMin : Update::Min;
  if (statement.take("max")) return type.isSigned() ? Update::SignedMax : Update::Max;
  for (const auto& [name, update] : {std::pair("and", Update::And),
                                     {"or", Update::Or},
                                     {"xor", Update::Xor},
                                     {"inc", Update::Increment},
                                     {"dec", Update::Decrement},
                                     {"exch", Update::Exchange},
                                     {"cas", Update::Swap}}) {
    if (statement.take(name)) return update;
  }
  return std::nullopt;
}

}  // namespace

bool translateAtomic(Statement& statement, Assembler& out) {
  const bool hasResult = statement.opcode == "atom";
  if (!hasResult && statement.opcode != "red") return false;
  const Type type = statement.takeType();
  const std::optional<Update> update = takeUpdate(statement, type);
  if (!update) return false;
  takeOrdering(statement);
  const Operand& address = statement.operands.at(hasResult ? 1 : 0);
  Instruction& instruction =
      out.emit(forInteger(type, []<class T>(T) { return accessHandler(Atomic<std::make_unsigned_t<T>>()); }),
               hasResult ? statement[0] : out.temporary(),
               {address.parts.at(0), statement[hasResult ? 2 : 1], statement[statement.operands.size() - 1],
                out.constant(static_cast<Word>(*update))});
  instruction.immediate = address.offset;
  instruction.space = takeSpace(statement);
  // A loop around a compare-and-swap starts with a plain read, whose race is meant.
  instruction.access = update == Update::Swap ? Access::Volatile : Access::Atomic;
  instruction.alignment = type.bytes();
  return true;
}

}  // namespace kiln::standin
