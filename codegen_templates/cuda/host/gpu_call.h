#pragma once

#include "codegen_templates/cuda/kernel_frame.h"
#include "codegen_templates/cuda/vendor_table.h"
#include "codegen_templates/library/call.h"

// What the CUDA shell does for the host code of an entry. Work is queued on the device's stream. Once the
// driver has refused something, the call counts as failed, and then these queue nothing.

namespace kn {

/// The model's kernels.
struct GpuCode {
  const char* architectures;  ///< "sm_80, sm_90"
  i32 imageCount;
  const void* const* images;  ///< Cubins, the newest first, and then PTX.
  i32 kernelCount;
  const char* const* kernels;
  u32 vendorLibraries;  ///< The `bitOf` each that the model is sure to call.
  bool allowsTf32;
  const u8* tables;  ///< The large constants, of which each device gets a copy.
  i64 tableBytes;
};

KN_SHARED extern const GpuCode kGpuCode;

struct Grid {
  int device;
  i64 blocks;  ///< As many as would have work. Kernels make do with fewer.
  int threads;
};

/// Its arguments are the host's, followed by their copies on the devices. Its other pointers are the
/// devices'.
struct GpuCall : Call {
  KN_SHARED void launch(int kernel, Grid grid, void** arguments);
  /// `request` is the struct of that name.
  KN_SHARED void callVendor(VendorRequest kind, int device, const void* request);
  /// It is the target's work.
  KN_SHARED void transfer(int target, void* to, int source, const void* from, i64 bytes);
  /// Leaves word of all the work that the device has now.
  KN_SHARED void post(int device, int mailbox);
  /// Makes the device's later work follow what another posts.
  KN_SHARED void follow(int device, int mailbox);
  /// Waits for the device. The threads of all the `readers` call it, and get the same value.
  KN_SHARED void fetch(void* to, int device, const void* from, i64 bytes, u32 readers);
  KN_SHARED void upload(int device, void* to, const void* from, i64 bytes);
  KN_SHARED void reserveHostTables(i64 count);
  /// For a kernel that is about to be launched.
  KN_SHARED KernelFrame frameOn(int device);
  KN_SHARED const u8* tablesOn(int device);

  /// Waits for the kernels that may have failed a check, and fails the call if one did.
  KN_SHARED void awaitChecks();
  /// The same, but it waits for all work.
  KN_SHARED void awaitAll();
  /// Waits for all devices, and blames one of the entry's kernels for any fault.
  KN_SHARED void awaitKernel(int site);
  /// Awaits the checks, and tells the waiter's thread if they have passed.
  KN_SHARED void reportChecks(int waiter, int mailbox);
  KN_SHARED void awaitReport(int checker, int mailbox);
  /// As `commit`, once every thread has come this far.
  KN_SHARED bool agreeToCommit();

  bool synchronizes;
  bool writesState;  ///< From here on, an error of the driver leaves the state undefined.
  u32 devices;       ///< A bit for each that this thread serves.
  i64* hostTables;   ///< On the heap, until the entry returns.
};

}  // namespace kn
