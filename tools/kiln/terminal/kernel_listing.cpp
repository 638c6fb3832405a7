#include "tools/kiln/terminal/kernel_listing.h"

#include <algorithm>

#include "runtime/text.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostShapesShown = 8;
constexpr size_t kLongestFormula = 60;

bool isWanted(const report::Kernel& kernel, const std::string& only) {
  return only.empty() || kernel.answersTo(only);
}

void requireAny(bool found, const std::string& only) {
  if (!found && !only.empty())
    throw Error(Fault::Usage, "there is no kernel {}; leave out --kernel to list them", quote(only));
}

std::string placeName(const report::Place& place) { return fmt::format("{}:{}", place.file, place.line); }

std::vector<std::string> operationsOf(const report::Kernel& kernel) {
  std::vector<std::string> words;
  words.reserve(kernel.operations.size());
  for (const auto& [name, count] : kernel.operations)
    words.push_back(count == 1 ? name : fmt::format("{} x{}", name, count));
  return words;
}

/// "1,536 = 12 * T". A formula with planned symbols, such as `segment.1`, would explain nothing.
std::string formatAmount(const report::Amount& amount) {
  if (amount.formula.empty()) return "known only while running";
  const std::string number = amount.value < 1e18 ? formatCount(static_cast<uint64_t>(amount.value))
                                                 : fmt::format("{:.3g}", amount.value);
  const bool explains = amount.formula.find_first_not_of("0123456789") != std::string::npos &&
                        amount.formula.find('.') == std::string::npos &&
                        amount.formula.size() <= kLongestFormula;
  return explains ? number + " = " + amount.formula : number;
}

std::string formatKernel(const report::Kernel& kernel, int depth, const Painter& paint) {
  const std::string indent(2 * depth, ' ');
  std::string text = "\n" + indent + paint(Style::Strong, kernel.name);
  if (kernel.parent >= 0 && !kernel.function.ends_with(kernel.name))
    text += ", which shares " + kernel.function;
  text += '\n';
  const auto field = [&](std::string_view name, const std::string& value) {
    if (!value.empty())
      text += fmt::format("{}  {} {}\n", indent, paint(Style::Faint, fmt::format("{:<10}", name)), value);
  };
  field("layer", kernel.layer);
  for (const auto& [source, place] : kernel.sources)
    field(place.derivative ? "derivative" : "source",
          paint(Style::Number, placeName(place) + ":") + " " + source);
  if (kernel.operations.empty() && kernel.bytes.formula == "0") return text;
  field("operations", join(operationsOf(kernel)));
  const size_t shown = std::min(kernel.shapes.size(), kMostShapesShown);
  field("shapes",
        join(std::span(kernel.shapes).first(shown)) + (shown < kernel.shapes.size() ? ", ..." : ""));
  field("FLOPs", formatAmount(kernel.flops));
  field("bytes", formatAmount(kernel.bytes));
  return text;
}

std::string headingFor(const InspectedCall& call) {
  std::vector<std::string> sizes;
  sizes.reserve(call.dims.size());
  for (size_t i = 0; i < call.dims.size(); ++i)
    sizes.push_back(fmt::format("{}={}{}", call.entry().dims[i].name, call.dims[i],
                                call.isAssumed[i] ? " (assumed)" : ""));
  return fmt::format("{}\nFLOPs and bytes are for one run of a kernel{}{}.\n", call.entry().signature,
                     sizes.empty() ? "" : ", with ", join(sizes));
}

}  // namespace

std::string formatKernels(std::span<const InspectedCall> calls, const std::string& only,
                          const Painter& paint) {
  std::vector<std::string> entries;
  for (const InspectedCall& call : calls) {
    std::string text;
    std::vector<int> depths;
    for (const report::Kernel& kernel : call.anatomy.kernels) {
      depths.push_back(kernel.parent < 0 || !only.empty() ? 0 : depths[kernel.parent] + 1);
      if (isWanted(kernel, only)) text += formatKernel(kernel, depths.back(), paint);
    }
    if (!text.empty()) entries.push_back(headingFor(call) + text);
  }
  requireAny(!entries.empty(), only);
  return join(entries, "\n");
}

Json kernelsToJson(std::span<const InspectedCall> calls, const std::string& only) {
  Json all = Json::array();
  bool found = false;
  for (const InspectedCall& call : calls) {
    const std::vector<report::Kernel>& kernels = call.anatomy.kernels;
    for (const report::Kernel& kernel : kernels) {
      if (!isWanted(kernel, only)) continue;
      found = true;
      all.push(toJson(kernel)
                   .set("entry", call.entry().name)
                   .set("parent", kernel.parent < 0 ? Json(nullptr) : Json(kernels[kernel.parent].name)));
    }
  }
  requireAny(found, only);
  return all;
}

Json toJson(const report::Kernel& kernel) {
  Json sources = Json::array();
  for (const auto& [text, place] : kernel.sources)
    sources.push(
        Json::object().set("source", placeName(place)).set("text", text).set("derivative", place.derivative));
  Json operations = Json::object();
  for (const auto& [name, count] : kernel.operations) operations.set(name, count);
  Json json = Json::object();
  json.set("name", kernel.name)
      .set("function", kernel.function)
      .set("layer", kernel.layer)
      .set("sources", sources)
      .set("operations", operations)
      .set("shapes", kernel.shapes);
  for (const auto& [key, amount] :
       {std::pair<std::string, report::Amount>{"flops", kernel.flops}, {"bytes", kernel.bytes}})
    json.set(key, amount.formula.empty() ? Json(nullptr) : Json(amount.value))
        .set(key + "_formula", amount.formula);
  return json;
}

}  // namespace kiln::cli
