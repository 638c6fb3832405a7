#include "tests/loops/model.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::loops {
namespace {

using namespace ir;

void describe(const Region& region, bool inStep, Structure& structure) {
  for (const Node* node : region.nodes) {
    const auto* tile = std::get_if<TileForm>(&node->attribute);
    if (tile && inStep && !holdsLoop(*node)) {
      structure.tilesSteps = true;
    } else if (tile) {
      const std::string* size = tile->size.asSymbol();
      const bool isSegment = size && size->starts_with("segment");
      const bool holdsSteps = std::ranges::count(node->regions[0]->nodes, Op::Loop, &Node::op) > 0;
      structure.runsInParallel |= tile->parallel;
      structure.batchesSteps |= !tile->parallel && !isSegment && holdsSteps;
      structure.tilesForCache |= !tile->parallel && !holdsLoop(*node) && Tile::of(*node).coversExtent();
    }
    if (node->op == Op::Matmul || infoOf(node->op).work == WorkRule::Taps)
      ++(inStep ? structure.productsInSteps : structure.otherProducts);
    if (node->op == Op::Pack) ++structure.packedMatrices;
    for (const Region* inner : node->regions) describe(*inner, inStep || node->op == Op::Loop, structure);
  }
}

}  // namespace

Structure Structure::of(const Function& function) {
  Structure structure;
  describe(*function.body, false, structure);
  return structure;
}

void PrintTo(const Structure& structure, std::ostream* out) {
  const auto& [parallel, batches, tiles, tilesSteps, inSteps, others, packed] = structure;
  *out << fmt::format(
      "{{.runsInParallel = {}, .batchesSteps = {}, .tilesForCache = {}, .tilesSteps = {}, "
      ".productsInSteps = {}, .otherProducts = {}, .packedMatrices = {}}}",
      parallel, batches, tiles, tilesSteps, inSteps, others, packed);
}

Model::Model(const std::string& text, std::string_view lastPass, bool optimize, const Target& target)
    : Model(frontend::loadText("test.kiln", text), lastPass, optimize, target) {}

Model::Model(Module module, std::string_view lastPass, bool optimize, const Target& target)
    : module_(std::move(module)) {
  driver::runPipeline(module_,
                      {.target = target, .optimize = optimize, .verifyEachPass = true, .lastPass = lastPass});
}

interpreter::Outcome Model::run(const interpreter::Symbols& symbols) const {
  std::mt19937 random(7);
  const auto draw = [&](const Type& type) {
    Literal literal = interpreter::zerosOf(type, symbols);
    for (int64_t i = 0; i < literal.size(); ++i)
      literal.setFloat(i, isFloat(type.dtype) ? (random() % 1999 - 999.0) / 1000 : random() % 3);
    return literal;
  };
  interpreter::Literals arguments;
  for (const Port& argument : function().arguments) arguments.push_back(draw(argument.type));
  interpreter::Literals stored;
  for (const StoredTensor& tensor : module_.stored) stored.push_back(draw(tensor.type));
  return interpreter::run(function(), arguments, symbols, stored);
}

void expectSameResults(const interpreter::Outcome& found, const interpreter::Outcome& expected) {
  ASSERT_EQ(found.failure.has_value(), expected.failure.has_value());
  ASSERT_EQ(found.results.size(), expected.results.size());
  for (size_t result = 0; result < found.results.size(); ++result) {
    const Literal& a = found.results[result];
    const Literal& b = expected.results[result];
    ASSERT_EQ(a.shape(), b.shape());
    const double tolerance = a.dtype() == DType::F32 ? 1e-4 : 1e-10;
    for (int64_t i = 0; i < a.size(); ++i) {
      if (a.floatAt(i) == b.floatAt(i)) continue;
      ASSERT_NEAR(a.floatAt(i), b.floatAt(i), tolerance * (1 + std::abs(b.floatAt(i))))
          << "element " << i << " of result " << result;
    }
  }
}

}  // namespace kiln::loops
