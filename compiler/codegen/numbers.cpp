#include "compiler/codegen/numbers.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <tuple>

namespace kiln::codegen {
namespace {

/// It wraps, as generated code does.
int64_t differenceOf(uint64_t a, uint64_t b) { return static_cast<int64_t>(a - b); }

/// Numbers that change alike from member to member share a parameter.
Family familyOf(const std::vector<Numbers>& kernels, std::vector<size_t> members) {
  const Numbers& first = kernels[members.front()];
  Variation variation;
  std::map<std::tuple<Number::Kind, ir::DType, std::vector<int64_t>>, int> parameterOf;
  for (size_t place = 0; place < first.size(); ++place) {
    const Number& number = first[place];
    std::optional<Variation::Use>& use = variation.uses.emplace_back();
    const auto differs = [&](size_t member) { return kernels[member][place].bits != number.bits; };
    if (std::ranges::none_of(members, differs)) continue;

    const int64_t origin = number.kind == Number::Kind::Constant ? 0 : number.bits;
    std::vector<int64_t> changes;
    changes.reserve(members.size());
    for (const size_t member : members) changes.push_back(differenceOf(kernels[member][place].bits, origin));
    const auto [found, isNew] =
        parameterOf.try_emplace({number.kind, number.dtype, std::move(changes)}, variation.parameters.size());
    if (isNew) variation.parameters.push_back(place);
    use = {found->second, differenceOf(number.bits, first[variation.parameters[found->second]].bits)};
  }
  return {std::move(members), std::move(variation)};
}

bool isOrdinal(const Number& number) { return number.kind == Number::Kind::Ordinal; }

}  // namespace

Number Number::constant(const ir::Literal& scalar) {
  Number number{Kind::Constant, scalar.dtype(), 0};
  std::memcpy(&number.bits, scalar.bytes().data(), ir::bytesOf(number.dtype));
  return number;
}

ir::Literal Number::literal() const {
  ir::Literal scalar(dtype);
  std::memcpy(scalar.mutableBytes().data(), &bits, ir::bytesOf(dtype));
  return scalar;
}

Numbers Variation::argumentsFor(const Numbers& numbers) const {
  Numbers arguments;
  arguments.reserve(parameters.size());
  for (const size_t place : parameters) arguments.push_back(numbers[place]);
  return arguments;
}

std::vector<Family> familiesOf(const std::vector<Numbers>& kernels, int64_t fewestVariants,
                               int64_t mostConstants) {
  std::map<std::vector<int64_t>, std::vector<size_t>> variants;
  for (size_t i = 0; i < kernels.size(); ++i) {
    std::vector<int64_t> values;
    for (const Number& number : kernels[i]) {
      if (!isOrdinal(number)) values.push_back(number.bits);
    }
    variants[std::move(values)].push_back(i);
  }
  if (std::ssize(variants) >= fewestVariants) {
    std::vector<size_t> all(kernels.size());
    std::iota(all.begin(), all.end(), 0);
    Family family = familyOf(kernels, std::move(all));
    const Numbers arguments = family.variation.argumentsFor(kernels.front());
    if (std::ranges::count(arguments, false, isOrdinal) <= mostConstants) return {std::move(family)};
  }
  std::vector<Family> families;
  families.reserve(variants.size());
  for (auto& [values, members] : variants) families.push_back(familyOf(kernels, std::move(members)));
  return families;
}

}  // namespace kiln::codegen
