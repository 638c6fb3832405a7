#pragma once

#include <stdint.h>

// How a test controls the stand-in for NVIDIA's driver and libraries. See docs/cuda.md.

#ifdef __cplusplus
extern "C" {
#endif

/// Each number starts as the environment variable of its name, such as KILN_STANDIN_MEMORY_BYTES, if that is
/// set.
typedef struct kiln_standin_config {
  int64_t devices;           ///< 2.
  int64_t memory_bytes;      ///< Of each device: 4 GiB.
  int64_t capability;        ///< 90, for sm_90.
  int64_t driver_version;    ///< 13000, for CUDA 13.0.
  int64_t extra_work_bytes;  ///< 0: what cuSOLVER and cuFFT ask for beyond their usual work areas.
  int64_t unconverged;       ///< 0: the `info` of `syevd` and `gesvd`.
  int64_t peer_access;       ///< 1: devices can reach each other.
  int64_t global_races;      ///< 1: races are sought in global memory, as they always are in shared memory.
  int64_t drop_barriers;     ///< 1 skips every `__syncthreads()` and `__syncwarp()`.
  int64_t drop_waits;        ///< 1 skips every cuStreamWaitEvent.
  /// The call that fails, counting from 1 since the last configuration; 0 for none. A call that releases,
  /// waits or sets the context still does its work.
  int64_t fail_call;
  int64_t fail_status;        ///< What it returns: 999. That of a device's fault, such as 700, is sticky.
  const char* fail_function;  ///< If not null, only calls of this function are counted.
  int64_t dry_run;            ///< 1 checks and logs work, but runs none. Copies to the host bring zeros.
  const char* log;            ///< If not null, the file to which each launch, call, copy and wait is added.
  /// A bit for each device whose queues are full: whoever gives it work or waits for it is held until the bit
  /// is cleared. No variable sets it.
  int64_t stalled_devices;
} kiln_standin_config;

typedef struct kiln_standin_counters {
  // What was made and has not been released by its maker.
  int64_t allocations;
  int64_t allocated_bytes;
  int64_t pinned_allocations;
  int64_t modules;
  int64_t streams;
  int64_t events;
  int64_t blas_handles;
  int64_t solver_handles;
  int64_t fft_plans;
  int64_t context_retains;
  // Totals since the last reset.
  int64_t calls;
  int64_t injected_failures;
  int64_t misuses;  ///< Calls refused as wrong.
  int64_t launches;
  int64_t blocks;        ///< Of all launches.
  int64_t global_loads;  ///< The values that their threads have loaded from global memory.
  int64_t products;
  int64_t synchronizations;
  int64_t bytes_to_device;
  int64_t bytes_to_host;
  int64_t bytes_within_device;
  int64_t bytes_peer_to_peer;
  int64_t bytes_through_host;  ///< Between devices, without peer access.
} kiln_standin_counters;

/// Forgets everything, as if the process were new, except that cuInit need not be called again.
void kiln_standin_reset(void);

kiln_standin_config kiln_standin_get_config(void);
void kiln_standin_configure(const kiln_standin_config* config);

kiln_standin_counters kiln_standin_get_counters(void);

/// The device's fault, or else the last misuse, or else "". It was also written to standard error.
const char* kiln_standin_last_fault(void);

#ifdef __cplusplus
}
#endif
