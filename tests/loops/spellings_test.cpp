// Each model in tools/benchmark/spellings is one computation in several spellings; all compile alike.

#include <gmock/gmock.h>

#include <regex>

#include "compiler/analysis/costs.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/ir/walk.h"
#include "runtime/model/memory_plan.h"
#include "runtime/model/signature.h"
#include "tests/loops/model.h"
#include "tests/support/file_contents.h"

namespace kiln::loops {
namespace {

using ir::Op;

/// The pairs of words that a pattern with two groups finds.
std::vector<std::pair<std::string, std::string>> pairsIn(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), expression);
       match != std::sregex_iterator(); ++match)
    pairs.emplace_back((*match)[1], (*match)[2]);
  return pairs;
}

/// Calls `visit` on each node that an innermost loop repeats at each step.
void forEachNodeOfAStep(const ir::Region& region, const std::function<void(const ir::Node&)>& visit) {
  for (const ir::Node* node : region.nodes) {
    const bool isInnermost =
        node->op == Op::Loop && std::ranges::none_of(node->regions[0]->nodes,
                                                     [](const ir::Node* inner) { return holdsLoop(*inner); });
    for (const ir::Region* inner : node->regions)
      isInnermost ? forEachNode(*inner, visit) : forEachNodeOfAStep(*inner, visit);
  }
}

class Spellings : public testing::TestWithParam<const char*> {
 protected:
  Spellings() { driver::runPipeline(module, {.verifyEachPass = true}); }

  const ir::Function& entry(const std::string& name) const {
    return *std::ranges::find(module.functions, name, &ir::Function::name);
  }

  /// Each is the plain entry, and then another.
  auto equalEntries() const { return pairsIn(text, "# beside (\\w+)\nexport fn (\\w+)"); }

  int64_t leastBudget(const CompiledModel& compiled, const std::string& name) const {
    const kiln_descriptor& model = compiled.descriptor();
    const kiln_entry& found =
        *std::ranges::find(model.entries, model.entries + model.entry_count, name, &kiln_entry::name);
    const auto sizes = pairsIn(text.substr(0, text.find('\n')), "(\\w+)=(\\d+)");
    runtime::Dims dims;
    for (const kiln_dim& dim : runtime::dimsOf(found))
      dims.push_back(std::stoll(
          std::ranges::find(sizes, dim.name, &std::pair<std::string, std::string>::first)->second));
    return runtime::planMemory(model, found, {.size = sizeof(kiln_options)}, dims).report.min_workspace_bytes;
  }

  const std::string path = fmt::format("tools/benchmark/spellings/{}.kiln", GetParam());
  const std::string text = readContents(path);
  ir::Module module = frontend::loadFile(path);
};

TEST_P(Spellings, GetTheSameThreadsAndProducts) {
  ASSERT_THAT(equalEntries(), testing::SizeIs(testing::Ge(3)));
  for (const auto& [plain, other] : equalEntries()) {
    const Structure expected = Structure::of(entry(plain)), found = Structure::of(entry(other));
    if (other == "with_dims") continue;  // Its last version has threads and routines for any size.
    EXPECT_EQ(found.runsInParallel, expected.runsInParallel) << other;
    EXPECT_EQ(found.productsInSteps, expected.productsInSteps) << other;
    EXPECT_EQ(found.otherProducts, expected.otherProducts) << other;
    EXPECT_EQ(found.packedMatrices, expected.packedMatrices) << other;
  }
}

TEST_P(Spellings, TakeNoLogarithmOfOneScalarAtEachStep) {
  for (const ir::Function& function : module.functions) {
    forEachNodeOfAStep(*function.body, [&](const ir::Node& node) {
      EXPECT_FALSE(node.op == Op::Log && node.result()->rank() == 0) << function.name;
    });
  }
}

TEST_P(Spellings, HaveTheSameLeastBudgetWithinAFactorOfTwo) {
  constexpr int64_t kSlack = 4096;
  const CompiledModel compiled({path});
  for (const auto& [plain, other] : equalEntries())
    EXPECT_LE(leastBudget(compiled, other), 2 * leastBudget(compiled, plain) + kSlack) << other;
}

INSTANTIATE_TEST_SUITE_P(Models, Spellings, testing::Values("garch", "hmm", "kalman", "lstm"),
                         [](const auto& info) { return info.param; });

class SmallSpellings : public Spellings {};

TEST_P(SmallSpellings, HaveAVersionThatCallsNoRoutine) {
  for (const char* name : {"plain", "with_dims", "one_size_larger"}) {
    int inRegisters = 0;
    forEachNode(*entry(name).body, [&](const ir::Node& loop) {
      if (loop.op != Op::Loop) return;
      const auto isInline = [](const ir::Node* node) {
        return infoOf(node->op).lowering != ir::Lowering::Routine && analysis::workOf(*node).isConstant();
      };
      inRegisters += std::ranges::all_of(loop.regions[0]->nodes, isInline) ? 1 : 0;
    });
    EXPECT_GE(inRegisters, 2) << name << " should have a forward and a reverse loop of constant sizes";
  }
}

INSTANTIATE_TEST_SUITE_P(Models, SmallSpellings, testing::Values("hmm", "kalman"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace kiln::loops
