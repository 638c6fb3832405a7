#include "compiler/codegen/script_printer.h"

#include <fmt/format.h>

#include <unordered_map>

namespace kiln::codegen {
namespace {

std::vector<int32_t> wordsOf(const Numbers& numbers) {
  std::vector<int32_t> words;
  for (const Number& number : numbers) {
    for (int i = 0; i < number.words(); ++i) words.push_back(static_cast<int32_t>(number.bits >> 32 * i));
  }
  return words;
}

}  // namespace

void printScript(FunctionPrinter& printer, const Script& script, const Captures& captures,
                 const std::function<const Callee&(const Step&)>& calleeOf) {
  std::unordered_map<std::string, int> indices;
  std::vector<std::string> steps;
  std::vector<std::string> blocks;
  printer.line("// clang-format off");
  for (const std::vector<Step>& block : script.blocks) {
    printer.line(fmt::format("static const i32 {}[] = {{",
                             blocks.emplace_back(fmt::format("kBlock{}", blocks.size()))));
    for (const Step& step : block) {
      const Callee& callee = calleeOf(step);
      std::vector<int32_t> row = wordsOf(callee.numbers);
      const auto [found, isNew] = indices.try_emplace(callee.symbol, steps.size());
      if (isNew) steps.push_back(fmt::format("    {{{}, {}}},", callee.symbol, row.size()));
      row.insert(row.begin(), found->second);
      printer.line(fmt::format("    {},  // {}", fmt::join(row, ", "), callee.symbol));
    }
    printer.line("    kEndOfBlock};");
  }
  printer.line("static const Step kSteps[] = {");
  for (const std::string& step : steps) printer.line(step);
  printer.line("};");
  printer.line("// clang-format on");
  printer.line(fmt::format("static const i32* const kBlocks[] = {{{}}};", fmt::join(blocks, ", ")));
  printer.line(
      fmt::format("runScript<{}>(frame, kSteps, kBlocks{});", script.localBytes,
                  captures.sizes.empty() ? "" : ", " + printer.expressions().nameOf(captures.sizes.front())));
}

}  // namespace kiln::codegen
