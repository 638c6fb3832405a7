#pragma once

#include <span>

#include "runtime/include/kiln/abi.h"
#include "runtime/json.h"
#include "runtime/model/memory_plan.h"
#include "runtime/tensor.h"
#include "tools/kiln/command_line.h"

namespace kiln::cli {

/// Writes an error to standard error, as "kiln: error: …" unless it already begins with its place in a model.
void printError(std::string_view message);
void printWarning(const std::string& message);
void printNote(const std::string& message);

/// Throws if standard output could not take all that was printed.
void flushOutput();

/// "830 ns", "1.52 ms", "2.1 s".
std::string formatSeconds(double seconds);

/// Nothing for one, so that a table without repeats has no such column.
std::string formatRepeats(size_t count);

/// Text in aligned columns. One that has nothing under its heading is left out.
class Table {
 public:
  /// `alignments` has `<` or `>` for each column.
  Table(std::string_view alignments, std::vector<std::string> heading = {});

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  void print() const;

 private:
  std::string_view alignments_;
  bool hasHeading_;
  std::vector<std::vector<std::string>> rows_;
};

/// Nested lists, as NumPy shows them. The middle of a large tensor is left out.
std::string formatTensor(const Tensor& tensor);
Json toJson(const Tensor& tensor);
using runtime::toJson;

void printLoops(std::span<const kiln_loop_report> loops);

}  // namespace kiln::cli
