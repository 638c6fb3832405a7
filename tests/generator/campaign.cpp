#include "tests/generator/campaign.h"

#include <fmt/core.h>

#include <sstream>

#include "tests/generator/checking/examine.h"
#include "tests/generator/shrink.h"
#include "tests/generator/writing/generate.h"

namespace kiln::generator {
namespace {

std::string headline(const std::string& subject, const Configuration& configuration, const Fault& fault) {
  std::string text = fmt::format("# {}, in {}: {}\n", subject, configuration.name, fault.kind);
  std::istringstream lines(fault.detail);
  for (std::string line; std::getline(lines, line);) text += "# " + line + "\n";
  return text;
}

}  // namespace

Campaign::Campaign(std::span<const Configuration> configurations, bool shrinks)
    : configurations_(configurations), shrinks_(shrinks) {}

std::vector<std::string> Campaign::check(uint64_t firstSeed, int count) {
  std::vector<Program> programs;
  for (int i = 0; i < count; ++i) programs.push_back(generate(firstSeed + i));
  std::vector<Configuration> due;
  for (const Configuration& configuration : configurations_)
    if (firstSeed / kBatchSize % configuration.period == 0) due.push_back(configuration);

  std::vector<std::string> reports;
  const std::function<void(std::span<const Program>)> search = [&](std::span<const Program> suspects) {
    const Verdict verdict = examine(suspects, due);
    if (!verdict.fault) {
      for (size_t i = 0; i < due.size(); ++i) {
        Total& total = totals_[due[i].name];
        total.programs += suspects.size();
        total.counts.comparisons += verdict.counts[i].comparisons;
        total.counts.inconclusive += verdict.counts[i].inconclusive;
      }
      return;
    }
    const Configuration& configuration = due[verdict.faultyConfiguration];
    if (suspects.size() == 1)
      return reports.push_back(report(suspects.front(), configuration, *verdict.fault));
    const size_t known = reports.size();
    search(suspects.first(suspects.size() / 2));
    search(suspects.subspan(suspects.size() / 2));
    if (reports.size() == known) {
      reports.push_back(
          headline(fmt::format("{} seeds from {}, only together", suspects.size(), suspects.front().seed),
                   configuration, *verdict.fault));
    }
  };
  search(programs);
  return reports;
}

std::string Campaign::report(const Program& program, const Configuration& configuration, Fault fault) const {
  const auto isFaulty = [&](const Program& candidate) {
    const Verdict verdict = examine({&candidate, 1}, {&configuration, 1});
    if (!verdict.fault || verdict.fault->kind != fault.kind) return false;
    fault = *verdict.fault;
    return true;
  };
  // Any ill-formed program is refused, so shrinking would lose the reason.
  const Program shown = shrinks_ && fault.kind != "refused" ? shrink(program, isFaulty) : program;
  return headline(fmt::format("seed {}", program.seed), configuration, fault) + describe(shown);
}

std::string Campaign::summary() const {
  std::string text;
  for (const auto& [name, total] : totals_) {
    text += fmt::format("{}: {} programs passed, in {} comparisons, of which {} were inconclusive\n", name,
                        total.programs, total.counts.comparisons, total.counts.inconclusive);
  }
  return text;
}

}  // namespace kiln::generator
