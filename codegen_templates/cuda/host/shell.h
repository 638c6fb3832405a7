#pragma once

#include "codegen_templates/cuda/host/gpu_model.h"
#include "codegen_templates/library/shell.h"

namespace kn {

const kiln_functions kShell = kShellFor<cuda::GpuModel>;

static cuda::Launcher& launcherOf(GpuCall* call) { return *static_cast<cuda::Launcher*>(call); }

void GpuCall::launch(int kernel, Grid grid, void** arguments) {
  launcherOf(this).launch(kernel, grid, arguments);
}

void GpuCall::callVendor(VendorRequest kind, int device, const void* request) {
  launcherOf(this).callVendor(kind, device, request);
}

void GpuCall::transfer(int target, void* to, int source, const void* from, i64 bytes) {
  launcherOf(this).transfer(target, to, source, from, bytes);
}

void GpuCall::fetch(void* to, int device, const void* from, i64 bytes, u32 readers) {
  launcherOf(this).fetch(to, device, from, bytes, readers);
}

void GpuCall::upload(int device, void* to, const void* from, i64 bytes) {
  launcherOf(this).upload(device, to, from, bytes);
}

void GpuCall::post(int device, int mailbox) { launcherOf(this).post(device, mailbox); }
void GpuCall::follow(int device, int mailbox) { launcherOf(this).follow(device, mailbox); }
void GpuCall::reserveHostTables(i64 count) { launcherOf(this).reserveHostTables(count); }
KernelFrame GpuCall::frameOn(int device) { return launcherOf(this).frameOn(device); }
const u8* GpuCall::tablesOn(int device) { return launcherOf(this).shared->gpus[device].tables; }
void GpuCall::awaitChecks() { launcherOf(this).awaitDevices(launcherOf(this).hasUnreadChecks); }
void GpuCall::awaitAll() { launcherOf(this).awaitDevices(devices); }
void GpuCall::awaitKernel(int site) { launcherOf(this).awaitKernel(site); }
void GpuCall::reportChecks(int waiter, int mailbox) { launcherOf(this).reportChecks(waiter, mailbox); }
void GpuCall::awaitReport(int checker, int mailbox) { launcherOf(this).awaitReport(checker, mailbox); }
bool GpuCall::agreeToCommit() { return launcherOf(this).agreeToCommit(); }

}  // namespace kn
