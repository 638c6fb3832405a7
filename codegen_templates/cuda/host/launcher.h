#pragma once

#include "codegen_templates/cuda/host/control_block.h"
#include "codegen_templates/cuda/host/gpu.h"
#include "codegen_templates/cuda/host/rendezvous.h"

namespace kn::cuda {
namespace {

constexpr u32 kAllDevices = ~0U;

/// The site of a failure that is another thread's.
constexpr i32 kStoppedSite = __INT32_MAX__;

/// One place in an entry's code where a device tells another how far it has come.
struct Mailbox {
  u32 posted;
  u32 taken;
  Event event;  ///< It is made for each message that concerns a stream, and destroyed by its receiver.
};

/// What the threads of a call have in common.
struct SharedCall {
  struct Fetched {
    i64 value;
    u32 unreadBy;  ///< A bit for each device.
  };

  const kiln_entry* entry;
  Gpu* gpus;
  int gpuCount;
  const i64* control;  ///< The control block as it goes to a device.
  Mailbox* mailboxes;
  Rendezvous rendezvous;
  u32 helperCount;  ///< Only the calling thread reads it.
  u32 helpersAtStart;
  u32 helpersAtCommit;
  u32 helpersAtEnd;
  u32 isCommitted;
  u32 isOver;
  u32 lastLauncher;  ///< The devices of the thread that launched last.
  Fetched fetched[KILN_MAX_DEVICES];
};

/// One thread's side of a call: it gives work to the devices that it serves. See `GpuCall` for its functions.
struct Launcher : GpuCall {
  static bool has(u32 devices, int device) { return (devices >> device & 1U) != 0; }

  /// Shares a failure with the other threads, in either direction, and returns whether there is one. Between
  /// two operations, it also lets the host read the state.
  bool noteFailure() {
    Rendezvous& rendezvous = shared->rendezvous;
    if (isHelper && rendezvous.isPaused()) {
      rendezvous.leave();
      rendezvous.enter();
    }
    hasFailed = hasFailed || !driver->isOk();
    if (hasFailed) rendezvous.stop();
    if (rendezvous.isStopped()) fail(kStoppedSite);
    return hasFailed;
  }

  /// Returns false if the call fails first. Another thread may be looping without end on what a failed check
  /// here has spoiled, so a long wait reads the checks.
  template <class Ready>
  bool awaitOthers(const Ready& isReady) {
    Rendezvous& rendezvous = shared->rendezvous;
    while (!noteFailure() && !isReady()) {
      if (isHelper) rendezvous.leave();
      const bool isWoken = rendezvous.sleepUntil([&] { return isReady() || rendezvous.isStopped(); });
      if (isHelper) rendezvous.enter();
      if (!isWoken && !poll()) awaitDevices(hasUnreadChecks);
    }
    return !hasFailed;
  }

  void launch(int kernel, Grid grid, void** arguments) {
    const Gpu& gpu = shared->gpus[grid.device];
    if (grid.blocks <= 0 || hasFailed) return;
    gpu.enter();
    (*driver)(driver->cuLaunchKernel, gpu.kernels[kernel], minimum(grid.blocks, kMostBlocks), 1, 1,
              grid.threads, 1, 1, 0, gpu.stream, arguments, nullptr);
    noteFailure();
    shareCore();
  }

  /// A library may be missing, or lack memory. But for a product, that comes before the commit, and ends the
  /// call as a failed check does: the driver goes on working, and puts the state back.
  void callVendor(VendorRequest kind, int device, const void* request) {
    Gpu& gpu = shared->gpus[device];
    gpu.enter();
    if (noteFailure()) return;
    gpu.vendors.run(*driver, gpu.stream, kind, request);
    noteFailure();
    shareCore();
    if (kind != VendorRequest::BlasProduct) vendorStatus = driver->takeStatus();
  }

  void upload(int device, void* to, const void* from, i64 bytes) {
    shared->gpus[device].upload(to, from, bytes);
    noteFailure();
  }

