#pragma once

#include "compiler/interpreter/interpreter.h"
#include "tests/generator/program.h"

namespace kiln::generator {

/// Something that Kiln got wrong.
struct Fault {
  std::string kind;  // Stays the same while a program shrinks.
  std::string detail;
};

struct Inputs {
  Dims dims;
  interpreter::Literals arguments;
  interpreter::Literals stored;  // Like `Module::stored`, but only those that the entry reads have values.
};

struct Answer {
  bool hasFailed = false;
  interpreter::Literals stored;   // Those that the entry reads, after the call.
  interpreter::Literals results;  // None, if it has failed.

  bool operator==(const Answer&) const = default;
};

/// How many calls were compared, and how many of those proved nothing.
struct Counts {
  int64_t comparisons = 0;
  int64_t inconclusive = 0;
};

Answer interpret(const ir::Function& function, const Inputs& inputs,
                 const interpreter::Observer& observer = {});

/// One call of one program, and what the reference answers.
class Trial {
 public:
  /// The module has been differentiated, but has seen no other pass.
  Trial(const ir::Module& module, size_t entry, uint64_t seed, const Dims& dims);

  /// Throws a Fault if `found` is further from the expected answer than rounding explains.
  void judge(const Answer& found, const std::string& circumstances, Counts& counts) const;

  /// Whether errors of a few units in each operation's last place can move a value of the answer by anything
  /// like `error`. They can where a sum cancels, a loop is chaotic, or a value lies at a kink or in a tie.
  bool roundingExplains(const std::function<double(const Answer&)>& change, double error) const;

  const ir::Module& module;
  const ir::Function& function;
  const size_t entry;
  const Inputs inputs;
  const Answer expected;
};

/// The greatest difference between two tensors' elements: infinite if their types differ, or a NaN is in one.
double distance(const ir::Literal& a, const ir::Literal& b);

/// Values from -1 to 1, or small integers, that depend only on the seed, the name and the type.
ir::Literal randomTensor(uint64_t seed, const std::string& name, const ir::Type& type, const Dims& dims);

}  // namespace kiln::generator
