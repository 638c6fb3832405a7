#include "tests/generator/shrink.h"

#include <algorithm>

namespace kiln::generator {
namespace {

/// The nearest parts inside `code`, at any depth, that are wanted.
void collectParts(const Code& code, const std::function<bool(const Code&)>& isWanted,
                  std::vector<Code>& found) {
  for (const Code& part : code.parts)
    isWanted(part) ? found.push_back(part) : collectParts(part, isWanted, found);
}

class Shrinker {
 public:
  Shrinker(Program& program, const std::function<bool(const Program&)>& isFaulty)
      : program_(program), isFaulty_(isFaulty) {}

  /// Tries each simplification once, and tells whether any was kept.
  bool sweep() {
    hasShrunk_ = false;
    dropEach(program_.calls);
    simplify(program_.body);
    for (Dims& dims : program_.calls)
      for (auto& [name, size] : dims) reduce(size);
    return hasShrunk_;
  }

 private:
  /// Keeps a change to a part of the program if the fault stays.
  template <class Part>
  bool attempt(Part& part, Part simpler) {
    std::swap(part, simpler);
    if (isFaulty_(program_)) return hasShrunk_ = true;
    std::swap(part, simpler);
    return false;
  }

  /// From the end, since later statements need earlier ones.
  template <class Item>
  void dropEach(std::vector<Item>& items) {
    for (size_t i = items.size(); i-- > 0;) {
      std::vector<Item> fewer = items;
      fewer.erase(fewer.begin() + i);
      attempt(items, std::move(fewer));
    }
  }

  void reduce(int64_t& size) {
    for (const int64_t smaller : {int64_t{1}, int64_t{2}, int64_t{3}, size / 8, size / 2})
      if (smaller > 0 && smaller < size && attempt(size, smaller)) return;
  }

  void simplify(Code& code) {
    if (code.isList) dropEach(code.parts);
    if (code.type && !code.parts.empty() && replaceByArgument(code)) return;
    // An expression may become one of its operands, and a loop or a branch one of its blocks.
    std::vector<Code> inner;
    if (!code.isList) {
      collectParts(
          code, [&](const Code& part) { return code.type ? part.type == code.type : part.isList; }, inner);
    }
    for (Code& part : inner)
      if (attempt(code, std::move(part))) return simplify(code);
    for (Code& part : code.parts) simplify(part);
  }

  bool replaceByArgument(Code& code) {
    Code argument = "y" + std::to_string(program_.arguments.size());
    argument.type = code.type;
    program_.arguments.push_back({argument.pattern, *code.type});
    return attempt(code, argument);
  }

  Program& program_;
  const std::function<bool(const Program&)>& isFaulty_;
  bool hasShrunk_ = false;
};

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& isFaulty) {
  Shrinker shrinker(program, isFaulty);
  while (shrinker.sweep()) {
  }
  return program;
}

}  // namespace kiln::generator
