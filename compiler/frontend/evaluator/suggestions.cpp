#include "compiler/frontend/evaluator/suggestions.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/frontend/embedded.h"
#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/foreign_names.h"

namespace kiln::frontend {
namespace {

/// Comparing takes quadratic time, and nobody types longer names.
constexpr size_t kLongestName = 64;

/// Counts insertions, deletions, replacements and swaps of neighbours. The case of a letter costs nothing.
size_t editDistance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(a[i - 1] & 0xFF) == std::tolower(b[j - 1] & 0xFF);
  };
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i == 0 || j == 0
                       ? i + j
                       : std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + !same(i, j)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

/// Adds the import of a module that the advice calls.
std::string withImport(std::string_view advice) {
  for (const EmbeddedSource& source : embeddedSources()) {
    const std::string_view module = source.module();
    if (!module.empty() && advice.find(fmt::format("`{}.", module)) != advice.npos)
      return fmt::format(R"({}, with `import "{}" as {}`)", advice, source.name, module);
  }
  return std::string(advice);
}

std::string_view oursFor(std::span<const ForeignNames> table, std::string_view name) {
  const auto row = std::ranges::find_if(table, [&](const ForeignNames& row) { return row.includes(name); });
  return row == table.end() ? "" : row->ours;
}

std::string_view lastPart(std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); }

std::string adviceForBuiltin(const Builtin& builtin) {
  std::vector<std::string_view> required;
  for (const ParameterForm& parameter : builtin.parameters)
    if (!parameter.isOptional) required.push_back(parameter.name);
  if (builtin.restAt) required.insert(required.begin() + std::min(*builtin.restAt, required.size()), "…");
  if (required.empty()) required.emplace_back("…");
  return fmt::format("built-ins need no prefix: write `{}({})`", builtin.name, fmt::join(required, ", "));
}

/// SciPy's `norm.logpdf` is `normal_logpdf`.
std::string adviceForDistribution(std::string_view distribution, std::string_view method) {
  const std::string_view renamed = oursFor(foreignDistributions(), distribution);
  const bool isLogarithm = method.starts_with("log");
  const std::string advice = adviceForLibraryName(
      fmt::format("{}_{}{}", renamed.empty() ? distribution : renamed, isLogarithm ? "" : "log", method));
  return isLogarithm || advice.empty() ? advice : "for its logarithm, " + advice;
}

}  // namespace

NearestName::NearestName(std::string_view written)
    : written_(written), distance_((written.size() + 1) / 3 + 1) {}

void NearestName::consider(std::string_view name) {
  if (name.size() > kLongestName || written_.size() > kLongestName || name == written_) return;
  if (const size_t distance = editDistance(written_, name); distance < distance_) {
    nearest_ = name;
    distance_ = distance;
  }
}

std::string NearestName::hint() const { return nearest_.empty() ? "" : "; did you mean `" + nearest_ + "`?"; }

std::string adviceForForeignName(std::string_view name) {
  const std::string_view last = lastPart(name);
  if (last != name) {
    const std::string_view owner = lastPart(name.substr(0, name.rfind('.')));
    for (const std::string& advice :
         {withImport(oursFor(foreignFunctions(), fmt::format("{}.{}", owner, last))),
          adviceForLibraryName(last, owner), adviceForDistribution(owner, last)})
      if (!advice.empty()) return advice;
    if (const Builtin* builtin = findBuiltin(last)) return adviceForBuiltin(*builtin);
  }
  const std::string_view advice = oursFor(foreignFunctions(), last);
  return advice.empty() ? adviceForLibraryName(last) : withImport(advice);
}

std::string adviceForLibraryName(std::string_view name, std::string_view module) {
  if (name.starts_with('_')) return "";
  const std::string heading = fmt::format("\nfn {}(", name);
  for (const EmbeddedSource& source : embeddedSources()) {
    const size_t start = source.text.find(heading);
    if (start == source.text.npos || source.module().empty() ||
        (!module.empty() && source.module() != module))
      continue;
    const std::string_view rest = source.text.substr(start + heading.size());
    const size_t end = rest.find_first_of("=)");
    const bool hasOptions = rest[end] == '=';
    const std::string_view required = rest.substr(0, hasOptions ? rest.rfind(' ', end) + 1 : end);
    return withImport(
        fmt::format("write `{}.{}({}{})`", source.module(), name, required, hasOptions ? "…" : ""));
  }
  return "";
}

std::string adviceForKeyword(std::string_view keyword, const std::vector<std::string_view>& parameters) {
  for (const ForeignNames& row : foreignKeywords()) {
    if (!row.includes(keyword)) continue;
    if (row.ours.find(' ') != row.ours.npos) return std::string(row.ours);
    if (std::ranges::count(parameters, row.ours) > 0) return fmt::format("did you mean `{}`?", row.ours);
  }
  return "";
}

bool looksLikePackage(std::string_view name) {
  return isForeignPackage(name) || !oursFor(foreignDistributions(), name).empty() ||
         std::ranges::count(embeddedSources(), name, &EmbeddedSource::module) > 0;
}

}  // namespace kiln::frontend
