#pragma once

#include <initializer_list>
#include <unordered_map>

#include "tests/cuda/standin/ptx/kernel.h"
#include "tests/cuda/standin/ptx/tokens.h"

namespace kiln::standin {

/// A register or a constant; an address; `{a, b}`; or `value|predicate`.
struct Operand {
  std::vector<Register> parts;
  int64_t offset = 0;
  bool isKernelParameter = false;
};

/// One PTX instruction. Its translation takes each suffix that it understands; any other is an error.
struct Statement {
  std::string_view opcode;
  std::vector<std::string_view> suffixes;
  std::vector<Operand> operands;

  bool has(std::string_view suffix) const;
  bool take(std::string_view suffix);
  /// The first of these that it has, or "".
  std::string_view takeAny(std::initializer_list<std::string_view> choices);
  /// The first type that is left.
  Type takeType();

  Register operator[](size_t index) const { return operands.at(index).parts.at(0); }
};

/// Appends instructions to a kernel. One PTX instruction may become several simpler ones.
class Assembler {
 public:
  explicit Assembler(Kernel& kernel);

  Kernel& kernel() { return kernel_; }
  size_t here() const { return kernel_.code.size(); }

  /// Starts on the statement at this place in the text.
  void begin(uint32_t position);

  Register newRegisters(size_t count = 1);
  Register constant(Word value);
  /// A register that lasts until the next statement.
  Register temporary();
  Register carry() const { return carry_; }

  Instruction& emit(Handler handler, Register result = 0, std::initializer_list<Register> inputs = {});
  /// Emits into a temporary, and returns it.
  Register compute(Handler handler, std::initializer_list<Register> inputs);
  void move(Register to, Register from);
  /// Moves the last instruction to the prologue.
  void hoistLast();

 private:
  Kernel& kernel_;
  uint32_t position_ = 0;
  Register carry_;
  std::unordered_map<Word, Register> constants_;
  std::vector<Register> temporaries_;
  size_t usedTemporaries_ = 0;
};

}  // namespace kiln::standin
