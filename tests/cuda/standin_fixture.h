#pragma once

#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "tests/cuda/needs_nvrtc.h"
#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/standin.h"

namespace kiln::standin {

struct LaunchShape {
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned sharedBytes = 0;
};

/// Drives the stand-in directly. Each test starts with two new devices, of which the first is current.
class StandinFixture : public NeedsNvrtc {
 protected:
  void SetUp() override;

  /// Starts again, with a change to the configuration.
  void restart(const std::function<void(kiln_standin_config&)>& change = nullptr);
  void use(int device);
  StreamHandle stream() const { return streams_[device_]; }

  /// Loads CUDA C++ onto the current device. KERNEL stands for `extern "C" __global__ void`.
  ModuleHandle load(const std::string& source);
  FunctionHandle kernel(const char* name);

  template <class... Arguments>
  int launch(const char* name, LaunchShape shape, Arguments... arguments) {
    void* pointers[] = {&arguments..., nullptr};
    return cuLaunchKernel(kernel(name), shape.blocks, 1, 1, shape.threads, 1, 1, shape.sharedBytes, stream(),
                          pointers, nullptr);
  }

  Address allocate(size_t bytes);

  template <class T>
  Address upload(const std::vector<T>& values) {
    const Address address = allocate(values.size() * sizeof(T));
    EXPECT_EQ(cuMemcpyHtoDAsync_v2(address, values.data(), values.size() * sizeof(T), stream()), kSuccess);
    return address;
  }

  template <class T>
  std::vector<T> download(Address address, size_t count) {
    std::vector<T> values(count);
    EXPECT_EQ(cuMemcpyDtoHAsync_v2(values.data(), address, count * sizeof(T), stream()), kSuccess);
    EXPECT_EQ(cuStreamSynchronize(stream()), kSuccess);
    return values;
  }

  /// Waits for the current stream, whose work must fail.
  void expectFault(Status status, const std::string& message);

  std::array<ContextHandle, 2> contexts_ = {};
  std::array<StreamHandle, 2> streams_ = {};
  std::array<ModuleHandle, 2> modules_ = {};
  int device_ = 0;
};

}  // namespace kiln::standin
