#include "runtime/training/metrics.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/error.h"
#include "runtime/files/csv_writer.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr const char* kValidationPrefix = "val_";

}  // namespace

std::vector<std::string> metricNames(const kiln_entry& entry) {
  std::vector<std::string> names;
  for (const kiln_tensor& result : resultsOf(entry)) {
    if (result.rank == 0) names.emplace_back(result.name);
  }
  return names;
}

std::vector<NamedTensor> metricsOf(const Call& call) {
  std::vector<NamedTensor> metrics;
  for (const NamedTensor& result : call.results()) {
    if (result.tensor.shape().empty()) metrics.push_back(result);
  }
  return metrics;
}

std::optional<size_t> metricIndex(const kiln_entry& entry, std::string_view name) {
  const std::vector<std::string> names = metricNames(entry);
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find(names, name, [](const std::string& own) { return kValidationPrefix + own; });
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

std::optional<size_t> lossIndex(const kiln_entry& entry) {
  std::optional<size_t> loss;
  size_t metric = 0;
  for (const kiln_tensor& result : resultsOf(entry)) {
    if (result.rank != 0) continue;
    if (std::string_view(result.name) == "loss" || (!loss && isFloat(toDType(result.dtype)))) loss = metric;
    ++metric;
  }
  return loss;
}

std::string formatExactly(double metric) { return fmt::format("{:.16e}", metric); }

void Means::add(std::span<const NamedTensor> metrics, int64_t weight) {
  sums.resize(metrics.size());
  for (size_t i = 0; i < metrics.size(); ++i)
    sums[i] += metrics[i].tensor.toDouble(0) * static_cast<double>(weight);
  examples += weight;
}

std::vector<double> Means::values() const {
  std::vector<double> means = sums;
  for (double& mean : means) mean /= static_cast<double>(examples);
  return means;
}

MetricsLog::MetricsLog(std::string path, const kiln_entry& training, const kiln_entry* validation,
                       int64_t keptBytes)
    : path_(std::move(path)),
      columns_(metricNames(training)),
      trainingColumns_(columns_.size()),
      length_(keptBytes) {
  if (!validation) return;
  for (const std::string& name : metricNames(*validation)) columns_.push_back(kValidationPrefix + name);
}

void MetricsLog::addStep(int64_t step, int64_t epoch, std::span<const NamedTensor> metrics) {
  std::vector<std::string> values;
  for (const NamedTensor& metric : metrics) values.push_back(metric.tensor.formatElement(0));
  addRow(step, epoch, 0, values);
}

void MetricsLog::addValidation(int64_t step, int64_t epoch, const Means& means) {
  std::vector<std::string> values;
  for (const double mean : means.values()) values.push_back(fmt::format("{:.9g}", mean));
  addRow(step, epoch, trainingColumns_, values);
}

void MetricsLog::addRow(int64_t step, int64_t epoch, size_t firstColumn,
                        std::span<const std::string> values) {
  if (!file_) open();
  std::vector<std::string> cells(columns_.size());
  std::ranges::copy(values, cells.begin() + static_cast<ptrdiff_t>(firstColumn));
  cells.insert(cells.begin(), {std::to_string(step), std::to_string(epoch)});
  write(join(cells, ",") + '\n');
}

void MetricsLog::open() {
  file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_) throw cannotWrite(path_);
  const off_t found = lseek(file_.number(), 0, SEEK_END);
  if (found < length_) length_ = 0;  // This is not the log that the save went with.
  if (found > length_ && ftruncate(file_.number(), length_) != 0) throw cannotWrite(path_);
  if (length_ > 0) return;
  std::vector<std::string> names = {"step", "epoch"};
  names.insert(names.end(), columns_.begin(), columns_.end());
  write(formatHeader(names, ','));
}

void MetricsLog::write(const std::string& line) {
  file_.write(asBytes(line), path_);
  length_ += std::ssize(line);
}

}  // namespace kiln::runtime
