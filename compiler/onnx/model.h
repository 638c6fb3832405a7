#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/literal.h"
#include "compiler/support/source.h"

/// What an ONNX file says, as plain data. Only the reader knows protobuf.
namespace kiln::onnx {

/// The dtype for one of ONNX's numbered element types, if Kiln has it.
std::optional<ir::DType> dtypeOf(int64_t elementType);
int64_t elementTypeOf(ir::DType dtype);
/// `float16`.
std::string nameOfElementType(int64_t elementType);

/// An integer type that tensors are quantized to.
struct CodeType {
  int bits;
  bool isSigned;

  int lowest() const { return isSigned ? -(1 << (bits - 1)) : 0; }
  int highest() const { return lowest() + (1 << bits) - 1; }
};

std::optional<CodeType> codeTypeOf(int64_t elementType);

/// Codes of a type that is no dtype.
struct Packed {
  ir::Literal bytes;  // A vector of u8, as the file has them.
  std::vector<int64_t> shape;
};

/// A tensor in the file.
struct Constant {
  int elementType = 0;
  std::optional<ir::Literal> contents;  // Empty if Kiln lacks the type.
  std::optional<Packed> packed;
};

/// An axis of an input: a number, a name, or neither.
struct DeclaredSize {
  std::optional<int64_t> value;
  std::string name;
};

struct Input {
  std::string name;
  std::string unsupported;  // What it is, if it is no tensor of a dtype that Kiln has.
  ir::DType dtype{};
  std::optional<std::vector<DeclaredSize>> shape;
};

struct Graph;

/// In a function's body: the value of this attribute of the calling node.
struct AttributeReference {
  std::string name;
};

/// A single number or string is a list of one. The first form stands for the kinds that no operator takes.
using Attribute =
    std::variant<std::monostate, std::vector<int64_t>, std::vector<double>, std::vector<std::string>,
                 Constant, std::shared_ptr<const Graph>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// A part of the network that the file was exported from.
struct SourceModule {
  std::string name;  // With those of the modules around it: `features.4.block`.
  std::string kind;  // Empty if the file does not tell.
};
using ModulePath = std::vector<SourceModule>;  // The outermost first.

struct Node {
  std::string name;                 // Its first output's, if the file gives none.
  std::string domain;               // Empty for the standard one.
  std::string op;                   // With the domain, unless that is the standard one: `ai.onnx.ml.Scaler`.
  std::vector<std::string> inputs;  // An empty name is one that is left out.
  std::vector<std::string> outputs;
  Attributes attributes;
  uint32_t listedAt = 0;              // Where its line starts in `Model::listing`.
  std::optional<ModulePath> modules;  // From its metadata.
};

struct Initializer {
  std::string name;
  Constant value;
};

struct Graph {
  std::vector<Input> inputs;  // Without those that are initializers.
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
};

/// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

/// An operator that the file itself defines.
struct Function {
  Graph body;
  Opsets opsets;
  Attributes defaults;
};

struct Model {
  Graph graph;
  Opsets opsets;
  std::map<std::string, Function> functions;  // By `Node::op`.
  /// Stands for the file in messages and reports. It has a line for each node, the main graph's first.
  std::shared_ptr<const SourceFile> listing;
  std::vector<std::string> dataFiles;

  Span spanOf(const Node& node) const;
  /// The listing, and an empty stand-in for each data file, for `ir::Module::sources`.
  std::vector<std::shared_ptr<const SourceFile>> sources() const;
};

/// The graphs among a node's attributes.
std::vector<const Graph*> subgraphsOf(const Node& node);

}  // namespace kiln::onnx
