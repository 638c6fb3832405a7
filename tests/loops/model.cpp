#include "tests/loops/model.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "compiler/driver/pipeline.h"
#include "compiler/frontend/frontend.h"

namespace kiln::loops {
namespace {

using namespace ir;

std::string outlineOf(const Region& region) {
  std::string outline;
  for (const Node* node : region.nodes) {
    std::string inner;
    for (const Region* nested : node->regions) inner += outlineOf(*nested);
    switch (node->op) {
      case Op::Loop: outline += "L"; break;
      case Op::Tile: outline += node->get<TileForm>().parallel ? "P" : "T"; break;
      case Op::Matmul: outline += "m"; break;
      case Op::Conv:
      case Op::ConvInputGradient:
      case Op::ConvFilterGradient: outline += "c"; break;
      case Op::Pack: outline += "k"; break;
      default: break;
    }
    if (!inner.empty()) outline += "[" + inner + "]";
  }
  return outline;
}

}  // namespace

Model::Model(const std::string& text, std::string_view lastPass, bool optimize)
    : module_(frontend::loadText("test.kiln", text)) {
  driver::runPipeline(module_, {.optimize = optimize, .verifyEachPass = true, .lastPass = lastPass});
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

std::string Model::outline() const { return outlineOf(*function().body); }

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
