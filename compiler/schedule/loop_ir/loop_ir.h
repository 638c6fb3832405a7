#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/graph.h"

/// The second IR: nested loops over buffers, with everything decided, so that printing it is only spelling.
/// Positions and addresses are `ir::Size`s, whose symbols now include loop counters.
namespace kiln::schedule {

struct Buffer {
  enum class Place : uint8_t {
    Argument,
    Result,
    State,
    Workspace,
    Constant,  // Numbers in the code, which the C++ compiler can fold.
    Table,     // A large constant, which is part of the library's data.
    Local,     // An array on the stack, which the C++ compiler keeps in registers where it can.
    Scalar,    // A plain variable.
    Shared,    // An array that the threads of a GPU's block have in common.
    Host,      // Integers that the host of a GPU keeps. All such buffers start at one address.
  };
  Place place;
  ir::DType dtype;
  std::string name;
  int index = 0;  // Among the arguments, results, stored tensors or workspace buffers.
  int device = 0;
  int64_t capacity = 0;                 // The elements of a `Local` or a `Shared`.
  int64_t rowLength = 0;                // Where a `Local` pads its rows to whole vectors: their true length,
  int64_t rowPitch = 0;                 // and their distance.
  std::optional<ir::Literal> contents;  // Of a `Constant` or a `Table`.

  /// Whether the function that uses it declares it too.
  bool isOnStack() const { return place == Place::Local || place == Place::Scalar || place == Place::Shared; }
  /// In a CUDA build.
  bool isInGpuMemory() const { return !isOnStack() && !contents && place != Place::Host; }
  /// Whole vectors are loaded from padded rows, so the padding must hold something.
  bool hasPadding() const { return rowPitch > rowLength; }
};

/// A scalar or vector type, as `codegen_templates` spell it.
std::string typeName(ir::DType dtype, int lanes = 1);

/// A scalar, or a vector of `lanes` of them.
struct Variable {
  std::string name;
  ir::DType dtype;
  int lanes = 1;
};

struct Element {
  const Buffer* buffer;
  ir::Size offset;
};

struct Pointer {
  const Buffer* buffer;
  ir::Size offset;
  bool writes = false;
};

/// The `kn::Frame` of the running worker: its team, its workspace and the call.
struct Frame {};

/// Tells a check, a loop or an arena from the entry's others. Kernels that differ in these share their code.
struct Ordinal {
  int number;
};

struct Expr;

/// A use of `codegen_templates`.
struct Apply {
  enum class Form : uint8_t { Call, Infix, Aggregate };
  std::string function;
  std::vector<Expr> operands;
  Form form = Form::Call;
};

struct Expr : std::variant<ir::Size, ir::Literal, const Variable*, Element, Pointer, Frame, Ordinal, Apply> {
  using variant::variant;
  Expr(int64_t number) : variant(ir::Size(number)) {}

