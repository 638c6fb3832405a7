#include "tools/kiln/profile.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "runtime/model/layer_memory.h"
#include "runtime/text.h"
#include "tools/kiln/terminal/numbered_names.h"
#include "tools/kiln/terminal/output.h"
#include "tools/kiln/terminal/repeats.h"

namespace kiln::cli {
namespace {

constexpr size_t kMostKernelsShown = 25;

double billionsPerSecond(double amount, double seconds) { return seconds > 0 ? amount / seconds * 1e-9 : 0; }

std::string formatRate(double rate) { return rate > 0 ? fmt::format("{:.2f}", rate) : "-"; }

std::vector<std::string> joinCells(std::vector<std::string> first, const std::vector<std::string>& last) {
  first.insert(first.end(), last.begin(), last.end());
  return first;
}

}  // namespace

void KernelCost::add(const KernelCost& other) {
  seconds += other.seconds;
  runs += other.runs;
  flops += other.flops;
  bytes += other.bytes;
}

Profile::Profile(const kiln_descriptor& model, const kiln_stats& stats, int64_t calls, double callSeconds)
    : model_(model), entry_(*stats.entry), layers_(model.layer_count) {
  const kiln_attribution* attribution = attributionOf(model, entry_);
  for (int i = 0; i < entry_.kernel_count; ++i) {
    const kiln_kernel_time& time = stats.kernels[i];
    if (time.runs == 0) continue;
    const kiln_kernel_work work = stats.work != nullptr ? stats.work[i] : kiln_kernel_work{};
    const double runs = static_cast<double>(time.runs) / static_cast<double>(calls);
    const double seconds = static_cast<double>(time.nanoseconds) * 1e-9 / static_cast<double>(calls);
    kernels_.push_back(
        {i,
         attribution ? attribution->kernel_layers[i] : -1,
         {seconds, runs, runs * static_cast<double>(work.flops), runs * static_cast<double>(work.bytes)}});
    seconds_ += seconds;
  }
  std::ranges::sort(kernels_, std::greater(), [](const Kernel& kernel) { return kernel.cost.seconds; });
  // Kernel times are means, so they include interruptions that a median leaves out, and the clock's own cost.
  const double scale = seconds_ > callSeconds ? callSeconds / seconds_ : 1;
  seconds_ *= scale;
  for (Kernel& kernel : kernels_) {
    kernel.cost.seconds *= scale;
    (kernel.layer < 0 ? outside_ : layers_[kernel.layer]).add(kernel.cost);
  }
}

void Profile::print(const LayerOutline& outline) const {
  printLayers(outline);
  printKernels(outline);
}

std::vector<std::string> Profile::cellsOf(const KernelCost& cost) const {
  return {formatSeconds(cost.seconds), fmt::format("{:.1f}%", 100 * cost.seconds / seconds_),
          formatRate(billionsPerSecond(cost.flops, cost.seconds)),
          formatRate(billionsPerSecond(cost.bytes, cost.seconds))};
}

void Profile::printLayers(const LayerOutline& outline) const {
  std::vector<double> weights;
  weights.reserve(layers_.size());
  for (const KernelCost& cost : layers_) weights.push_back(cost.seconds);
  const std::vector<LayerOutline::Row> rows = outline.rows(std::move(weights));
  if (rows.empty()) return;
  const std::vector<KernelCost> costs = outline.withInner(layers_, std::mem_fn(&KernelCost::add));
  Table table("<>>>>>", {"Layer (kind)", "Count", "Time per call", "Share", "GFLOP/s", "GB/s"});
  for (const LayerOutline::Row& row : rows) {
    KernelCost cost;
    for (const int layer : row.layers) cost.add(costs[layer]);
    table.add(joinCells({row.label, formatRepeats(row.layers.size())}, cellsOf(cost)));
  }
  if (outline.includes(-1) && outside_.runs > 0)
    table.add(joinCells({kOutsideLayers, ""}, cellsOf(outside_)));
  fmt::print("\n");
  table.print();
  printOutlineHint(rows);
}

void Profile::printKernels(const LayerOutline& outline) const {
  // In the order of the call, so that the kernels of repeated layers line up.
  std::vector<Kernel> kernels = kernels_;
  std::ranges::sort(kernels, {}, &Kernel::index);
  std::vector<LayerItem> items;
  items.reserve(kernels.size());
  for (const auto& [index, layer, cost] : kernels)
    items.push_back({layer, entry_.kernels[index].source,
                     fmt::format("{} {} {}", stemOf(entry_.kernels[index].name), cost.flops, cost.bytes)});
  std::vector<std::pair<KernelCost, Repeats>> rows;
  for (Repeats& repeats : findRepeats(items, model_, outline, kMostKernelsShown)) {
    KernelCost cost;
    for (const size_t item : repeats.items) cost.add(kernels[item].cost);
    rows.emplace_back(cost, std::move(repeats));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.first.seconds; });
  const size_t shown = outline.showsAll() ? rows.size() : std::min(rows.size(), kMostKernelsShown);

  Table table("<><<>>>>>",
              {"Kernel", "Count", "Layer", "Source", "Runs", "Time per call", "Share", "GFLOP/s", "GB/s"});
  for (const auto& [cost, repeats] : std::span(rows).first(shown)) {
    std::vector<std::string> names;
    for (const size_t item : repeats.items) names.emplace_back(entry_.kernels[kernels[item].index].name);
    table.add(joinCells({mergeNames(names), formatRepeats(names.size()), repeats.layer, repeats.source,
                         formatCount(std::llround(cost.runs))},
                        cellsOf(cost)));
  }
  fmt::print("\n");
  table.print();
  if (rows.size() > shown) fmt::print("and {} more, which --all lists\n", rows.size() - shown);
}

Json Profile::kernelsToJson() const {
  Json kernels = Json::array();
  for (const auto& [index, layer, cost] : kernels_) {
    kernels.push(Json::object()
                     .set("name", entry_.kernels[index].name)
                     .set("index", index)
                     .set("source", entry_.kernels[index].source)
                     .set("layer", layerName(model_, layer))
                     .set("runs", cost.runs)
                     .set("seconds", cost.seconds)
                     .set("flops", cost.flops)
                     .set("bytes", cost.bytes)
                     .set("gflops_per_second", billionsPerSecond(cost.flops, cost.seconds))
                     .set("gigabytes_per_second", billionsPerSecond(cost.bytes, cost.seconds)));
  }
  return kernels;
}

Json Profile::layersToJson() const {
  Json layers = Json::array();
  for (int layer = -1; layer < model_.layer_count; ++layer) {
    const KernelCost& cost = layer < 0 ? outside_ : layers_[layer];
    layers.push(describeLayer(model_, layer)
                    .set("seconds", cost.seconds)
                    .set("flops", cost.flops)
                    .set("bytes", cost.bytes));
  }
  return layers;
}

}  // namespace kiln::cli