  void reserveHostTables(i64 count) {
    if (count <= 0) return;
    const i64 bytes = multiplySizes(count, sizeof(i64));
    hostTables = static_cast<i64*>(allocateFromHeap(nullptr, bytes, KILN_ALIGNMENT));
    if (hostTables == nullptr)
      driver->fail(KILN_OUT_OF_MEMORY)
          << "out of memory: the host lacks " << Bytes{bytes} << " for checkpoints";
    noteFailure();
  }

  KernelFrame frameOn(int device) {
    const ControlBlock block(*shared->entry);
    const Gpu& gpu = shared->gpus[device];
    auto* words = reinterpret_cast<i64*>(gpu.lasting);
    if (!has(hasControl, device)) gpu.upload(words, shared->control, block.bytes());
    hasControl |= 1U << device;
    hasUnreadChecks |= 1U << device;
    return {workspace, block.offsets(words), block.arenaBytes(words), ControlBlock::failure(words),
            ControlBlock::stepCounts(words)};
  }

  /// Waits once for each of some devices, and brings the control blocks that their kernels may have written.
  /// A check on a device came before any that the host has failed, since the host stops at once.
  void awaitDevices(u32 awaited) {
    const u32 read = awaited & hasUnreadChecks;
    for (int device = 0; device < shared->gpuCount; ++device) {
      const Gpu& gpu = shared->gpus[device];
      if (has(read, device))
        gpu.download(gpu.inbox, gpu.lasting, ControlBlock(*shared->entry).writtenBytes());
    }
    i64 firstSite = kTooLarge;
    for (int device = 0; device < shared->gpuCount; ++device) {
      if (has(awaited, device)) shared->gpus[device].finish();
      if (!has(read, device) || !driver->isOk()) continue;
      const KernelFailure& found = *ControlBlock::failure(static_cast<i64*>(shared->gpus[device].inbox));
      if (found.siteAfter == 0 || found.siteAfter > firstSite) continue;
      firstSite = found.siteAfter;
      hasFailed = true;
      failure = {static_cast<i32>(firstSite - 1), {found.values[0], found.values[1], found.values[2]}};
    }
    hasUnreadChecks &= ~read;
    noteFailure();
  }

  void awaitKernel(int site) {
    for (int i = 0; i < shared->gpuCount; ++i) shared->gpus[i].finish();
    if (driver->isOk() || isBlamed) return;
    isBlamed = true;
    const kiln_kernel& kernel = shared->entry->kernels[site];
    driver->addToMessage() << '\n' << kernel.source << ": in the kernel `" << kernel.name << '`';
    noteFailure();
  }

  void fetch(void* to, int device, const void* from, i64 bytes, u32 readers) {
    SharedCall::Fetched& fetched = shared->fetched[device];
    const auto unreadBy = [&] { return Rendezvous::read(fetched.unreadBy); };
    if (!has(devices, device)) {
      if (!awaitOthers([&] { return (unreadBy() & devices) != 0; })) return;
      __builtin_memcpy(to, &fetched.value, bytes);
      return shared->rendezvous.add(fetched.unreadBy, -(readers & devices));
    }
    const Gpu& gpu = shared->gpus[device];
    gpu.download(gpu.inboxValues, from, bytes);
    awaitDevices(hasUnreadChecks | 1U << device);
    if (hasFailed) return;
    __builtin_memcpy(to, gpu.inboxValues, bytes);
    if ((readers & ~devices) == 0 || !awaitOthers([&] { return unreadBy() == 0; })) return;
    __builtin_memcpy(&fetched.value, to, bytes);
    shared->rendezvous.add(fetched.unreadBy, readers & ~devices);
  }

  /// Tells whoever reads the mailbox of the work that the device has now.
  void post(int device, int number) {
    if (hasFailed) return;
    const Gpu& gpu = shared->gpus[device];
    Mailbox& mailbox = shared->mailboxes[number];
    gpu.enter();
    (*driver)(driver->cuEventCreate, &mailbox.event, kEventWithoutTiming);
    (*driver)(driver->cuEventRecord, mailbox.event, gpu.stream);
    if (!noteFailure()) shared->rendezvous.add(mailbox.posted);
  }

