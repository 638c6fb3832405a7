#pragma once

#include "codegen_templates/library/libc.h"

// What the shell uses of the system's threads, declared without their headers.

namespace kn::threads {

struct SignalSet {
  u64 words[16];
};

int createThread(unsigned long* thread, const void* attributes, void* (*start)(void*),
                 void* argument) asm("pthread_create");
int joinThread(unsigned long thread, void** result) asm("pthread_join");
int maskSignals(int how, const SignalSet* set, SignalSet* previous) asm("pthread_sigmask");
int fillSignalSet(SignalSet* set) asm("sigfillset");
int processId() asm("getpid");
int yieldProcessor() asm("sched_yield");
long systemCall(long number, ...) asm("syscall");

#if defined(__aarch64__)
constexpr long kFutexCall = 98;
KN_INLINE void relax() { asm volatile("isb"); }
#else
constexpr long kFutexCall = 202;
KN_INLINE void relax() { asm volatile("pause"); }
#endif
constexpr long kFutexWait = 128;
constexpr long kFutexWake = 129;
constexpr int kSetSignalMask = 2;

/// Threads that start while it lasts inherit a full signal mask, so that the host's handlers run on the
/// host's threads.
class BlockedSignals {
 public:
  [[gnu::always_inline]] BlockedSignals() {
    SignalSet all;
    fillSignalSet(&all);
    maskSignals(kSetSignalMask, &all, &previous_);
  }
  [[gnu::always_inline]] ~BlockedSignals() { maskSignals(kSetSignalMask, &previous_, nullptr); }

 private:
  SignalSet previous_;
};

}  // namespace kn::threads
