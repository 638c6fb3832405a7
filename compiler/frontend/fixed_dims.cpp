#include "compiler/frontend/fixed_dims.h"

#include <algorithm>

#include "compiler/frontend/evaluator/suggestions.h"
#include "compiler/ir/builder.h"
#include "compiler/support/diagnostic.h"

namespace kiln::frontend {
namespace {

using DimValues = std::map<std::string, int64_t>;

class Specializer {
 public:
  Specializer(ir::Function& function, const DimValues& values) : function_(function), values_(values) {}

  void run() {
    try {
      specialize(*function_.body);
    } catch (const ir::SizeOverflow&) {
      throw Diagnostic(span_,
                       "with the dims that `--dim` fixes, a size here is too large: it overflows 64 bits");
    }
  }

 private:
  void specialize(ir::Size& size) const {
    size = substitute(size, [&](const std::string& symbol) {
      const auto found = values_.find(symbol);
      return found == values_.end() ? std::nullopt : std::optional<ir::Size>(found->second);
    });
  }

  /// Only a region that always fails can have a negative size, and nothing of it runs.
  void specialize(const ir::Values& values) const {
    for (ir::Value* value : values) {
      for (ir::Size& size : value->type.shape) {
        specialize(size);
        if (provablyAtMost(size, 0)) size = 0;
      }
      value->type.bytes();  // Throws if they overflow.
    }
  }

  void specialize(ir::Region& region) {
    specialize(region.parameters);
    for (ir::Node* node : region.nodes) {
      span_ = node->origin.span;
      forEachSize(node->attribute, [&](ir::Size& size) { specialize(size); });
      specialize(node->results);
      for (ir::Region* inner : node->regions) specialize(*inner);
      if (node->op == ir::Op::SizeValue) foldIfConstant(*node);
    }
    std::erase_if(region.nodes, [](const ir::Node* node) {
      return node->op == ir::Op::Require && provablyAtMost(0, node->get<ir::Requirement>().nonNegative);
    });
    if (std::any_of(region.nodes.begin(), region.nodes.end(), alwaysFails)) keepOnlyRequirements(region);
  }

  static void foldIfConstant(ir::Node& node) {
    if (const std::optional<int64_t> number = node.get<ir::Size>().asConstant()) {
      node.op = ir::Op::Constant;
      node.attribute = ir::Literal::ofInteger(ir::DType::I64, *number);
    }
  }

  static bool alwaysFails(const ir::Node* node) {
    return node->op == ir::Op::Require && provablyAtMost(node->get<ir::Requirement>().nonNegative, -1);
  }

  /// The rest may hold windows that do not fit, which later passes must never see as constants.
  void keepOnlyRequirements(ir::Region& region) {
    std::erase_if(region.nodes, [](const ir::Node* node) { return node->op != ir::Op::Require; });
    ir::Builder builder(function_.graph, &region, region.nodes.front()->origin);
    for (ir::Value*& result : region.results) result = builder.zeros(result->type);
  }

  ir::Function& function_;
  const DimValues& values_;
  Span span_ = function_.span;
};

void checkValues(const ir::Module& module, const DimValues& values) {
  for (const auto& [name, value] : values) {
    if (value < 0) throw OptionError("--dim {}={}: a dim cannot be negative", name, value);
    NearestName nearest(name);
    bool known = false;
    for (const ir::Function& function : module.functions) {
      for (const ir::Dim& dim : function.dims) {
        known |= dim.name == name;
        nearest.consider(dim.name);
      }
    }
    if (!known) throw OptionError("--dim {}: no exported function has that dim{}", name, nearest.hint());
  }
}

}  // namespace

void fixDims(ir::Module& module, const DimValues& values) {
  if (values.empty()) return;
  checkValues(module, values);
  for (ir::Function& function : module.functions) {
    for (ir::Dim& dim : function.dims)
      if (const auto found = values.find(dim.name); found != values.end()) dim.fixed = found->second;
    Specializer(function, values).run();
  }
}

}  // namespace kiln::frontend
