#include "tests/tools/command_fixture.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

namespace kiln {

std::string Outcome::json(const std::string& pointer) const {
  return nlohmann::json::parse(out).at(nlohmann::json::json_pointer(pointer)).dump();
}

pid_t CommandFixture::start(const std::string& command) {
  const std::string script =
      fmt::format("cd '{}'; export PATH='{}':$PATH KILN_CACHE_SIZE=0; exec </dev/null >.out 2>.err\n{}",
                  folder_ / "", KILN_COMMAND_FOLDER, command);
  const std::array<const char*, 4> words = {"/bin/sh", "-ec", script.c_str(), nullptr};
  pid_t process = 0;
  const int error =
      posix_spawn(&process, words[0], nullptr, nullptr, const_cast<char**>(words.data()), environ);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
  return process;
}

Outcome CommandFixture::finish(pid_t process) {
  int status = 0;
  rusage usage{};
  wait4(process, &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read(".out"), read(".err"),
          usage.ru_maxrss * 1024};
}

Outcome CommandFixture::succeed(const std::string& command) {
  Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
  return outcome;
}

void CommandFixture::expectFailure(const std::string& command, int status, const std::string& message) {
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, status) << command << "\n" << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr(message)) << command;
}

}  // namespace kiln
