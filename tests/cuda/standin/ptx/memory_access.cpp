#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"
#include "tests/cuda/standin/ptx/launch.h"

namespace kiln::standin {
namespace {

/// Finds and checks the bytes that each lane of one instruction uses.
class Accessor {
 public:
  Accessor(const Instruction& instruction, Warp& warp)
      : instruction_(instruction), warp_(warp), launch_(*warp.launch) {}

  template <class T>
  [[gnu::always_inline]] T load(Word base, int lane) {
    T value;
    std::memcpy(&value, locate(base, sizeof(T), lane, false), sizeof(T));
    if (checksRaces_) launch_.races.read(place_, sizeof(T), warp_.firstThread + lane, instruction_.access);
    return value;
  }

  template <class T>
  [[gnu::always_inline]] void store(Word base, int lane, T value) {
    std::byte* bytes = locate(base, sizeof(T), lane, true);
    if (checksRaces_) {
      launch_.races.write(place_, sizeof(T), warp_.firstThread + lane, instruction_.access,
                          std::memcmp(bytes, &value, sizeof(T)) != 0);
    }
    std::memcpy(bytes, &value, sizeof(T));
  }

  [[gnu::always_inline]] std::byte* locate(Word base, size_t size, int lane, bool writes) {
    Address address = base + instruction_.immediate;
    if (instruction_.space == Space::Shared) address = static_cast<uint32_t>(address);
    warp_.currentLane = lane;
    if (!region_ || !region_->holds(address, size)) enter(address, size, writes);
    if ((address & (instruction_.alignment - 1)) != 0) refuseAlignment(address);
    if (!region_->contested.empty()) region_->checkUncontested({address, size, writes});
    std::byte* bytes = region_->data + (address - region_->base) + lane * region_->laneStride;
    place_ = region_->space == Space::Shared ? bytes - launch_.sharedMemory.data() : address;
    return bytes;
  }

 private:
  [[gnu::always_inline]] void enter(Address address, size_t size, bool writes) {
    const size_t window = address >> kWindowBits;
    region_ = window < launch_.windows.size() ? &launch_.windows[window] : launch_.memory.near(address);
    if (!region_ || !region_->holds(address, size)) refuseAddress(launch_, address, size);
    const Space space = region_->space;
    if (space == Space::Global && region_->device != launch_.request.device)
      refuseAddress(launch_, address, size);
    if ((instruction_.space != Space::Generic && instruction_.space != space) ||
        (writes && space == Space::Parameter)) {
      refuseSpace(address);
    }
    checksRaces_ = launch_.hasManyThreads && instruction_.access != Access::Volatile &&
                   (space == Space::Shared || (space == Space::Global && launch_.request.checksGlobalRaces));
  }

  [[noreturn, gnu::noinline]] static void refuseAddress(const Launch& launch, Address address, size_t size) {
    // Half a window below a variable still counts as its own.
    const size_t window = (address + addressOfWindow(1) / 2) >> kWindowBits;
    if (window == kNullWindow || window >= launch.windows.size()) {
      launch.memory.holderOf({address, size}, launch.request.device, kIllegalAddress);
    }
    const Region& region = launch.windows.at(window);
    throw Failure(kIllegalAddress, "{} bytes at offset {} are outside {} bytes of {} memory", size,
                  static_cast<int64_t>(address - region.base), region.size,
                  region.space == Space::Shared  ? "shared"
                  : region.space == Space::Local ? "local"
                                                 : "parameter");
  }

  [[noreturn, gnu::noinline]] static void refuseSpace(Address address) {
    throw Failure(kIllegalAddress, "{:#x} is in a space that this instruction cannot use", address);
  }

  [[noreturn, gnu::noinline]] static void refuseAlignment(Address address) {
    throw Failure(kMisalignedAddress, "{:#x} is misaligned", address);
  }

