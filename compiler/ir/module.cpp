#include "compiler/ir/module.h"

namespace kiln::ir {

std::vector<std::string> Function::symbols() const {
  std::vector<std::string> names;
  names.reserve(dims.size());
  for (const Dim& dim : dims) names.push_back(dim.name);
  names.insert(names.end(), {kWorkersSymbol, kQuotaSymbol, kReplaysSymbol, kLeanSymbol, kUnboundedSymbol});
  for (const Tape& tape : tapes) {
    if (!tape.segment.empty()) names.insert(names.end(), {tape.segment, tape.slots});
  }
  return names;
}

}  // namespace kiln::ir
