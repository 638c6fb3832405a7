#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "compiler/codegen/captures.h"
#include "compiler/codegen/citations.h"
#include "compiler/codegen/names.h"

namespace kiln::codegen {

/// Spells one function of the loop IR as C++, or as CUDA C++.
class FunctionPrinter {
 public:
  struct Kernel {
    std::string symbol;
    Captures captures;
  };
  using KernelFor = std::function<const Kernel&(const schedule::Launch&)>;

  /// Without `userNames`, functions that differ only in their names and comments come out the same.
  FunctionPrinter(KernelFor kernelFor, bool userNames, Citations citations = Citations::Comments)
      : kernelFor_(std::move(kernelFor)), userNames_(userNames), citations_(citations) {}

  /// The lines above the function.
  std::string heading(const ir::Origin& origin);
  std::string parameters(const Captures& captures, bool isOnGpu);
  void print(const schedule::Block& block);
  void line(const std::string& text);
  /// The statements printed, after the constants that they use.
  std::string text() const { return constants_ + text_ + directive(); }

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
  std::string directive() const { return citations_ == Citations::Directives ? directiveFor(origin_) : ""; }
  void cite(const ir::Origin& origin);
  void indented(const schedule::Block& block);

  std::string spell(const schedule::Expr& expr);
  std::string spell(const ir::Size& size);
  const std::string& nameOf(const ir::Size::AtomPtr& atom);
  std::string spell(const schedule::Apply& apply);
  std::vector<std::string> arguments(const Captures& captures, const std::string& frame);

  const std::string& nameOf(const schedule::Buffer* buffer);
  const std::string& nameOf(const schedule::Variable* variable);
  const std::string& nameOf(const std::string& symbol);
  std::string newName(std::string_view hint);

  KernelFor kernelFor_;
  bool userNames_;
  Citations citations_;
  std::string constants_;
  std::string text_;
  int depth_ = 1;
  ir::Origin origin_;  // Of the statement being printed.
  std::string lastCited_;
  std::unordered_set<std::string> cited_;
  Names identifiers_;
  std::unordered_map<const void*, std::string> names_;
  std::map<std::string, std::string> symbolNames_;
  std::map<ir::Size::AtomPtr, std::string, AtomLess> formulaNames_;
  std::vector<ir::Size::AtomPtr> formulasInScope_;
};

}  // namespace kiln::codegen
