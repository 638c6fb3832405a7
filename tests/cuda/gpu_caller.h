#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <vector>

#include "tests/cuda/standin/functions.h"

namespace kiln::standin {

/// A program that uses one GPU itself, and hands its memory to a model. Its functions make that GPU current.
class GpuCaller {
 public:
  explicit GpuCaller(int device = 0) : device_(device) {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context_, device);
    enter();
    cuStreamCreate(&stream_, kStreamNonBlocking);
  }
  GpuCaller(const GpuCaller&) = delete;
  GpuCaller& operator=(const GpuCaller&) = delete;
  ~GpuCaller() {
    enter();
    for (const Address address : allocations_) cuMemFree_v2(address);
    cuStreamDestroy_v2(stream_);
    cuCtxSetCurrent({});
    cuDevicePrimaryCtxRelease_v2(device_);
  }

  void enter() const { cuCtxSetCurrent(context_); }
  StreamHandle stream() const { return stream_; }

  template <class T>
  T* allocate(size_t count) {
    enter();
    EXPECT_EQ(cuMemAlloc_v2(&allocations_.emplace_back(), count * sizeof(T)), kSuccess);
    return std::bit_cast<T*>(allocations_.back());
  }

  /// The copy is only queued. It starts `offset` elements into its allocation.
  template <class T>
  T* upload(const std::vector<T>& values, StreamHandle stream, size_t offset = 0) {
    T* place = allocate<T>(offset + values.size()) + offset;
    EXPECT_EQ(
        cuMemcpyHtoDAsync_v2(std::bit_cast<Address>(place), values.data(), values.size() * sizeof(T), stream),
        kSuccess);
    return place;
  }

  template <class T>
  T* upload(const std::vector<T>& values) {
    return upload(values, stream_);
  }

  template <class T>
  std::vector<T> download(const T* place, size_t count) const {
    std::vector<T> values(count);
    enter();
    EXPECT_EQ(cuMemcpyDtoHAsync_v2(values.data(), std::bit_cast<Address>(place), count * sizeof(T), stream_),
              kSuccess);
    EXPECT_EQ(cuStreamSynchronize(stream_), kSuccess);
    return values;
  }

 private:
  int device_;
  ContextHandle context_ = {};
  StreamHandle stream_ = {};
  std::vector<Address> allocations_;
};

}  // namespace kiln::standin
