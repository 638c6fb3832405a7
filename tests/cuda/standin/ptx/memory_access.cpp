#include <algorithm>

#include "tests/cuda/standin/ptx/accessor.h"
#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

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

/// Lanes often all load the same thing. The first and the last then stand for the rest, in races too.
template <class T>
const Instruction* loadLanes(const Instruction* instruction, Warp& warp, Word* registers) {
  const Word* addresses = registers + instruction->inputs[0];
  Word differences = warp.active != kAllLanes;
  for (int lane = 1; lane < kLanes; ++lane) differences |= addresses[lane] ^ addresses[0];
  const bool isOwnMemory = (addresses[0] + instruction->immediate) >> kWindowBits == kLocalWindow;
  if (differences != 0 || isOwnMemory) return accessHandler(Load<T>()).lanes(instruction, warp, registers);
  Accessor memory(*instruction, warp);
  T value = 0;
  for (const int lane : {0, kLanes - 1}) value = memory.load<T>(addresses[0], lane);
  memory.countLoads(kLanes - 2);
  std::fill_n(registers + instruction->result, kLanes, toWord(value));
  return instruction + 1;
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
    return loads ? Handler{loadLanes<T>, accessHandler(Load<T>()).oneLane}
                 : accessHandler(Store<std::make_unsigned_t<T>>());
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
