#pragma once

#include <gtest/gtest.h>

#include "compiler/support/device_error.h"
#include "compiler/toolchain/nvrtc.h"

namespace kiln {

/// Marks the running test as skipped where NVRTC is absent.
inline void skipWithoutNvrtc() {
  try {
    toolchain::nvrtcInfo();
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
}

/// A test that is reported as skipped where NVRTC is absent.
class NeedsNvrtc : public testing::Test {
 protected:
  void SetUp() override { skipWithoutNvrtc(); }
};

}  // namespace kiln
