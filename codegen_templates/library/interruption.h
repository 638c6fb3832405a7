#pragma once

#include "codegen_templates/library/call.h"
#include "codegen_templates/library/libc.h"

// A long call polls every few microseconds, and a poll asks the host only now and then, since its answer may
// be slow: Python must first get its interpreter lock back.

namespace kn {

constexpr i64 kNanosecondsBetweenAsks = 100'000'000;

/// This clock never needs a system call.
static inline i64 coarseNanoseconds() {
  libc::Time time{};
  libc::getTime(libc::kCoarseMonotonicClock, &time);
  return time.seconds * 1'000'000'000 + time.nanoseconds;
}

static inline void askHost(Call& call) {
  Interrupt& interrupt = call.interrupt;
  if (interrupt.ask(interrupt.context) != 0) call.fail(kInterruptedSite);
  interrupt.due = coarseNanoseconds() + kNanosecondsBetweenAsks;
  interrupt.hasAsked = true;
}

bool Call::poll() {
  if (interrupt.ask == nullptr || interrupt.thread != __builtin_thread_pointer() || failed()) return failed();
  const i64 now = coarseNanoseconds();
  if (interrupt.due == 0) interrupt.due = now + kNanosecondsBetweenAsks;
  if (now >= interrupt.due) askHost(*this);
  return failed();
}

bool Call::commit() {
  // A long call also heeds what has happened since it last asked.
  if (interrupt.hasAsked && !failed()) askHost(*this);
  interrupt.ask = nullptr;
  return !failed();
}

}  // namespace kn
