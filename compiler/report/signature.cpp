#include "compiler/report/signature.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/training/tally.h"

namespace kiln::report {
namespace {

std::string spell(const ir::Literal& scalar) {
  if (scalar.dtype() == ir::DType::Bool) return fmt::to_string(scalar.integerAt(0) != 0);
  if (!isFloat(scalar.dtype())) return fmt::to_string(scalar.integerAt(0));
  return isSingle(scalar.dtype()) ? fmt::to_string(static_cast<float>(scalar.floatAt(0)))
                                  : fmt::to_string(scalar.floatAt(0));
}

std::vector<std::string> spell(const std::vector<ir::Port>& ports) {
  std::vector<std::string> items;
  items.reserve(ports.size());
  for (const ir::Port& port : ports) {
    items.push_back(port.name + ": " + port.type.str() +
                    (port.defaultValue ? " = " + spell(*port.defaultValue) : ""));
  }
  return items;
}

}  // namespace

std::string signatureOf(const ir::Function& function) {
  std::vector<std::string> parameters = spell(function.arguments);
  std::vector<ir::Dim> dims = function.dims;
  std::sort(dims.begin(), dims.end(),
            [](const ir::Dim& a, const ir::Dim& b) { return a.position < b.position; });
  for (const ir::Dim& dim : dims) {
    if (dim.position >= 0) parameters.insert(parameters.begin() + dim.position, "dim " + dim.name);
  }
  const std::string head = fmt::format("{}({})", function.name, fmt::join(parameters, ", "));
  std::vector<std::string> results = spell(function.results);
  std::erase_if(results, [](const std::string& result) { return result.starts_with(runtime::kTallyPrefix); });
  return results.empty() ? head : fmt::format("{} -> ({})", head, fmt::join(results, ", "));
}

}  // namespace kiln::report
