// Checks Kiln against itself on random programs. See docs/testing.md.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "tests/generator/campaign.h"
#include "tests/generator/writing/generate.h"

namespace kiln::generator {
namespace {

constexpr uint64_t kProgramsPerSummary = 100;

constexpr const char* kUsage = R"(usage: kiln_generator check FIRST_SEED COUNT [CONFIGURATION...]
       kiln_generator find FIRST_SEED COUNT [CONFIGURATION...]
       kiln_generator show FIRST_SEED COUNT

`check` prints each fault as a shrunk program, `find` does not shrink them, and `show` only prints the programs.
Configurations that are named take every program; otherwise each takes its share.)";

uint64_t numberIn(std::string_view word) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || end != word.end()) throw std::invalid_argument(kUsage);
  return number;
}

int runCampaign(Campaign campaign, uint64_t first, uint64_t count) {
  int faults = 0;
  for (uint64_t done = 0; done < count;) {
    const uint64_t size = std::min(Campaign::kBatchSize, count - done);
    for (const std::string& report : campaign.check(first + done, size)) {
      fmt::print("{}\n", report);
      ++faults;
    }
    done += size;
    if (done == count || done % kProgramsPerSummary == 0)
      fmt::print("{} programs, {} faults\n{}\n", done, faults, campaign.summary());
    std::fflush(stdout);
  }
  return faults == 0 ? 0 : 1;
}

int runCommand(std::span<const std::string_view> words) {
  if (words.size() < 3) throw std::invalid_argument(kUsage);
  const uint64_t first = numberIn(words[1]), count = numberIn(words[2]);
  if (words[0] == "show") {
    for (uint64_t i = 0; i < count; ++i) fmt::print("{}\n", describe(generate(first + i)));
    return 0;
  }
  if (words[0] != "check" && words[0] != "find") throw std::invalid_argument(kUsage);
  std::vector<Configuration> chosen;
  for (const std::string_view name : words.subspan(3)) chosen.push_back(configurationNamed(name));
  return runCampaign({chosen.empty() ? configurations() : chosen, words[0] == "check"}, first, count);
}

}  // namespace
}  // namespace kiln::generator

int main(int argc, char** argv) try {
  return kiln::generator::runCommand(std::vector<std::string_view>(argv + 1, argv + argc));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
