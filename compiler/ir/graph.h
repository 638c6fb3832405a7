#pragma once

#include <deque>
#include <string>
#include <vector>

#include "compiler/ir/attributes.h"
#include "compiler/ir/op.h"
#include "compiler/support/source.h"

namespace kiln::ir {

struct Node;

/// Where an operation came from. Everything derived from it inherits this.
struct Origin {
  Span span;
  int layer = -1;  // In `Module::layers`.
  int device = 0;  // In `Module::devices`.
  bool derivative = false;
  bool inLibrary = false;  // Kiln's own files asked for it, so `span` is the line that called them.
  /// Arithmetic that the user wrote, and each replay of it, rounds after every operation. Kiln's own, as in a
  /// derivative's rule or an expanded matrix product, may be reordered and fused.
  bool asWritten = true;
};

/// A tensor that is defined once: a node's result or a region's parameter.
struct Value {
  Type type;
  Node* producer = nullptr;  // Null for a parameter.
  int id = 0;                // Unique in its graph, and increasing with age: order by this, never by address.
  std::string name;          // The user's name for it, if any.
  /// Just after differentiation: a result of a derivative's loop that is equal to this one.
  Value* repeatedBy = nullptr;

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  int rank() const { return type.rank(); }
  Node* producerIf(Op op) const;
};

using Values = std::vector<Value*>;

/// Concatenates.
inline Values operator+(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Nodes in an order in which they can run. They may use any value of the enclosing regions.
struct Region {
  Values parameters;
  std::vector<Node*> nodes;
  Values results;
};

struct Node {
  Op op;
  Values operands;
  Values results;
  Attribute attribute;
  std::vector<Region*> regions;
  Origin origin;

  Value* operand(int index) const { return operands[index]; }
  Value* result(int index = 0) const { return results[index]; }

  template <class T>
  const T& get() const {
    return std::get<T>(attribute);
  }
};

inline bool isView(const Node& node) { return kindOf(node.op) == OpKind::View; }

inline Node* Value::producerIf(Op op) const { return producer && producer->op == op ? producer : nullptr; }

/// Whether a symbol is one of the model's, rather than one that the compiler has made.
inline bool isDim(const std::string& symbol) { return symbol.find('.') == std::string::npos; }

/// Owns the values, nodes and regions of one function. Passes build new ones beside the old, and those that
/// are no longer reached simply stay until the graph goes.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  Value* newValue(Type type, std::string name = {}) {
    return &values_.emplace_back(Value{std::move(type), nullptr, valueCount(), std::move(name)});
  }
  Node* newNode(Node node) { return &nodes_.emplace_back(std::move(node)); }
  Region* newRegion() { return &regions_.emplace_back(); }
  /// The name of a symbol that differs from every other, and from every dim: `hint.3`.
  std::string newSymbol(const std::string& hint) { return hint + "." + std::to_string(++symbolCount_); }

  int valueCount() const { return values_.size(); }

 private:
  std::deque<Value> values_;
  std::deque<Node> nodes_;
  std::deque<Region> regions_;
  int symbolCount_ = 0;
};

}  // namespace kiln::ir
