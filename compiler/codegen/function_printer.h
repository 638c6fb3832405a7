#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "compiler/codegen/captures.h"
#include "compiler/codegen/citations.h"
#include "compiler/codegen/names.h"
#include "compiler/codegen/numbers.h"
#include "compiler/codegen/scripts.h"
#include "compiler/codegen/table_pool.h"

namespace kiln::codegen {

/// How to run a kernel or a step.
struct Callee {
  std::string symbol;
  Captures captures;
  Numbers numbers;  // What tells it from the others that have this function.
};

/// Spells one function of the loop IR as C++, or as CUDA C++.
class FunctionPrinter {
 public:
  using CalleeOf = std::function<const Callee&(const schedule::Launch&)>;

  /// Without a variation it prints an outline, which is the same for functions that differ only in names,
  /// comments and numbers.
  FunctionPrinter(CalleeOf calleeOf, TablePool& tables, const Variation* variation, Citations citations)
      : calleeOf_(std::move(calleeOf)), tables_(tables), variation_(variation), citations_(citations) {}

  /// The lines above the function.
  std::string heading(const ir::Origin& origin);
  std::string parameters(const Callee& kernel, bool isOnGpu);
  /// Also prints the lines in which the step finds its numbers and its sizes.
  std::string stepParameters(const Step& step, const Numbers& numbers);
  void print(const schedule::Block& block);
  void line(const std::string& text);
  /// The statements printed, after the constants that they use.
  std::string text() const { return constants_ + text_ + directive(); }
  /// Those that the text has left open.
  const Numbers& numbers() const { return numbers_; }
  const std::string& nameOf(const ir::Size::AtomPtr& atom);

 private:
  bool isOutline() const { return variation_ == nullptr; }
  void print(const schedule::Allocate& allocate);
  void print(const schedule::Define& define);
  void print(const schedule::Bind& bind);
  void print(const schedule::Assign& assign);
  void print(const schedule::Evaluate& evaluate);
  void print(const schedule::For& loop);
  void print(const schedule::If& branch);
  void print(schedule::Jump jump);
  void print(const schedule::Launch& launch);
  std::string directive() const { return citations_ == Citations::Directives ? directiveFor(origin_) : ""; }
  void cite(const ir::Origin& origin);
  void indented(const schedule::Block& block);

  std::string spell(const schedule::Expr& expr);
  std::string spell(const ir::Size& size);
  std::string spellTerms(const ir::Size& size);
  std::string spell(const schedule::Apply& apply);
  std::string spellOpenly(const schedule::Expr& operand);
  std::string spell(const Number& number);
  std::string spellOffset(const schedule::Buffer* buffer, const ir::Size& offset);
  std::optional<std::string> varying(const Number& number);
  std::vector<std::string> arguments(const Callee& kernel, const schedule::Grid* grid);

  std::string declare(const Number& parameter);
  std::string declare(const ir::Size::AtomPtr& captured);

  const std::string& nameOf(const schedule::Buffer* buffer);
  const std::string& nameOf(const schedule::Variable* variable);
  const std::string& nameOf(const std::string& symbol);
  std::string newName(std::string_view hint);

  CalleeOf calleeOf_;
  TablePool& tables_;
  const Variation* variation_;
  Citations citations_;
  const Step* step_ = nullptr;
  std::string constants_;
  std::string text_;
  int depth_ = 1;
  ir::Origin origin_;  // Of the statement being printed.
  std::string lastCited_;
  std::unordered_set<std::string> cited_;
  Numbers numbers_;
  std::vector<std::string> numberNames_;  // Of the variation's parameters.
  std::unordered_set<const schedule::Buffer*> ownArrays_;
  Names identifiers_;
  std::unordered_map<const void*, std::string> names_;
  std::map<std::string, std::string> symbolNames_;
  std::map<ir::Size::AtomPtr, std::string, AtomLess> formulaNames_;
  std::vector<ir::Size::AtomPtr> formulasInScope_;
};

}  // namespace kiln::codegen
