#include "tests/generator/writing/draft.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/interpreter/evaluate.h"

namespace kiln::generator {
namespace {

constexpr int64_t kUsualElements = 3000;
constexpr int64_t kLargeElements = 70'000;
constexpr size_t kMostAxes = 5;
constexpr int kAttempts = 6;

}  // namespace

Draft::Draft(uint64_t seed) : Choices(seed, "program"), program{.seed = seed} {
  real = percent(70) ? DType::F64 : DType::F32;
  isSmooth = real == DType::F64 && percent(60);
  isLarge = percent(6);
  if (real == DType::F32 && percent(30)) real = among({DType::F16, DType::BF16});
  chooseSizes();
}

void Draft::chooseSizes() {
  program.calls.resize(2);
  for (const char* dim : kDimNames) {
    program.calls[0][dim] = percent(12) ? 0 : among({1, 1, 2, 2, 3, 4});
    program.calls[1][dim] = among({2, 3, 5, 7, 8, 9, 16, 17, 17, 33, 65});
  }
  if (isLarge) program.calls[1]["N"] = among({257, 600, 1025, 2049, 4099, 8209, 16411});

  const int constantShare = among({0, 30, 50, 100});
  for (const char* name : kDimNames) {
    const Size dim = Size::symbol(name);
    if (!percent(constantShare)) {
      sizes_.push_back(percent(85) ? dim
                                   : among({dim + 1, dim * 2, dim + Size::symbol("N"), ceilDiv(dim, 2)}));
    } else {
      // Up to 64 elements are kept in registers, and up to 2 KiB on the stack.
      sizes_.emplace_back(percent(50) ? among({1, 2, 3, 3, 4, 5, 6}) : program.calls[1][name]);
    }
  }
  if (percent(2)) sizes_.emplace_back(0);
}

int64_t Draft::least(const Size& size) const {
  int64_t least = INT64_MAX;
  for (const Dims& dims : program.calls) least = std::min(least, interpreter::evaluate(size, dims));
  return least;
}

int64_t Draft::most(const Size& size) const { return -least(-size); }

bool Draft::fits(const Shape& shape, int factor) const {
  int64_t elements = repeats;
  for (const Size& size : shape) elements *= std::max<int64_t>(most(size), 1);
  return shape.size() <= kMostAxes && elements <= factor * (isLarge ? kLargeElements : kUsualElements);
}

Size Draft::sizeBeside(const Shape& shape, int64_t atLeast, int64_t atMost) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Size size = attempt < kAttempts - 2 ? among(sizes_) : between(2, 3);
    if (least(size) >= atLeast && most(size) <= atMost && fits(withLeading(size, shape))) return size;
  }
  return 1;
}

Shape Draft::anyShape() {
  Shape shape;
  for (int rank = among({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank)
    shape.push_back(sizeBeside(shape));
  return shape;
}

Shape Draft::constantShape() {
  Shape shape = anyShape();
  for (Size& size : shape) size = most(size);
  return shape;
}

Type Draft::anyType() {
  if (percent(45)) {
    if (const auto model = find([](const Variable& v) { return isFloat(v.type.dtype); })) return model->type;
  }
  return {percent(88) ? real : among({DType::I64, DType::I64, DType::I32, DType::U8, DType::I8, DType::Bool}),
          anyShape()};
}

Variable Draft::addArgument(const Type& type) {
  program.arguments.push_back({newName("x"), type});
  return globals.emplace_back(Variable{program.arguments.back().name, type, Variable::Kind::Fixed});
}

Variable Draft::addStored(const Type& type) {
  const bool isParam = isFloat(type.dtype) && percent(60);
  const std::string name = newGlobalName(isParam ? "w" : "s");
  program.declarations[name] = fmt::format("{} {}: {}{}", isParam ? "param" : "state", name, type.str(),
                                           names_ % 3 == 0 ? " on right" : "");
  return globals.emplace_back(Variable{name, type, isParam ? Variable::Kind::Param : Variable::Kind::State});
}

std::optional<Variable> Draft::find(const std::function<bool(const Variable&)>& isWanted) {
  std::vector<const Variable*> candidates;
  for (const std::vector<Variable>* scope : {&globals, &locals})
    for (const Variable& variable : *scope)
      if (isWanted(variable) && fits(variable.type.shape)) candidates.push_back(&variable);
  if (candidates.empty()) return std::nullopt;
  return *candidates[std::max(below(candidates.size()), below(candidates.size()))];
}

void Draft::setRead(const std::string& name, bool isRead) {
  for (Variable& variable : locals)
    if (variable.name == name) variable.isRead = isRead;
}

}  // namespace kiln::generator
