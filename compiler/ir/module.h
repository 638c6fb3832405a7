#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// How a stored tensor is filled when a model is opened.
struct Initializer {
  enum class Kind : uint8_t {
    Repeat,   // `pattern`, again and again.
    Normal,   // offset + scale * N(0, 1), drawn from the seed and the tensor's name.
    Uniform,  // offset + scale * U[0, 1), likewise.
    Seed,     // For `kiln.random`, an i64[2]: the instance's seed, and 0 calls so far.
  };
  Kind kind = Kind::Repeat;
  Literal pattern;  // Of the tensor's dtype.
  double offset = 0;
  double scale = 1;
};

/// A `param` or a `state`.
struct StoredTensor {
  std::string name;  // Dotted.
  Type type;         // Of constant shape.
  bool trainable = false;
  Initializer initializer;
  Origin origin;
  bool frozen = false;  // A param that has no gradient, and that nothing updates.
};

/// An instance of a layer.
struct Layer {
  std::string name;  // Dotted.
  std::string kind;  // `Dense`.
  int parent = -1;
  int device = 0;
};

struct Dim {
  std::string name;
  std::optional<int64_t> fixed;  // From `--dim`: the body uses the constant, and a call must pass it.
  int position = -1;             // Its place in the signature, if it is an argument itself: `dim T`.
};

/// An argument or a result as callers see it. Its type keeps the dims that `--dim` fixed.
struct Port {
  std::string name;
  Type type;
  std::optional<Literal> defaultValue;
  Span span;
};

/// A loop that a derivative runs back through, and the symbols by which the planner schedules it at each
/// call.
struct Tape {
  Origin origin;
  Size steps;          // The loop's capacity.
  Size stepBytes;      // What one step stores; 0 if nothing, and then there are no symbols.
  Size snapshotBytes;  // The carries that a replay starts from.
  CheckpointPin pin;
  std::string segment;  // The symbol for the steps stored at a time: at least 1.
  std::string slots;    // The symbol for the snapshots held at a time: 0 if there is one segment.
  Size firstReaders;    // The runs of reverse loops that start from the forward run's snapshots,
  Size laterReaders;    // and of those that find them used up by an earlier one.
};

/// Work of one source line that is done again, so that its values need not be kept. Both sizes follow the
/// plan.
struct Recomputation {
  std::string place;
  Size bytes;
  Size work;
};

/// The planned symbol for the threads that a call may use: at least 1.
inline constexpr const char* kWorkersSymbol = "kiln.workers";
/// The planned symbol for the bytes that each piece of work which can be cut into chunks should stay within.
inline constexpr const char* kQuotaSymbol = "kiln.quota";
/// The planned symbol for how many stretches of straight-line code are replayed: the first so many.
inline constexpr const char* kReplaysSymbol = "kiln.replays";
/// The planned symbol that is 1 if the lean variants of the code run, and 0 if the fast ones do.
inline constexpr const char* kLeanSymbol = "kiln.lean";
/// The symbol for the capacity of a loop that only data ends. It is more steps than any call can run.
inline constexpr const char* kUnboundedSymbol = "kiln.unbounded";

inline bool isUnbounded(const Size& size) { return mentions(size, kUnboundedSymbol); }

/// An entry point. The body's parameters are the arguments and then the stored tensors in `reads`; its
/// results are the results and then the new values of those in `writes`, each of which is in `reads` too.
struct Function {
  std::string name;
  Span span;
  std::vector<Dim> dims;  // In order of first appearance in the signature.
  std::vector<Port> arguments;
  std::vector<Port> results;
  std::vector<int> reads;  // In `Module::stored`.
  std::vector<int> writes;
  std::vector<Tape> tapes;
  int stretchCount = 0;
  bool hasLeanVariant = false;
  std::vector<Recomputation> recomputations;
  Size work;  // Of a call that repeats nothing, or 0 if that is not known.
  std::vector<std::pair<int, Type>> layerOutputs;  // What each layer's `forward` gave, in call order.

  Graph graph;
  Region* body = graph.newRegion();

  /// The symbols whose values a call starts with: dims, workers, quota, replays, lean, unbounded, then
  /// segment and slots for each tape that has them.
  std::vector<std::string> symbols() const;
};

struct Module {
  std::vector<std::shared_ptr<const SourceFile>> sources;  // The model's file first.
  std::vector<std::string> devices;                        // Empty if the model declares none.
  std::vector<Layer> layers;
  std::vector<StoredTensor> stored;
  std::deque<Function> functions;
};

}  // namespace kiln::ir