  const variant& alternatives() const { return *this; }
};

inline Expr call(std::string function, std::vector<Expr> operands) {
  return Apply{std::move(function), std::move(operands)};
}
inline Expr infix(Expr left, std::string symbol, Expr right) {
  return Apply{std::move(symbol), {std::move(left), std::move(right)}, Apply::Form::Infix};
}
inline Expr aggregate(std::string type, std::vector<Expr> fields) {
  return Apply{std::move(type), std::move(fields), Apply::Form::Aggregate};
}
inline Expr flag(bool value) { return ir::Literal::ofInteger(ir::DType::Bool, value ? 1 : 0); }

struct Statement;
using Block = std::vector<Statement>;

/// Brings a buffer into scope.
struct Allocate {
  const Buffer* buffer;
};

struct Define {
  const Variable* variable;
  Expr value;
  bool isMutable = false;
};

/// Defines a size symbol.
struct Bind {
  std::string symbol;
  Expr value;
};

/// The target is a variable or an element.
struct Assign {
  Expr target;
  Expr value;
};

struct Evaluate {
  Expr value;
};

struct For {
  enum class Kind : uint8_t { Ascending, Unrolled, Descending };  // Descending has a step of 1.
  std::string symbol;
  ir::Size begin;
  ir::Size end;
  ir::Size step = 1;
  Kind kind = Kind::Ascending;
  Block body;
  bool mayRunLong = false;  // Its time is not bounded by the memory that it touches.
};

struct If {
  Expr condition;
  Block then;
  Block otherwise;
  /// It always holds, and `then` was a GPU's kernel before it became part of another. Its code can be shared.
  bool isMergedPart = false;
};

enum class Jump : uint8_t { Break, Return };

/// The team shares the positions [0, extent). The body handles those from one symbol up to the other.
struct SharedRange {
  std::string begin;
  std::string end;
  ir::Size extent;
  int64_t grain;
  ir::Size cyclesPerItem;
};

/// The team shares `count` runs of the body. Each worker has its own copy of an arena.
struct SharedTasks {
  std::string task;
  ir::Size count;
  ir::Size workersPerTask;
  int arena;
  const Buffer* holder;
};

/// A routine runs the body, as often as it likes and on any of its workers.
struct Callback {
  Apply routine;  // The body is a further operand: a function of the parameters.
  std::vector<std::string> parameters;
};

/// The body is a GPU's kernel, and every thread of these blocks runs it.
struct Grid {
  /// Whether it may become part of another kernel. If so, it learns which block it is only from the
  /// `blockIndex`, `blockCount` and `wholeGrid` in its own statements.
  enum class Merging : uint8_t {
    Never,
    Freely,
    AsLoop,  // It may run long, and need many registers.
  };
  int device;
  ir::Size blocks;  // The kernel also does all its work with fewer.
  int threads;
  Merging merging = Merging::Never;
};

/// What one run of a kernel does, without the kernels that it runs in turn.
struct Work {
  ir::Size flops;
  ir::Size bytes;
  std::vector<const ir::Node*> operations;

  Work& operator+=(const Work& other);
};

/// Runs a kernel: a block that becomes a function of the buffers and symbols that it uses.
struct Launch {
  std::string name;
  ir::Origin origin;
  std::variant<std::monostate, SharedRange, SharedTasks, Callback, Grid> sharing;
  std::optional<int> profileSite;
  Block body;
  Work work;
  bool runsRegion = false;  // It is a loop or a tile, rather than one sweep or routine.
  int number = 0;           // Its place among the program's kernels, from 1.

  /// Whether it runs on pieces of a sweep, for a launch around it that has the work of the whole.
  bool runsPieces() const {
    return std::holds_alternative<SharedRange>(sharing) || std::holds_alternative<Callback>(sharing);
  }
};

struct Statement : std::variant<Allocate, Define, Bind, Assign, Evaluate, For, If, Jump, Launch> {
  using variant::variant;

  const variant& alternatives() const { return *this; }

  ir::Origin origin;  // If it is nowhere, that of the enclosing statement holds.
};

/// What a statement itself evaluates or assigns to, down to the leaves.
void forEachLeaf(const Statement& statement, const std::function<void(const Expr&)>& visit);
/// The same with the calls around them, each after its operands, for changing them. A `Launch` has none.
void forEachExpr(Statement& statement, const std::function<void(Expr&)>& visit);
/// The blocks directly inside a statement.
std::vector<const Block*> blocksOf(const Statement& statement);
std::vector<Block*> blocksOf(Statement& statement);

/// Owns what statements point to.
class Declarations {
 public:
  const Buffer* add(Buffer buffer) { return &buffers_.emplace_back(std::move(buffer)); }
  const Variable* add(Variable variable) { return &variables_.emplace_back(std::move(variable)); }
  /// It differs from the symbols of the tensor IR too.
  std::string newSymbol(const std::string& hint) { return hint + ".s" + std::to_string(++symbolCount_); }

 private:
  std::deque<Buffer> buffers_;
  std::deque<Variable> variables_;
  int symbolCount_ = 0;
};

}  // namespace kiln::schedule
