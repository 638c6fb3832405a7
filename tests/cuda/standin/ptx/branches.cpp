#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/warp.h"

namespace kiln::standin {
namespace {

const Instruction* branch(const Instruction* instruction, Warp&, Word*) {
  return instruction + instruction->immediate;
}

template <bool kExpected>
const Instruction* branchLaneIf(const Instruction* instruction, Warp&, Word* registers) {
  if ((registers[instruction->inputs[0]] & 1) == kExpected) [[likely]]
    return instruction + instruction->immediate;
  return instruction + 1;
}

template <bool kExpected>
const Instruction* branchLanesIf(const Instruction* instruction, Warp& warp, Word* registers) {
  const Word* condition = registers + instruction->inputs[0];
  Word holds = 0;
  for (Word lane = 0; lane < kLanes; ++lane) holds |= (condition[lane] & 1) << lane;
  const LaneMask taken = (kExpected ? holds : ~holds) & warp.active;
  if (taken == 0) return instruction + 1;
  if (taken == warp.active) return instruction + instruction->immediate;
  warp.makeReady(instruction + instruction->immediate, taken);
  warp.makeReady(instruction + 1, warp.active & ~taken);
  return warp.yield;
}

const Instruction* branchLaneBy(const Instruction* instruction, Warp&, Word* registers) {
  return instruction + instruction->immediate + registers[instruction->inputs[0]];
}

const Instruction* branchLanesBy(const Instruction* instruction, Warp& warp, Word* registers) {
  forEachLane(warp.active, [&](int lane) {
    warp.makeReady(branchLaneBy(instruction, warp, registers + lane), LaneMask{1} << lane);
  });
  return warp.yield;
}

const Instruction* finish(const Instruction*, Warp& warp, Word*) { return warp.yield; }

const Instruction* trap(const Instruction*, Warp&, Word*) { throw Failure(kLaunchFailed, "it trapped"); }

}  // namespace

Handler branchHandler() { return {branch, branch}; }

Handler branchIfHandler(bool expected) {
  return expected ? Handler{branchLanesIf<true>, branchLaneIf<true>}
                  : Handler{branchLanesIf<false>, branchLaneIf<false>};
}

Handler branchByHandler() { return {branchLanesBy, branchLaneBy}; }
Handler exitHandler() { return {finish, finish}; }
Handler trapHandler() { return {trap, trap}; }

}  // namespace kiln::standin