  /// Later work of the device waits for the work that is posted.
  void follow(int device, int number) {
    const Gpu& gpu = shared->gpus[device];
    Mailbox& mailbox = shared->mailboxes[number];
    if (!take(mailbox)) return;
    gpu.enter();
    (*driver)(driver->cuStreamWaitEvent, gpu.stream, mailbox.event, 0);
    Driver::anyway(driver->cuEventDestroy_v2, mailbox.event);
    mailbox.event = nullptr;
    noteFailure();
  }

  void transfer(int target, void* to, int source, const void* from, i64 bytes) {
    const Gpu& gpu = shared->gpus[target];
    if (!hasFailed) gpu.copy(to, gpu.context, from, shared->gpus[source].context, bytes);
    noteFailure();
  }

  void reportChecks(int waiter, int mailbox) {
    if (has(devices, waiter)) return;
    awaitDevices(hasUnreadChecks);
    if (!hasFailed) shared->rendezvous.add(shared->mailboxes[mailbox].posted);
  }

  void awaitReport(int checker, int mailbox) {
    if (!has(devices, checker)) take(shared->mailboxes[mailbox]);
  }

  /// A new thread may be put on its maker's core, where it would wait while that fills a queue.
  void awaitStart() {
    if (isHelper) return shared->rendezvous.add(shared->helpersAtStart);
    awaitOthers([&] { return Rendezvous::read(shared->helpersAtStart) == shared->helperCount; });
  }

  bool agreeToCommit() {
    if (hasCommitted) return !noteFailure();
    if (isHelper) {
      if (!noteFailure()) shared->rendezvous.add(shared->helpersAtCommit);
      hasCommitted = awaitOthers([&] { return Rendezvous::read(shared->isCommitted) != 0; });
    } else {
      hasCommitted =
          awaitOthers([&] { return Rendezvous::read(shared->helpersAtCommit) == shared->helperCount; }) &&
          commit();
      if (hasCommitted) shared->rendezvous.add(shared->isCommitted);
    }
    return hasCommitted;
  }

  /// No thread leaves before all have run the entry, since it may yet have to read its checks.
  void awaitEnd() {
    if (isHelper) {
      if (!noteFailure()) shared->rendezvous.add(shared->helpersAtEnd);
      awaitOthers([&] { return Rendezvous::read(shared->isOver) != 0; });
    } else if (shared->helperCount > 0) {
      awaitOthers([&] { return Rendezvous::read(shared->helpersAtEnd) == shared->helperCount; });
      shared->rendezvous.add(shared->isOver);
    }
  }

  SharedCall* shared;
  Driver* driver;  ///< Each thread has its own, since it keeps the first error.
  bool isHelper;
  bool hasCommitted;
  bool isBlamed;
  u32 hasControl;  ///< A bit for each device.
  u32 hasUnreadChecks;
  kiln_status vendorStatus;
  i64 streak;  ///< Its launches since another thread's last.

 private:
  /// Two threads may be on one core, where each would fill its queue while the other's device idles. One that
  /// launches alone gives way, less and less often in case the others are just waiting.
  void shareCore() {
    constexpr i64 kFirstYield = 8;
    if (devices == kAllDevices) return;
    streak =
        __atomic_exchange_n(&shared->lastLauncher, devices, __ATOMIC_RELAXED) == devices ? streak + 1 : 1;
    if (streak >= kFirstYield && (streak & (streak - 1)) == 0) threads::yieldProcessor();
  }

  bool take(Mailbox& mailbox) {
    if (!awaitOthers([&] { return Rendezvous::read(mailbox.posted) != mailbox.taken; })) return false;
    ++mailbox.taken;
    return true;
  }
};

}  // namespace
}  // namespace kn::cuda
