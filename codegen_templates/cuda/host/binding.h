#pragma once

#include "codegen_templates/cuda/host/driver.h"

// Which GPU each of a model's devices is.

namespace kn::cuda {

/// The declared device that `text` starts with, followed by `=`; or -1.
static inline int deviceNamedBy(const kiln_descriptor& model, const char* text) {
  for (int device = 0; device < model.device_count; ++device) {
    const size_t length = __builtin_strlen(model.devices[device]);
    if (__builtin_strncmp(text, model.devices[device], length) == 0 && text[length] == '=') return device;
  }
  return -1;
}

/// Reads `left=cuda:1`, or `cuda:1` for every device. Returns what follows, or null if it is neither.
static inline const char* readBinding(const kiln_descriptor& model, const char* text, i64* ordinals) {
  constexpr char kScheme[] = "cuda:";
  const int named = deviceNamedBy(model, text);
  if (named >= 0) text = __builtin_strchr(text, '=') + 1;
  if (__builtin_strncmp(text, kScheme, sizeof kScheme - 1) != 0) return nullptr;
  text += sizeof kScheme - 1;
  if (*text < '0' || *text > '9') return nullptr;
  char* end = nullptr;
  const i64 ordinal = libc::parseInteger(text, &end, 10);
  for (int device = 0; device < detailsOf(model).gpuCount; ++device) {
    if (named < 0 || device == named) ordinals[device] = ordinal;
  }
  return *end == ',' ? end + 1 : *end == '\0' ? end : nullptr;
}

/// Leaves -1 for the devices that the text does not bind.
static inline void readBindings(Driver& driver, const kiln_descriptor& model, const char* text,
                                i64* ordinals) {
  for (int device = 0; device < detailsOf(model).gpuCount; ++device) ordinals[device] = -1;
  for (const char* rest = text; rest != nullptr && *rest != '\0';) {
    rest = readBinding(model, rest, ordinals);
    if (rest != nullptr) continue;
    Text message = driver.fail(KILN_INVALID_ARGUMENT);
    message << "cannot read the devices `" << text << "`; write `cuda:0`";
    for (int device = 0; device < model.device_count; ++device)
      message << (device == 0 ? ", or `" : ",") << model.devices[device] << "=cuda:" << i64{device};
    message << (model.device_count > 0 ? "`" : "");
  }
}

/// Unbound devices take the GPUs in order, wrapping round.
static inline void completeBindings(Driver& driver, const kiln_descriptor& model, i64* ordinals) {
  int count = 0;
  const Result started = driver.ask(driver.cuInit, 0);
  if (started != kNoDevice) driver.check(driver.cuInit.name, started);
  if (started != kNoDevice) driver(driver.cuDeviceGetCount, &count);
  if (driver.isOk() && count == 0)
    driver.fail(KILN_DEVICE_ERROR) << "NVIDIA's driver finds no GPU; build the model with `--target cpu`";
  for (int device = 0, unbound = 0; driver.isOk() && device < detailsOf(model).gpuCount; ++device) {
    if (ordinals[device] < 0) ordinals[device] = unbound++ % count;
    if (ordinals[device] < count) continue;
    driver.fail(KILN_DEVICE_ERROR) << "there is no cuda:" << ordinals[device]
                                   << "; the last GPU here is cuda:" << i64{count - 1};
  }
}

}  // namespace kn::cuda
