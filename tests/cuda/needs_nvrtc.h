#pragma once

#include <gtest/gtest.h>

#include "compiler/support/device_error.h"
#include "compiler/toolchain/nvrtc.h"

namespace kiln {

/// A test that is reported as skipped where NVRTC is absent.
class NeedsNvrtc : public testing::Test {
 protected:
  void SetUp() override {
    try {
      toolchain::nvrtcInfo();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

}  // namespace kiln
