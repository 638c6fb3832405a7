#pragma once

#include "codegen_templates/library/validation.h"

namespace kn {
namespace {

/// Why each thread's last `open` failed, since a failed `open` has no instance to hold its message.
///
/// `thread_local` will not do: in a loaded library its first use allocates, and ends the process if memory
/// has run out, which is the usual reason to be here. So the threads that failed most recently have a slot
/// each.
class OpenFailures {
 public:
  void record(const char* message) { Text(messages_[claimSlot()]) << message; }

  /// This thread's message, or the latest if it has none.
  const char* last() const {
    int latest = 0;
    for (int slot = 0; slot < kSlots; ++slot) {
      if (isOwn(slot)) return messages_[slot];
      if (timeOf(slot) > timeOf(latest)) latest = slot;
    }
    return messages_[latest];
  }

 private:
  static constexpr int kSlots = 64;

  bool isOwn(int slot) const {
    return __atomic_load_n(&owners_[slot], __ATOMIC_RELAXED) == __builtin_thread_pointer();
  }
  i64 timeOf(int slot) const { return __atomic_load_n(&times_[slot], __ATOMIC_RELAXED); }

  /// This thread's slot, or else the one that was written longest ago.
  int claimSlot() {
    const i64 now = __atomic_add_fetch(&clock_, 1, __ATOMIC_RELAXED);
    while (true) {
      int chosen = 0;
      i64 written = timeOf(0);
      for (int slot = 1; slot < kSlots && !isOwn(chosen); ++slot) {
        if (const i64 time = timeOf(slot); time < written || isOwn(slot)) {
          chosen = slot;
          written = time;
        }
      }
      if (__atomic_compare_exchange_n(&times_[chosen], &written, now, false, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED)) {
        __atomic_store_n(&owners_[chosen], __builtin_thread_pointer(), __ATOMIC_RELAXED);
        return chosen;
      }
    }
  }

  i64 clock_ = 0;
  i64 times_[kSlots] = {};
  void* owners_[kSlots] = {};
  Message messages_[kSlots] = {};
};

}  // namespace
}  // namespace kn
