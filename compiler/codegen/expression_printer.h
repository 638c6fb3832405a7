#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "compiler/codegen/captures.h"
#include "compiler/codegen/names.h"
#include "compiler/codegen/numbers.h"
#include "compiler/codegen/table_pool.h"

namespace kiln::codegen {

/// Spells the expressions of one function, and names what they use.
class ExpressionPrinter {
 public:
  using AddLine = std::function<void(const std::string&)>;

  /// Without a variation it prints an outline, which is the same for functions that differ only in names and
  /// numbers. `addLine` puts a definition before the statement at hand.
  ExpressionPrinter(AddLine addLine, TablePool& tables, const Variation* variation)
      : addLine_(std::move(addLine)), tables_(tables), variation_(variation) {}

  bool isOutline() const { return variation_ == nullptr; }
  /// Those that an outline has left open.
  const Numbers& numbers() const { return numbers_; }
  /// The lines that define the constants used so far.
  const std::string& constants() const { return constants_; }

  std::string spell(const schedule::Expr& expr);
  std::string spell(const ir::Size& size);
  std::string spell(const Number& number);

  const std::string& nameOf(const schedule::Buffer* buffer);
  const std::string& nameOf(const schedule::Variable* variable);
  const std::string& nameOf(const std::string& symbol);
  const std::string& nameOf(const ir::Size::AtomPtr& atom);
  std::string newName(std::string_view hint);

  /// These name what the function is given.
  const std::string& receive(const schedule::Buffer* buffer);
  const std::string& receive(const ir::Size::AtomPtr& atom);
  const std::string& receive(const Number& parameter);
  /// For the next of the variation's parameters, if it is read where it is used.
  void receiveAs(std::string text) { numberNames_.push_back(std::move(text)); }

  /// Says that the function declares this array itself.
  void own(const schedule::Buffer* array) { ownArrays_.insert(array); }
  /// The formulas that `print` defines go out of scope after it.
  void inScope(const std::function<void()>& print);

 private:
  std::string spell(const schedule::Apply& apply);
  std::string spellOperand(const schedule::Apply& apply, size_t index);
  std::string spellOffset(const schedule::Buffer* buffer, const ir::Size& offset);
  std::string spellSum(const ir::Size& size, bool constantMayVary);
  bool isInvariant(const ir::Size::Term& term) const;
  std::optional<std::string> varying(const Number& number);

  AddLine addLine_;
  TablePool& tables_;
  const Variation* variation_;
  Numbers numbers_;
  std::string constants_;
  Names identifiers_;
  std::unordered_map<const void*, std::string> names_;
  std::map<std::string, std::string> symbolNames_;
  std::map<ir::Size::AtomPtr, std::string, AtomLess> formulaNames_;
  std::vector<ir::Size::AtomPtr> formulasInScope_;
  std::vector<std::string> numberNames_;  // Of the variation's parameters.
  std::set<ir::Size::AtomPtr, AtomLess> receivedSizes_;
  std::unordered_set<const schedule::Buffer*> ownArrays_;
};

}  // namespace kiln::codegen
