#include "compiler/frontend/frontend.h"
#include "compiler/frontend/syntax/parser.h"
#include "compiler/ir/verifier.h"
#include "compiler/support/diagnostic.h"
#include "tests/fuzz/targets.h"

namespace kiln::fuzz {

bool language(std::string_view input) try {
  // An import could name any file on this machine, so such a model is only parsed.
  if (input.find("import") != std::string_view::npos) {
    frontend::parseFile(SourceFile("input.kiln", std::string(input)));
    return true;
  }
  const ir::Module module = frontend::loadText("input.kiln", std::string(input));
  for (const ir::Function& function : module.functions) ir::verify(function);
  return true;
} catch (const Diagnostic&) {
  return false;
} catch (const ir::SizeOverflow&) {
  return false;
}

}  // namespace kiln::fuzz
