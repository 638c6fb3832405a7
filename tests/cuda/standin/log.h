#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace kiln::standin {

/// A file with a JSON object on a line for each thing that a device is asked to do. See docs/cuda.md.
class Log {
 public:
  /// Lines are added to what the file has. An empty path turns the log off.
  void open(const std::string& path);

  void launch(int device, std::string_view kernel, uint64_t blocks, uint64_t threads);
  void call(int device, std::string_view function);
  void copy(int device, std::string_view direction, uint64_t bytes);
  void hostCopy(int device, std::string_view direction, uint64_t bytes, bool isPageable);
  void wait(int device);

 private:
  void write(int device, const std::string& members);

  std::ofstream file_;
};

}  // namespace kiln::standin
