#pragma once

#include "codegen_templates/cuda/host/gpu_model.h"
#include "codegen_templates/library/shell.h"

namespace kn {

const kiln_functions kShell = kShellFor<cuda::GpuModel>;

static cuda::GpuModel& modelOf(const GpuCall* call) { return *static_cast<cuda::GpuModel*>(call->model); }

void GpuCall::launch(int kernel, Grid grid, void** arguments) {
  modelOf(this).launch(*this, kernel, grid, arguments);
}

void GpuCall::callVendor(VendorRequest kind, int device, const void* request) {
  modelOf(this).callVendor(*this, kind, device, request);
}

void GpuCall::transfer(int toDevice, void* to, int fromDevice, const void* from, i64 bytes) {
  modelOf(this).transfer(*this, toDevice, to, fromDevice, from, bytes);
}

void GpuCall::fetch(void* to, int device, const void* from, i64 bytes) {
  modelOf(this).fetch(*this, to, device, from, bytes);
}

void GpuCall::upload(int device, void* to, const void* from, i64 bytes) {
  modelOf(this).upload(*this, device, to, from, bytes);
}

void GpuCall::reserveHostTables(i64 count) { modelOf(this).reserveHostTables(*this, count); }
KernelFrame GpuCall::frameOn(int device) { return modelOf(this).frameOn(*this, device); }
const u8* GpuCall::tablesOn(int device) { return modelOf(this).tablesOn(device); }
void GpuCall::awaitChecks() { modelOf(this).awaitChecks(*this); }
void GpuCall::awaitAll() { modelOf(this).awaitAll(*this); }
void GpuCall::awaitKernel(int site) { modelOf(this).awaitKernel(*this, site); }

}  // namespace kn
