#include "tools/kiln/commands/commands.h"
#include "tools/kiln/model.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

std::vector<std::string> signaturesOf(const CommandLine& line) {
  if (!isLibrary(modelPath(line))) return check(modelSource(line), compileOptions(line)).signatures;
  const Model model(line, Model::Purpose::Report);
  std::vector<std::string> signatures;
  for (const kiln_entry& entry : entriesOf(model.descriptor())) signatures.emplace_back(entry.signature);
  return signatures;
}

int checkModel(const CommandLine& line) {
  line.limitOperands(1);
  const std::vector<std::string> signatures = signaturesOf(line);
  if (line.has("json")) {
    Json::object().set("signatures", signatures).print();
  } else {
    for (const std::string& signature : signatures) fmt::print("{}\n", signature);
  }
  return 0;
}

}  // namespace

Command checkCommand() {
  return {"check", "MODEL", "Check a model, and print each entry's signature", {}, checkModel};
}

}  // namespace kiln::cli
