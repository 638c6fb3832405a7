#include "tools/kiln/terminal/output.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "compiler/support/source.h"
#include "runtime/text.h"
#include "tools/kiln/terminal/colour.h"

namespace kiln::cli {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kShownAtEachEnd = 3;

/// Unlike fmt::print it cannot throw, and there would be nowhere to report that.
void printToStandardError(const std::string& line) {
  std::fprintf(stderr, "%s\n", Painter(stderr).diagnostic(line).c_str());
}

/// In these two, `index` counts the parts of the tensor that start at `axis`.
std::string formatPart(const Tensor& tensor, size_t axis, int64_t index) {
  if (axis == tensor.shape().size()) return tensor.formatElement(index);
  const int64_t size = tensor.shape()[axis];
  const bool shorten = size > 2 * kShownAtEachEnd && (tensor.size() > kMostShownWhole || tensor.size() == 0);
  std::vector<std::string> items;
  for (int64_t i = 0; i < size; ++i) {
    if (shorten && i == kShownAtEachEnd) {
      items.emplace_back("...");
      i = size - kShownAtEachEnd;
    }
    items.push_back(formatPart(tensor, axis + 1, index * size + i));
  }
  const bool innermost = axis + 1 == tensor.shape().size();
  return "[" + join(items, innermost ? ", " : ",\n" + std::string(axis + 1, ' ')) + "]";
}

Json partToJson(const Tensor& tensor, size_t axis, int64_t index) {
  if (axis < tensor.shape().size()) {
    Json items = Json::array();
    const int64_t size = tensor.shape()[axis];
    for (int64_t i = 0; i < size; ++i) items.push(partToJson(tensor, axis + 1, index * size + i));
    return items;
  }
  if (tensor.dtype() == DType::Bool) return tensor.elements<bool>()[index];
  if (tensor.dtype() == DType::I64) return tensor.elements<int64_t>()[index];
  if (!isFloat(tensor.dtype())) return static_cast<int64_t>(tensor.toDouble(index));
  // Through its text, an f32 shows as 0.1 and not as 0.10000000149011612.
  return std::strtod(tensor.formatElement(index).c_str(), nullptr);
}

}  // namespace

void printError(std::string_view message) {
  const bool located = message.substr(0, message.find('\n')).find("error: ") != std::string_view::npos;
  printToStandardError(fmt::format("{}{}", located ? "" : "kiln: error: ", trim(message)));
}

void printWarning(const std::string& message) { printToStandardError("kiln: warning: " + message); }

void printNote(const std::string& message) { printToStandardError("kiln: note: " + message); }

void flushOutput() {
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

std::string formatSeconds(double seconds) {
  for (const auto& [unit, scale] : {std::pair("ns", 1e9), {"us", 1e6}, {"ms", 1e3}}) {
    if (seconds * scale < 999.5) return fmt::format("{:.3g} {}", seconds * scale, unit);
  }
  return fmt::format("{:.2f} s", seconds);
}

std::string formatRepeats(size_t count) { return count > 1 ? formatCount(count) : ""; }

Table::Table(std::string_view alignments, std::vector<std::string> heading)
    : alignments_(alignments), hasHeading_(!heading.empty()) {
  if (hasHeading_) add(std::move(heading));
}

void Table::print() const {
  const Painter paint(stdout);
  std::vector<int> widths(alignments_.size());
  std::vector<bool> isShown(alignments_.size(), !hasHeading_ || rows_.size() == 1);
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], widthOf(row[i]));
      if (&row != rows_.data() && !row[i].empty()) isShown[i] = true;
    }
  }
  for (const auto& row : rows_) {
    std::vector<std::string> cells;
    for (size_t i = 0; i < row.size(); ++i) {
      if (!isShown[i]) continue;
      const std::string padding(widths[i] - widthOf(row[i]), ' ');
      cells.push_back(alignments_[i] == '<' ? row[i] + padding : padding + row[i]);
    }
    const std::string line = join(cells, "  ");
    const std::string trimmed = line.substr(0, line.find_last_not_of(' ') + 1);
    if (hasHeading_ && &row == rows_.data()) {
      fmt::print("{}\n{}\n", paint(Style::Strong, trimmed),
                 paint(Style::Faint, std::string(countCharacters(line), '-')));
    } else {
      fmt::print("{}\n", trimmed);
    }
  }
}

std::string formatTensor(const Tensor& tensor) { return formatPart(tensor, 0, 0); }

Json toJson(const Tensor& tensor) { return partToJson(tensor, 0, 0); }

void printLoops(std::span<const kiln_loop_report> loops) {
  if (loops.empty()) return;
  // Repeated layers have loops that are alike.
  std::vector<std::vector<std::string>> rows;
  std::map<std::vector<std::string>, size_t> counts;
  Table table("<>><>>>", {"Loop", "Count", "Steps", "Schedule", "Snapshots", "Forward steps", "Per step"});
  for (const kiln_loop_report& loop : loops) {
    const double cost =
        static_cast<double>(loop.forward_steps) / static_cast<double>(std::max<int64_t>(loop.steps, 1));
    const std::string period =
        loop.schedule == KILN_SCHEDULE_EVERY ? " " + formatCount(loop.segment_steps) : "";
    const auto count = [](int64_t steps) { return steps < 0 ? "by data" : formatCount(steps); };
    std::vector<std::string> row = {loop.source,
                                    count(loop.steps),
                                    nameOf(loop.schedule) + period,
                                    formatCount(loop.snapshots),
                                    count(loop.forward_steps),
                                    loop.steps < 0 ? "" : fmt::format("{:.2f}", cost)};
    if (counts[row]++ == 0) rows.push_back(std::move(row));
  }
  for (std::vector<std::string>& row : rows) {
    row.insert(row.begin() + 1, formatRepeats(counts[row]));
    table.add(std::move(row));
  }
  fmt::print("\n");
  table.print();
}

}  // namespace kiln::cli