  const Instruction& instruction_;
  Warp& warp_;
  Launch& launch_;
  const Region* region_ = nullptr;
  Address place_ = 0;
  bool checksRaces_ = false;
};

/// `Action` is given an accessor, the instruction, a lane's registers and its number.
template <class Action>
Handler accessHandler(Action) {
  return {[](const Instruction* instruction, Warp& warp, Word* registers) {
            const Instruction unaliased = *instruction;
            Accessor accessor(unaliased, warp);
            for (LaneMask lanes = warp.active; lanes != 0; lanes &= lanes - 1) {
              const int lane = std::countr_zero(lanes);
              Action()(accessor, unaliased, registers + lane, lane);
            }
            return instruction + 1;
          },
          [](const Instruction* instruction, Warp& warp, Word* registers) {
            Accessor accessor(*instruction, warp);
            Action()(accessor, *instruction, registers, warp.currentLane);
            return instruction + 1;
          }};
}

template <class T>
struct Load {
  [[gnu::always_inline]] void operator()(Accessor& memory, const Instruction& instruction, Word* lane,
                                         int number) const {
    lane[instruction.result] = toWord(memory.load<T>(lane[instruction.inputs[0]], number));
  }
};

template <class T>
struct Store {
  [[gnu::always_inline]] void operator()(Accessor& memory, const Instruction& instruction, Word* lane,
                                         int number) const {
    memory.store(lane[instruction.inputs[0]], number, static_cast<T>(lane[instruction.inputs[1]]));
  }
};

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

/// A kernel's parameters are read with `ld.param` too, but a function's are in its local memory.
Space takeSpace(Statement& statement) {
  const std::string_view name =
      statement.takeAny({"global", "const", "shared", "shared::cta", "local", "param"});
  if (name == "global" || name == "const") return Space::Global;
  if (name.starts_with("shared")) return Space::Shared;
  return name == "local" ? Space::Local : Space::Generic;
}

/// Work happens in program order here, so orders, scopes and hints for caches change nothing.
bool takeOrdering(Statement& statement) {
  statement.takeAny({"cta", "gpu", "sys", "gl"});
  statement.takeAny({"ca", "cg", "cs", "lu", "wb", "wt"});
  return !statement.takeAny({"volatile", "cv", "relaxed", "acquire", "release", "acq_rel", "sc"}).empty();
}

void translateTransfer(Statement& statement, bool loads, Assembler& out) {
  const Operand& address = statement.operands.at(loads ? 1 : 0);
  const std::vector<Register>& values = statement.operands.at(loads ? 0 : 1).parts;
  const Type type = statement.takeType();
  const Space space = takeSpace(statement);
  const Access access = takeOrdering(statement) ? Access::Volatile
                        : statement.take("nc")  ? Access::NonCoherent
                                                : Access::Plain;
  statement.takeAny({"v2", "v4", "v8"});
  const Handler handler = forIntegerOrByte(type, [&]<class T>(T) {
    return loads ? accessHandler(Load<T>()) : accessHandler(Store<std::make_unsigned_t<T>>());
  });
  Register base = address.parts.at(0);
  if (loads && values.size() > 1 && std::ranges::count(values, base) > 0) {
    base = out.temporary();
    out.move(base, address.parts[0]);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    // Another statement may write the register, so what is hoisted has one of its own.
    const bool isHoisted = loads && address.isKernelParameter;
    const Register value = isHoisted ? out.newRegisters() : values[i];
    Instruction& instruction = out.emit(handler, value, {base, value});
    instruction.immediate = address.offset + i * type.bytes();
    instruction.space = space;
    instruction.access = access;
    instruction.alignment = type.bytes() * (i == 0 ? values.size() : 1);
    if (isHoisted) {
      out.hoistLast();
      out.move(values[i], value);
    }
  }
}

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

bool translateAtomic(Statement& statement, bool hasResult, Assembler& out) {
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

const Instruction* copyLocal(const Instruction* instruction, Warp& warp, Word*) {
  const Address to = warp.registers[instruction->inputs[0]] - addressOfWindow(kLocalWindow);
  const Address from = warp.registers[instruction->inputs[1]] - addressOfWindow(kLocalWindow);
  forEachLane(warp.active, [&](int lane) {
    std::byte* frame = warp.localMemory.data() + lane * warp.launch->kernel.localBytes;
    std::memcpy(frame + to, frame + from, instruction->immediate);
  });
  return instruction + 1;
}

}  // namespace

Handler copyLocalHandler() { return {copyLocal, copyLocal}; }

bool translateMemory(Statement& statement, Assembler& out) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "atom" || opcode == "red") return translateAtomic(statement, opcode == "atom", out);
  if (opcode == "ld" || opcode == "ldu" || opcode == "st") {
    translateTransfer(statement, opcode != "st", out);
  } else if (opcode == "cvta") {
    statement.take("to");
    statement.takeType();
    takeSpace(statement);
    out.move(statement[0], statement[1]);
  } else if (opcode == "membar" || opcode == "fence") {
    takeOrdering(statement);
    out.kernel().hasFence = true;
  } else {
    return false;
  }
  return true;
}

}  // namespace kiln::standin
