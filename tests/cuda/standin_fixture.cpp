#include "tests/cuda/standin_fixture.h"

#include <map>

namespace kiln::standin {

void StandinFixture::SetUp() {
  NeedsNvrtc::SetUp();
  restart();
}

void StandinFixture::restart(const std::function<void(kiln_standin_config&)>& change) {
  kiln_standin_reset();
  ASSERT_EQ(cuInit(0), kSuccess);
  for (const int device : {1, 0}) {
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&contexts_[device], device), kSuccess);
    use(device);
    ASSERT_EQ(cuStreamCreate(&streams_[device], kStreamNonBlocking), kSuccess);
  }
  kiln_standin_config config = kiln_standin_get_config();
  if (change) change(config);
  kiln_standin_configure(&config);
}

void StandinFixture::use(int device) {
  device_ = device;
  ASSERT_EQ(cuCtxSetCurrent(contexts_[device]), kSuccess);
}

ModuleHandle StandinFixture::load(const std::string& source) {
  static std::map<std::string, std::string> compiled;
  std::string& ptx = compiled[source];
  if (ptx.empty()) {
    ptx = toolchain::compileCuda("#define KERNEL extern \"C\" __global__ void\n" + source, "compute_80",
                                 {.lineInfo = true})
              .ptx;
  }
  EXPECT_EQ(cuModuleLoadData(&modules_[device_], ptx.c_str()), kSuccess);
  return modules_[device_];
}

FunctionHandle StandinFixture::kernel(const char* name) {
  FunctionHandle function = {};
  EXPECT_EQ(cuModuleGetFunction(&function, modules_[device_], name), kSuccess);
  return function;
}

Address StandinFixture::allocate(size_t bytes) {
  Address address = 0;
  EXPECT_EQ(cuMemAlloc_v2(&address, bytes), kSuccess);
  return address;
}

void StandinFixture::expectFault(Status status, const std::string& message) {
  EXPECT_EQ(cuStreamSynchronize(stream()), status);
  EXPECT_THAT(kiln_standin_last_fault(), testing::HasSubstr(message));
}

}  // namespace kiln::standin
