#include "compiler/report/kernel_list.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "compiler/analysis/tile_sizes.h"
#include "compiler/codegen/kernels.h"
#include "compiler/ir/estimate.h"

namespace kiln::report {
namespace {

using schedule::Launch;

template <class T>
void addOnce(std::vector<T>& items, T item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
}

std::string operationName(const ir::Node& node) {
  const auto* reduction = std::get_if<ir::Reduction>(&node.attribute);
  if (!reduction) return std::string(ir::infoOf(node.op).name);
  return std::array{"sum", "prod", "max", "min"}[static_cast<int>(reduction->combiner)];
}

std::vector<CitedLine> sourcesOf(const ir::Origin& own, const schedule::Work& work) {
  const auto keyOf = [](const ir::Origin& origin) {
    const Place place = placeOf(origin);
    return std::tuple(place.derivative, place.file, place.line);
  };
  std::map<decltype(keyOf(own)), ir::Origin> others;
  for (const ir::Node* node : work.operations) others.emplace(keyOf(node->origin), node->origin);
  others.erase(keyOf(own));

  std::vector<CitedLine> lines;
  const auto cite = [&](const ir::Origin& origin) {
    if (origin.span.file) lines.push_back({codegen::excerptOf(origin.span), placeOf(origin)});
  };
  cite(own);
  for (const auto& [key, origin] : others) cite(origin);
  return lines;
}

class KernelLister {
 public:
  KernelLister(const ir::Module& module, const ir::Function& function, const schedule::Entry& entry,
               const KernelFacts& facts)
      : module_(module), tiles_(function), entry_(entry), facts_(facts) {}

  std::vector<Kernel> list() && {
    add({.name = entry_.name, .label = entry_.name, .function = facts_.entryFunction}, entry_.origin,
        entry_.work);
    walk(entry_.body, 0);
    return std::move(kernels_);
  }

 private:
  void walk(const schedule::Block& block, int parent) {
    for (const schedule::Statement& statement : block) {
      const auto* launch = std::get_if<Launch>(&statement);
      if (!launch) {
        for (const schedule::Block* inner : blocksOf(statement)) walk(*inner, parent);
        continue;
      }
      const Launch& inner = innerOf(*launch);
      add({codegen::kernelName(inner), launch->name, facts_.functionOf(inner), parent,
           launch->profileSite.value_or(-1)},
          launch->origin, launch->work);
      walk(inner.body, kernels_.size() - 1);
    }
  }

  void add(Kernel kernel, const ir::Origin& origin, const schedule::Work& work) {
    if (origin.layer >= 0) kernel.layer = module_.layers[origin.layer].name;
    kernel.sources = sourcesOf(origin, work);
    for (const ir::Node* node : work.operations) {
      const std::string name = operationName(*node);
      const auto known = std::ranges::find(kernel.operations, name, &Operation::name);
      ++(known == kernel.operations.end() ? kernel.operations.emplace_back(Operation{name}) : *known).count;
      for (const ir::Values* values : {&node->operands, &node->results}) {
        for (const ir::Value* value : *values) addOnce(kernel.shapes, shownType(value->type));
      }
    }
    kernel.flops = amountOf(work.flops);
    kernel.bytes = amountOf(work.bytes);
    kernels_.push_back(std::move(kernel));
  }

  /// Nothing if it depends on more than the entry's symbols.
  std::optional<double> valueOf(const ir::Size& size) const {
    std::set<std::string> symbols;
    ir::collectSymbols(size, symbols);
    for (const std::string& symbol : entry_.symbols) symbols.erase(symbol);
    if (!symbols.empty()) return std::nullopt;
    try {
      const auto known = [&](const std::string& symbol) {
        return std::optional<ir::Size>(facts_.valueOf(symbol));
      };
      return std::max<int64_t>(ir::substitute(size, known).constantTerm(), 0);
    } catch (const ir::SizeOverflow&) {
      return ir::estimate(size, facts_.valueOf);
    }
  }

  Amount amountOf(const ir::Size& size) const {
    const std::optional<double> value = valueOf(size);
    return value ? Amount{size.str(), *value} : Amount{};
  }

  /// Sizes in the model's own terms stay formulas. Those that tiles and the plan decide become numbers.
  std::string shownType(ir::Type type) const {
    for (ir::Size& size : type.shape) {
      if (size.str().find('.') == std::string::npos) continue;
      if (const auto value = valueOf(tiles_.atMost(size)); value && *value < 0x1p62)
        size = static_cast<int64_t>(*value);
    }
    return type.str();
  }

  const ir::Module& module_;
  analysis::TileBounds tiles_;
  const schedule::Entry& entry_;
  const KernelFacts& facts_;
  std::vector<Kernel> kernels_;
};

}  // namespace

Place placeOf(const ir::Origin& origin) {
  return origin.span.file ? Place{origin.span.file->name(), origin.span.line(), origin.derivative} : Place{};
}

const Launch& innerOf(const Launch& launch) {
  const auto* inner = launch.body.size() == 1 ? std::get_if<Launch>(launch.body.data()) : nullptr;
  return inner && inner->runsPieces() ? *inner : launch;
}

std::vector<Kernel> listKernels(const ir::Module& module, const ir::Function& function,
                                const schedule::Entry& entry, const KernelFacts& facts) {
  return KernelLister(module, function, entry, facts).list();
}

}  // namespace kiln::report
