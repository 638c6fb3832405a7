#include "tests/generator/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace kiln::generator {
namespace {

std::set<std::string> wordsIn(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c != '_' && std::isalnum(c) == 0; }, ' ');
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

std::string indented(const std::string& text) {
  std::istringstream lines(text);
  std::string result;
  int depth = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) continue;
    depth -= line.front() == '}';
    result += std::string(2 * depth, ' ') + line + "\n";
    depth += line.back() == '{';
  }
  return result;
}

std::string entryText(const Program& program) {
  const std::string body = program.body.text();
  std::set<std::string> words = wordsIn(body);
  std::set<std::string> boundDims;
  std::vector<std::string> arguments, results;
  for (const auto& [name, type] : program.arguments) {
    if (!words.contains(name)) continue;
    arguments.push_back(name + ": " + type.str());
    for (const ir::Size& size : type.shape) {
      collectSymbols(size, words);
      if (size.asSymbol()) boundDims.insert(*size.asSymbol());
    }
  }
  for (const std::string dim : kDimNames)
    if (words.contains(dim) && !boundDims.contains(dim)) arguments.push_back("dim " + dim);
  for (const std::string& result : program.results)
    if (words.contains(result)) results.push_back(result);

  const std::string names = fmt::to_string(fmt::join(results, ", "));
  return fmt::format("export fn {}({}){} {{\n{}\n{}\n}}", program.entryName(), fmt::join(arguments, ", "),
                     names.empty() ? "" : " -> (" + names + ")", body,
                     names.empty() ? "" : "return " + names);
}

}  // namespace

std::string toString(const Dims& dims) {
  std::string text;
  for (const auto& [name, size] : dims) text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, size);
  return text;
}

std::string modelText(std::span<const Program> programs) {
  std::string declarations = fmt::format("dim {}\ndevice left, right\n", fmt::join(kDimNames, ", ")), entries;
  std::set<std::string> declared;
  for (const Program& program : programs) {
    const std::string entry = entryText(program);
    const std::set<std::string> words = wordsIn(entry);
    for (const auto& [name, text] : program.declarations)
      if (words.contains(name) && declared.insert(name).second) declarations += text + "\n";
    entries += "\n" + indented(entry);
  }
  return indented(declarations) + entries;
}

std::string describe(const Program& program) {
  std::string text = modelText({&program, 1});
  for (const Dims& dims : program.calls) text += "# called with " + toString(dims) + "\n";
  return text;
}

}  // namespace kiln::generator
