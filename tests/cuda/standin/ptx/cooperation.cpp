#include <algorithm>
#include <functional>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"
#include "tests/cuda/standin/ptx/launch.h"

namespace kiln::standin {
namespace {

/// These handlers look across lanes, so they reach registers through the warp.
Handler acrossLanes(Step step) { return {step, step}; }

Word* lanesOf(Warp& warp, Register index) { return warp.registers.data() + index; }

const Instruction* waitAtBarrier(const Instruction* instruction, Warp& warp, Word*) {
  Launch& launch = *warp.launch;
  if (launch.barrier && launch.barrier != instruction) {
    throw Failure(kLaunchFailed, "other threads wait at a different barrier, at {}",
                  describePlace(launch.kernel.text, launch.barrier->position));
  }
  launch.barrier = instruction;
  warp.atBarrier |= warp.active;
  return warp.yield;
}

const Instruction* synchronizeBlock(const Instruction* instruction, Warp& warp, Word* registers) {
  return warp.launch->request.dropsBarriers ? instruction + 1 : waitAtBarrier(instruction, warp, registers);
}

const Instruction* voteAtBarrier(const Instruction* instruction, Warp& warp, Word* registers) {
  forEachLane(warp.active,
              [&](int lane) { warp.launch->votes += lanesOf(warp, instruction->inputs[0])[lane] & 1; });
  return waitAtBarrier(instruction, warp, registers);
}

/// Gives the number of votes; or, if its immediate says so, whether every thread voted.
const Instruction* readVotes(const Instruction* instruction, Warp& warp, Word*) {
  const Launch& launch = *warp.launch;
  const Word result = instruction->immediate ? launch.votesAtLastBarrier == launch.request.block.count()
                                             : launch.votesAtLastBarrier;
  forEachLane(warp.active, [&](int lane) { lanesOf(warp, instruction->result)[lane] = result; });
  return instruction + 1;
}

/// Lets lanes go on once all that they name have come. Its immediate says whether it is `__syncwarp()`.
const Instruction* meetNamedLanes(const Instruction* instruction, Warp& warp, Word*) {
  const bool ordersWrites = instruction->immediate != 0;
  if (ordersWrites && warp.launch->request.dropsBarriers) return instruction + 1;
  LaneMask arrived = warp.active;
  if (const auto group = std::ranges::find(warp.parked, instruction, &LaneGroup::next);
      group != warp.parked.end()) {
    arrived |= group->lanes;
    warp.parked.erase(group);
  }
  LaneMask complete = 0;
  forEachLane(arrived, [&](int lane) {
    const LaneMask named = lanesOf(warp, instruction->inputs[0])[lane] & warp.existing;
    if ((named >> lane & 1) == 0)
      throw Failure(kLaunchFailed, "lane {} is not in its own mask {:#010x}", lane, named);
    if ((named & ~arrived) == 0) complete |= LaneMask{1} << lane;
  });
  warp.launch->races.meet(warp.firstThread, complete, ordersWrites);
  if (complete != arrived) warp.parked.push_back({instruction, arrived & ~complete});
  if (complete == warp.active) return instruction + 1;
  warp.makeReady(instruction + 1, complete);
  return warp.yield;
}

const Instruction* readActiveLanes(const Instruction* instruction, Warp& warp, Word*) {
  forEachLane(warp.active, [&](int lane) { lanesOf(warp, instruction->result)[lane] = warp.active; });
  return instruction + 1;
}

/// Each lane's result is `Function` of all lanes' values, the lanes that it names, and its own input or
/// number.
template <class Function>
Handler collective(Function) {
  return acrossLanes([](const Instruction* instruction, Warp& warp, Word*) {
    std::array<Word, kLanes> values;
    std::copy_n(lanesOf(warp, instruction->inputs[0]), kLanes, values.begin());
    forEachLane(warp.active, [&](int lane) {
      const LaneMask named = lanesOf(warp, instruction->inputs[1])[lane] & warp.active;
      lanesOf(warp, instruction->result)[lane] =
          Function()(values.data(), named, lanesOf(warp, instruction->inputs[2])[lane]);
    });
    return instruction + 1;
  });
}

LaneMask ballotOf(const Word* values, LaneMask named) {
  LaneMask ballot = 0;
  forEachLane(named, [&](int lane) { ballot |= (values[lane] & 1) << lane; });
  return ballot;
}

Handler voteHandler(std::string_view mode) {
  if (mode == "any")
    return collective([](const Word* values, LaneMask named, Word) { return ballotOf(values, named) != 0; });
  if (mode == "all")
    return collective(
        [](const Word* values, LaneMask named, Word) { return ballotOf(values, named) == named; });
  if (mode == "ballot")
    return collective([](const Word* values, LaneMask named, Word) { return ballotOf(values, named); });
  return collective(
      [](const Word* values, LaneMask named, Word) { return ballotOf(values, named) % named == 0; });
}

template <class T, class Combine>
Handler reductionHandler(Combine) {
  return collective([](const Word* values, LaneMask named, Word) {
    T total = values[std::countr_zero(named)];
    forEachLane(named & (named - 1),
                [&](int lane) { total = Combine()(total, static_cast<T>(values[lane])); });
    return total;
  });
}

template <class T>
Handler reductionHandler(std::string_view mode) {
  if (mode == "min") return reductionHandler<T>([](T a, T b) { return std::min(a, b); });
  if (mode == "max") return reductionHandler<T>([](T a, T b) { return std::max(a, b); });
  if (mode == "and") return reductionHandler<Word>(std::bit_and());
  if (mode == "or") return reductionHandler<Word>(std::bit_or());
  return mode == "xor" ? reductionHandler<Word>(std::bit_xor()) : reductionHandler<Word>(std::plus());
}

template <class T>
Handler matchHandler() {
  return collective([](const Word* values, LaneMask named, Word own) {
    LaneMask equal = 0;
    forEachLane(named, [&](int lane) {
      equal |= LaneMask{static_cast<T>(values[lane]) == static_cast<T>(own)} << lane;
    });
    return equal;
  });
}

/// The lane that a shuffle reads, or -1 if that is outside the reader's segment. `Pick` chooses it.
template <bool kGoesUp, class Pick>
Handler sourceLaneHandler(Pick) {
  return lanewise([](int32_t lane, int32_t argument, int32_t control) {
    const int32_t segment = control >> 8 & 31;
    const int32_t bound = (lane & segment) | (control & 31 & ~segment);
    const int32_t source = Pick()(lane, argument & 31, segment);
    return (kGoesUp ? source >= bound : source <= bound) ? source : -1;
  });
}

Handler sourceLaneHandler(std::string_view mode) {
  if (mode == "up") return sourceLaneHandler<true>([](int lane, int by, int) { return lane - by; });
  if (mode == "down") return sourceLaneHandler<false>([](int lane, int by, int) { return lane + by; });
  if (mode == "bfly") return sourceLaneHandler<false>([](int lane, int by, int) { return lane ^ by; });
  return sourceLaneHandler<false>(
      [](int lane, int index, int segment) { return (lane & segment) | (index & ~segment); });
}

void emitShuffle(Statement& statement, Register named, Assembler& out) {
  constexpr Register kLane = kLaneIndex * kRegisterStride;
  const Register picked = out.compute(sourceLaneHandler(statement.takeAny({"up", "down", "bfly", "idx"})),
                                      {kLane, statement[2], statement[3]});
  const Register source = out.compute(
      lanewise([](int32_t other, int32_t own) { return other < 0 ? own : other; }), {picked, kLane});
  out.emit(collective([](const Word* values, LaneMask lanes, Word lane) {
             constexpr Word kUndefined = 0x7fff7fff;
             return lanes >> lane & 1 ? values[lane] : kUndefined;
           }),
           statement[0], {statement[1], named, source});
  if (const std::vector<Register>& results = statement.operands[0].parts; results.size() == 2) {
    out.emit(lanewise([](int32_t other) { return other >= 0; }), results[1], {picked});
  }
}

bool translateBarrier(Statement& statement, Assembler& out) {
  statement.take("cta");
  statement.take("aligned");
  if (statement.take("warp") && statement.take("sync")) {
    out.emit(acrossLanes(meetNamedLanes), 0, {statement[0]}).immediate = 1;
  } else if (statement.operands.size() == 1 && statement.take("sync")) {
    out.emit(acrossLanes(synchronizeBlock));
  } else if (statement.operands.size() == 3 && statement.take("red")) {
    const std::string_view mode = statement.takeAny({"popc", "and", "or"});
    statement.takeType();
    out.emit(acrossLanes(voteAtBarrier), 0, {statement[2]});
    out.emit(acrossLanes(readVotes), statement[0]).immediate = mode == "and";
    if (mode == "or") out.emit(lanewise([](Word votes) { return votes != 0; }), statement[0], {statement[0]});
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool translateCooperation(Statement& statement, Assembler& out) {
  const std::string_view opcode = statement.opcode;
  if (opcode == "bar" || opcode == "barrier") return translateBarrier(statement, out);
  if (opcode == "activemask") {
    out.emit(acrossLanes(readActiveLanes), statement[0]);
    return statement.take("b32");
  }
  if (opcode != "shfl" && opcode != "vote" && opcode != "redux" && opcode != "match") return false;
  const Type type = statement.takeType();
  if (!statement.take("sync") || type.isFloat()) return false;
  const Register named = statement[statement.operands.size() - 1];
  out.emit(acrossLanes(meetNamedLanes), 0, {named});
  if (opcode == "shfl") {
    emitShuffle(statement, named, out);
    return true;
  }
  Handler handler;
  if (opcode == "vote") {
    handler = voteHandler(statement.takeAny({"any", "all", "ballot", "uni"}));
  } else if (opcode == "redux") {
    const std::string_view mode = statement.takeAny({"add", "min", "max", "and", "or", "xor"});
    handler = type.isSigned() ? reductionHandler<int32_t>(mode) : reductionHandler<uint32_t>(mode);
  } else {
    statement.take("any");
    handler = type.bits == 64 ? matchHandler<uint64_t>() : matchHandler<uint32_t>();
  }
  out.emit(handler, statement[0], {statement[1], named, statement[1]});
  return true;
}

}  // namespace kiln::standin
