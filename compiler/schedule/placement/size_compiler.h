#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "codegen_templates/library/size_program.h"
#include "compiler/ir/type.h"

namespace kiln::schedule {

using kn::SizeOp;
using kn::Slot;

/// Builds the straight-line program with which a call computes its sizes. Nothing is computed twice, and what
/// is constant is computed now.
class SizeCompiler {
 public:
  struct Symbol {
    std::string name;
    int64_t typicalValue;  // For choices that must be made before the true value is known.
  };

  /// The symbols take the first slots.
  explicit SizeCompiler(const std::vector<Symbol>& symbols);

  Slot symbol(const std::string& name) const;
  Slot constant(int64_t value);
  Slot apply(SizeOp op, Slot left, Slot right);
  Slot compile(const ir::Size& size);

  /// These two count a negative size as 0.
  Slot extent(const ir::Size& size);
  Slot bytes(const ir::Type& type);

  int64_t typicalValue(Slot slot) const { return facts_[slot].typicalValue; }
  Slot slotCount() const { return facts_.size(); }
  const std::vector<kn::SizeStep>& program() const { return program_; }

 private:
  struct Facts {
    int64_t typicalValue;
    bool isConstant;
    bool isNonNegative;
  };

  Slot append(const kn::SizeStep& step, const Facts& facts);
  Slot compile(const ir::Size::AtomPtr& atom);
  bool leavesUnchanged(SizeOp op, Slot operand, Slot other) const;

  std::unordered_map<std::string, Slot> symbols_;
  std::unordered_map<ir::Size::AtomPtr, Slot> atoms_;
  std::map<std::tuple<SizeOp, Slot, int64_t>, Slot> steps_;
  std::vector<kn::SizeStep> program_;
  std::vector<Facts> facts_;
};

}  // namespace kiln::schedule
