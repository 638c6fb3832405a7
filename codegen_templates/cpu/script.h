#pragma once

#include "codegen_templates/cpu/frame.h"

// Runs a function that was too long to compile as code. See compiler/codegen/scripts.h.

namespace kn {

/// A few statements, which many rows may run with different numbers.
struct Step {
  void (*run)(const Frame& frame, const i32* numbers);
  i32 words;  ///< That the numbers take.
};

/// A block is a list of rows, each the index of a step and then its numbers. This follows the last.
constexpr i32 kEndOfBlock = -1;

/// One run of such a function.
struct Script {
  enum class Flow : i32 { Next, Break, Return };

  Frame frame;
  const Script* outer;  ///< The script that launched this one.
  const Step* steps;
  const i32* const* blocks;
  u8* locals;  ///< What one step leaves for another.
  Flow flow;
};

template <class T>
KN_INLINE T numberAt(const i32* words) {
  T number;
  __builtin_memcpy(&number, words, sizeof number);
  return number;
}

KN_INLINE const Frame& outerFrame(const Frame& frame) { return frame.script->outer->frame; }

template <class T>
KN_INLINE T* localAt(const Frame& frame, int offset) {
  return reinterpret_cast<T*>(frame.script->locals + offset);
}

template <class T>
KN_INLINE T* bufferAt(const Frame& frame, int index) {
  return frame.buffer<T>(index);
}

template <class T>
KN_INLINE void clearLocal(T* local, i64 count) {
  __builtin_memset(local, 0, count * sizeof(T));
}

KN_INLINE void returnFromScript(const Frame& frame) { frame.script->flow = Script::Flow::Return; }
KN_INLINE void breakFromBlock(const Frame& frame) { frame.script->flow = Script::Flow::Break; }

/// Whether the block that has just run was left by a jump.
KN_INLINE bool hasJumped(const Frame& frame) { return frame.script->flow != Script::Flow::Next; }

/// The same for the body of a loop, where a break ends.
KN_INLINE bool hasLeftLoop(const Frame& frame) {
  const bool hasLeft = hasJumped(frame);
  if (frame.script->flow == Script::Flow::Break) frame.script->flow = Script::Flow::Next;
  return hasLeft;
}

KN_INLINE void runBlock(const Frame& frame, int block) {
  const Step* steps = frame.script->steps;
  for (const i32* row = frame.script->blocks[block]; *row != kEndOfBlock && !hasJumped(frame);) {
    const Step& step = steps[*row];
    step.run(frame, row + 1);
    row += 1 + step.words;
  }
}

/// The first block is the function's body. The first local holds its task, if a team shares it.
template <int kLocalBytes>
KN_INLINE void runScript(const Frame& frame, const Step* steps, const i32* const* blocks, i64 task = 0) {
  alignas(64) u8 locals[kLocalBytes];
  Script script = {frame, frame.script, steps, blocks, locals, Script::Flow::Next};
  script.frame.script = &script;
  *localAt<i64>(script.frame, 0) = task;
  runBlock(script.frame, 0);
}

}  // namespace kn
