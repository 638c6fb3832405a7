#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/support/source.h"

/// A file as it is written. Runs of operators and of `else if` are flat, so that depth never follows length.
namespace kiln::frontend::ast {

struct Expression;
struct Statement;
struct Declaration;
using ExpressionPtr = std::unique_ptr<Expression>;
using Expressions = std::vector<ExpressionPtr>;
using Block = std::vector<Statement>;

struct Name {
  std::string text;
  Span span;
};

struct Operator {
  std::string_view text;
  Span span;
};

// Expressions

struct None {};
struct Ellipsis {};

struct Literal {
  std::variant<None, Ellipsis, bool, int64_t, double, std::string> value;
};

struct Unary {
  Operator op;
  ExpressionPtr operand;
};

/// `first op operand op operand …`, grouped from the left.
struct Chain {
  struct Link {
    Operator op;
    ExpressionPtr operand;
  };
  ExpressionPtr first;
  std::vector<Link> links;
};

struct Call {
  struct Argument {
    std::optional<Name> keyword;
    ExpressionPtr value;
  };
  ExpressionPtr callee;
  std::vector<Argument> arguments;
};

/// Stands only in a Subscript. Any part may be null.
struct Slice {
  ExpressionPtr start, stop, step;
};

struct Subscript {
  ExpressionPtr base;
  Expressions indices;
};

struct Attribute {
  ExpressionPtr base;
  Name name;
};

/// `[a, b]`, and `a, b` after `=` or `return`.
struct List {
  Expressions items;
};

/// `a, b in xs, ys`
struct Iteration {
  std::vector<Name> names;
  Expressions sequences;
};

struct Comprehension {
  struct Clause {
    Iteration iteration;
    ExpressionPtr condition;  // May be null.
  };
  ExpressionPtr item;
  std::vector<Clause> clauses;
};

struct Expression {
  Span span;
  std::variant<Literal, Name, Unary, Chain, Call, Slice, Subscript, Attribute, List, Comprehension> node;

  template <class Node>
  const Node* as() const {
    return std::get_if<Node>(&node);
  }
};

struct Type {
  Span span;
  ExpressionPtr dtype;
  Expressions sizes;
};

// Statements

/// Each target is a name, or a path of subscripts and attributes that starts at one.
struct Assignment {
  bool isUpdate = false;
  Expressions targets;
  std::optional<Type> type;
  std::optional<Operator> op;  // The `+` of `+=`.
  ExpressionPtr value;
};

struct CallStatement {
  ExpressionPtr call;
};

struct Return {
  ExpressionPtr value;  // May be null.
};

struct If {
  struct Branch {
    ExpressionPtr condition;
    Block body;
  };
  std::vector<Branch> branches;
  Block otherwise;
};

/// A `for`, or a `while`, which has a condition in place of an iteration.
struct Loop {
  struct Checkpoint {
    Name kind;  // `every` or `slots`.
    ExpressionPtr count;
  };
  Iteration iteration;
  ExpressionPtr condition;
  std::optional<Checkpoint> checkpoint;
  Block body;
};

struct Collect {
  Name name;
  ExpressionPtr value;
  ExpressionPtr fill;  // May be null.
};

/// A `break` or a `continue`.
struct Jump {
  bool endsLoop = false;
  ExpressionPtr condition;  // May be null.
};

struct NestedFunction {
  std::unique_ptr<Declaration> declaration;
};

struct Assert {
  ExpressionPtr condition;
  ExpressionPtr message;  // May be null.
};

/// `update params by gradients with optimizer`
struct Optimize {
  ExpressionPtr params;
  ExpressionPtr gradients;
  ExpressionPtr optimizer;
};

struct Minimize {
  ExpressionPtr loss;
  Expressions over;
  ExpressionPtr optimizer;
};

/// A `param` or a `state`: a declaration, or a statement of an optimizer. It has either `type` or `like`.
struct Stored {
  Name name;
  bool isParam = false;
  std::optional<Type> type;
  ExpressionPtr like;
  ExpressionPtr initial;  // May be null.
  ExpressionPtr device;   // May be null.
};

struct Statement {
  Span span;  // Of its first line, for a statement with a block.
  std::variant<Assignment, CallStatement, Return, If, Loop, Collect, Jump, NestedFunction, Assert, Optimize,
               Minimize, Stored>
      node;

  template <class Node>
  const Node* as() const {
    return std::get_if<Node>(&node);
  }
};

// Declarations

struct Parameter {
  Name name;
  bool isDim = false;
  std::optional<Type> type;
  ExpressionPtr defaultValue;  // May be null.
};

struct Function {
  enum class Kind { Helper, Export, Optimizer };
  struct Result {
    Name name;
    std::optional<Type> type;
  };
  /// `derivative(y, dx) { … }`
  struct Derivative {
    Span span;
    std::vector<Name> names;  // Of the result, and of a tangent for each argument.
    Block body;
  };
  Kind kind = Kind::Helper;
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  Block body;
  std::optional<Derivative> derivative;
};

struct Layer {
  std::vector<Parameter> parameters;
  std::vector<Declaration> members;
  std::optional<Name> file;  // For `import "file.onnx" as Layer`, which has no parameters or members.
};

struct Const {
  ExpressionPtr value;
};

/// `fc = Dense(3, 2)`, or a list of such.
struct Instance {
  ExpressionPtr value;
  ExpressionPtr device;  // May be null.
};

struct Dim {};
struct Device {};

/// Its name is the path.
struct Import {};

/// `import "file.kiln" as name`
struct Module {
  Name file;
};

struct Declaration {
  Name name;
  std::variant<Import, Module, Const, Dim, Device, Stored, Function, Layer, Instance> node;

  template <class Node>
  const Node* as() const {
    return std::get_if<Node>(&node);
  }
};

/// The statements of a block and of the branches inside it, in order. Those of inner loops and functions are
/// left out.
std::vector<const Statement*> statementsOfStep(const Block& block);

}  // namespace kiln::frontend::ast
