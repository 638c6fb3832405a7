#include <algorithm>
#include <csignal>
#include <cstdio>

#include "compiler/api/failure.h"
#include "compiler/driver/compile.h"
#include "runtime/text.h"
#include "tools/kiln/commands/commands.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

void printOverview(std::span<const Command> commands) {
  fmt::print(
      "Kiln compiles tensor programs and their gradients into native libraries.\n\n"
      "Usage: kiln COMMAND [options]\n\n");
  Table table("<<<");
  for (const Command& command : commands) table.add({"", command.name, command.summary});
  table.print();
  fmt::print("\n`kiln COMMAND --help` lists a command's options.\n");
}

int dispatch(std::vector<std::string> words) {
  const std::vector<Command> commands = {buildCommand(),   checkCommand(),   runCommand(),
                                         trainCommand(),   summaryCommand(), memoryCommand(),
                                         inspectCommand(), benchCommand(),   doctorCommand()};
  if (words.empty()) throw Error(Fault::Usage, "name a command; `kiln --help` lists them");
  if (words[0] == "help" && words.size() == 2) words = {words[1], "--help"};
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    printOverview(commands);
    return 0;
  }
  if (words[0] == "--version") {
    fmt::print("kiln {}\n", toolchainInfo().kilnVersion);
    return 0;
  }
  const auto command =
      std::ranges::find_if(commands, [&](const Command& each) { return each.name == words[0]; });
  if (command == commands.end()) {
    throw Error(Fault::Usage, "there is no command {}; `kiln --help` lists them", quote(words[0]));
  }
  const CommandLine line = parseCommandLine(*command, {words.begin() + 1, words.end()});
  if (!line.has("help")) return command->run(line);
  fmt::print("{}", helpText(*command));
  return 0;
}

int runAndReport(const std::vector<std::string>& words) {
  try {
    const int status = dispatch(words);
    flushOutput();
    return status;
  } catch (const std::exception&) {
    const Exception error = explainFailure();
    const int status = static_cast<int>(error.fault());
    printError(error.what());
    if (std::ranges::find(words, "--json") != words.end() && !std::ferror(stdout)) {
      Json::object().set("error", error.what()).set("status", status).print();
    }
    return status;
  }
}

}  // namespace
}  // namespace kiln::cli

int main(int count, char** words) {
  // A closed pipe and a limit on file sizes are then errors like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return kiln::cli::runAndReport({words + 1, words + count});
  } catch (const std::bad_alloc&) {
    return static_cast<int>(kiln::runtime::Fault::Memory);
  } catch (const std::exception&) {  // Even the report of a failure could not be written.
    return static_cast<int>(kiln::runtime::Fault::Input);
  }
}
