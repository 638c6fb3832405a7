#pragma once

#include <gmock/gmock.h>

#include "runtime/error.h"
#include "runtime/files/tensor_file.h"
#include "runtime/text.h"
#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln::runtime {

/// "f32[2] 1.5 2".
inline std::string describe(const Tensor& tensor) {
  std::string text = tensor.formatType();
  for (int64_t i = 0; i < tensor.size(); ++i) text += " " + tensor.formatElement(i);
  return text;
}

class FileFixture : public testing::Test {
 protected:
  StoredArray open(const std::string& location, DType dtype = DType::F32, size_t rank = 2) {
    return openArray(folder_ / location, {"x", dtype, rank},
                     [&](const std::string& text) { warnings_.push_back(text); });
  }

  /// Describes what a file with these contents is read as, or gives the error without the folder's name.
  std::string read(const std::string& location, std::string_view contents, DType dtype = DType::F32,
                   size_t rank = 2) {
    writeContents(folder_ / location.substr(0, location.find(':')), contents);
    warnings_.clear();
    try {
      return describe(open(location, dtype, rank).read(dtype));
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::Input) << error.what();
      return std::string(error.what()).substr((folder_ / "").size());
    }
  }

  std::string write(const std::string& name, const std::vector<NamedTensor>& tensors) {
    AtomicFile file(folder_ / name);
    writeTensors(file, tensors);
    file.commit();
    return readContents(folder_ / name);
  }

  ScratchFolder folder_;
  std::vector<std::string> warnings_;
};

}  // namespace kiln::runtime
