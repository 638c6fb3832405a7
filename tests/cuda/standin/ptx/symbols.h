#pragma once

#include "tests/cuda/standin/ptx/assembler.h"
#include "tests/cuda/standin/ptx/module.h"

namespace kiln::standin {

struct Symbol {
  Register value;  ///< For a variable, the constant that is its address.
  uint64_t bytes = 0;
  bool isKernelParameter = false;
};

/// The names in one kernel and its functions, and the registers and memory that they stand for. There is no
/// recursion, so each function has registers and a frame of its own.
class Symbols {
 public:
  Symbols(const Module& module, Assembler& out) : module_(module), out_(out) {}

  void openScope() { scopes_.push_back({.frameEnd = scopes_.back().frameEnd}); }
  void closeScope() { scopes_.pop_back(); }
  /// Its frame follows all others.
  void openFunction() { scopes_ = {{.frameEnd = out_.kernel().localBytes}}; }

  /// Reads what follows `.reg`.
  void declareRegisters(Tokens& tokens);
  Symbol declareLocal(const Declaration& declaration);
  void declareKernelParameter(const Declaration& declaration);
  /// A variable that several functions name is one variable.
  Symbol declareShared(const Declaration& declaration);

  /// Reads a name.
  Symbol read(Tokens& tokens);
  Operand readOperand(Tokens& tokens);

 private:
  struct Family {
    Register first;
    uint64_t count;
  };

  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::map<std::string_view, Family> families;  ///< `%r<12>`
    uint64_t frameEnd = 0;
  };

  std::optional<Symbol> find(std::string_view name);

  const Module& module_;
  Assembler& out_;
  std::vector<Scope> scopes_;
  std::map<std::string_view, Symbol> shared_;
};

}  // namespace kiln::standin
