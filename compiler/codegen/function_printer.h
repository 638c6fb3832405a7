#pragma once

#include <functional>
#include <string>
#include <unordered_set>

#include "compiler/codegen/citations.h"
#include "compiler/codegen/expression_printer.h"
#include "compiler/codegen/scripts.h"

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

  /// Without a variation it prints an outline, as `ExpressionPrinter` does, and no comments.
  FunctionPrinter(CalleeOf calleeOf, TablePool& tables, const Variation* variation, Citations citations)
      : calleeOf_(std::move(calleeOf)),
        citations_(citations),
        expressions_([this](const std::string& text) { line(text); }, tables, variation) {}
  FunctionPrinter(const FunctionPrinter&) = delete;

  ExpressionPrinter& expressions() { return expressions_; }

  /// The lines above the function.
  std::string heading(const ir::Origin& origin);
  std::string parameters(const Callee& kernel, bool isOnGpu);
  /// Also prints the lines in which the step finds its sizes.
  std::string stepParameters(const Step& step, const Numbers& numbers);
  void print(const schedule::Block& block);
  void line(const std::string& text);
  /// The statements printed, after the constants that they use.
  std::string text() const { return expressions_.constants() + text_ + directive(); }

 private:
  void print(const schedule::Allocate& allocate);
  void print(const schedule::Define& define);
  void print(const schedule::Bind& bind);
  void print(const schedule::Assign& assign);
  void print(const schedule::Evaluate& evaluate);
  void print(const schedule::For& loop);
  void print(const schedule::If& branch);
  void print(schedule::Jump jump);
  void print(const schedule::Launch& launch);
  std::string spellCallback(const schedule::Callback& callback, const std::string& run);
  std::string directive() const { return citations_ == Citations::Directives ? directiveFor(origin_) : ""; }
  void cite(const ir::Origin& origin);
  void indented(const schedule::Block& block);
  std::vector<std::string> arguments(const Callee& kernel, const schedule::Grid* grid);

  CalleeOf calleeOf_;
  Citations citations_;
  ExpressionPrinter expressions_;
  const Step* step_ = nullptr;
  std::string text_;
  int depth_ = 1;
  ir::Origin origin_;  // Of the statement being printed.
  std::string lastCited_;
  std::unordered_set<std::string> cited_;
};

}  // namespace kiln::codegen
