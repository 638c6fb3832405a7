#pragma once

#include <optional>

#include "runtime/files/descriptor.h"
#include "runtime/model/instance.h"

namespace kiln::runtime {

/// An entry's metrics are its scalar results.
std::vector<std::string> metricNames(const kiln_entry& entry);
std::vector<NamedTensor> metricsOf(const Call& call);

/// The place of a metric among the entry's. The name may start with `val_`, as it does in the log.
std::optional<size_t> metricIndex(const kiln_entry& entry, std::string_view name);

/// The place among the metrics of the one named `loss`, or else of the first float.
std::optional<size_t> lossIndex(const kiln_entry& entry);

/// A literal that is read back as the same number.
std::string formatExactly(double metric);

/// Means of metrics over batches, each weighted by its examples.
struct Means {
  int64_t examples = 0;
  std::vector<double> sums;

  void add(std::span<const NamedTensor> metrics, int64_t weight);
  std::vector<double> values() const;
};

/// A CSV file with a row for each step and for each validation. It is not touched before the first row.
class MetricsLog {
 public:
  /// Keeps the first `keptBytes` of an existing file: the rows up to the save that is being resumed.
  MetricsLog(std::string path, const kiln_entry& training, const kiln_entry* validation, int64_t keptBytes);

  void addStep(int64_t step, int64_t epoch, std::span<const NamedTensor> metrics);
  void addValidation(int64_t step, int64_t epoch, const Means& means);

  /// The file's length, all of which has reached the operating system.
  int64_t length() const { return length_; }

 private:
  void addRow(int64_t step, int64_t epoch, size_t firstColumn, std::span<const std::string> values);
  void open();
  void write(const std::string& line);

  std::string path_;
  std::vector<std::string> columns_;
  size_t trainingColumns_;
  int64_t length_;
  Descriptor file_;
};

}  // namespace kiln::runtime
