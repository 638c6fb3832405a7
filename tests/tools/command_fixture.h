#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <string>

#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln {

/// Goes before a command, whose writes then fail as on a full disk. ThreadSanitizer would crash on a scratch
/// file of its own, so it gets no folder for one.
inline const std::string kOnAFullDisk = "ulimit -f 1; TMPDIR=/dev/null ";

struct Outcome {
  int status;  ///< Minus the signal's number, if one ended the command.
  std::string out;
  std::string err;
  int64_t peakBytes;

  /// For a command with `--json`: the value at a JSON pointer such as "/loops/0/steps".
  std::string json(const std::string& pointer) const;
  double number(const std::string& pointer) const { return std::stod(json(pointer)); }
};

/// Runs shell commands as a user would: in an empty folder, with `kiln` on the path.
class CommandFixture : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view contents) { writeContents(folder_ / name, contents); }
  std::string read(const std::string& name) { return readContents(folder_ / name); }

  pid_t start(const std::string& command);
  Outcome finish(pid_t process);
  Outcome run(const std::string& command) { return finish(start(command)); }

  Outcome succeed(const std::string& command);
  void expectFailure(const std::string& command, int status, const std::string& message);

  ScratchFolder folder_;
};

}  // namespace kiln
