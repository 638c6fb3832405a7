#include "compiler/onnx/faults.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "compiler/onnx/names.h"

namespace kiln::onnx {
namespace {

constexpr size_t kMaxListedLines = 5;

std::string causeOf(const std::string& text, Span at, const std::vector<std::string>& tensors) {
  std::string cause = text.substr(0, text.find('\n'));
  if (at.file && cause.starts_with(at.place())) cause.erase(0, cause.find(' ', at.place().size()));
  for (const std::string& tensor : tensors) {
    const std::string quoted = "`" + printable(tensor) + "`";
    if (const size_t place = cause.find(quoted); place != std::string::npos)
      cause.erase(place, quoted.size());
  }
  return cause;
}

}  // namespace

void Faults::add(const Diagnostic& fault, Span at, const std::vector<std::string>& tensors) {
  faults_.push_back({fault.what(), causeOf(fault.what(), at, tensors), at.file ? at.line() : 0});
}

std::string Faults::str() const {
  std::set<std::string_view> seen;  // A function's body is translated for each use.
  std::map<std::string_view, size_t> groupOfCause;
  std::vector<std::vector<const Fault*>> groups;
  for (const Fault& fault : faults_) {
    if (!seen.insert(fault.text).second) continue;
    const auto [entry, isNew] = groupOfCause.emplace(fault.cause, groups.size());
    if (isNew) groups.emplace_back();
    groups[entry->second].push_back(&fault);
  }
  std::vector<std::string> texts;
  for (const std::vector<const Fault*>& group : groups) texts.push_back(describeGroup(group));
  return fmt::to_string(fmt::join(texts, "\n"));
}

std::string Faults::describeGroup(const std::vector<const Fault*>& group) {
  std::string text = group.front()->text;
  if (group.size() == 1) return text;
  std::vector<std::string> lines;
  for (size_t i = 0; i < group.size() && i <= kMaxListedLines; ++i)
    lines.push_back(i < kMaxListedLines ? std::to_string(group[i]->line) : "…");
  const std::string count = group.front()->line == 0
                                ? fmt::format(" ({} inputs in all)", group.size())
                                : fmt::format(" ({} nodes: {})", group.size(), fmt::join(lines, ", "));
  return text.insert(std::min(text.find('\n'), text.size()), count);
}

}  // namespace kiln::onnx
