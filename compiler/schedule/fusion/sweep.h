#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {

/// A fused kernel before any target has had its say: the same scalar formulas at every position of a shape.
struct Sweep {
  /// Where a term or an output touches memory. The addresses are over the sweep's axes.
  struct Access {
    View view;
    std::optional<int> extraOffset;  // An i64 term.
    std::optional<int> valid;  // A bool term: where it is false, reading gives 0 and writing does nothing.

    bool isIndirect() const { return extraOffset || valid; }
    bool indirectionVaries(const std::vector<bool>& varying) const {
      return (extraOffset && varying[*extraOffset]) || (valid && varying[*valid]);
    }
  };

  struct Term {
    enum class Kind : uint8_t { Constant, Position, Load, Apply };
    Kind kind;
    ir::DType dtype;
    Access access;  // A `Position` is its address, with no buffer.
    ir::Op op = ir::Op::Constant;
    std::vector<int> operands;  // Earlier terms.
    std::optional<ir::Literal> constant;
    std::string name;
    const ir::Node* node = nullptr;  // The operation that it is, or is first needed by.
  };

  struct Output {
    Access access;
    int term;
    std::optional<ir::Combiner> combiner;  // Over `reducedAxes`.
    const ir::Node* node = nullptr;        // The reduction or the write that it is, if any.
    bool accumulates = false;  // Its term adds to what is there, which other positions have written.
  };

  ir::Shape extents;
  ir::Axes reducedAxes;
  bool ordered = false;    // Positions may write the same element, so they run in row-major order.
  ir::Axes collidingAxes;  // Such positions differ only along these.
  std::vector<Term> terms;
  std::vector<Output> outputs;

  /// Those of positions, loads and outputs.
  std::vector<Access*> accesses();
  /// With the nodes that were fused into it, once each.
  Work work() const;
  /// Of one position, roughly in additions.
  int cost() const;
  /// Whether it reads the buffer of `view` only as `view` itself, so that it can write there as it goes.
  bool readsOnlyInStep(const View& view) const;
  /// Sees through sums and constant factors, so that an index such as `start + arange(n)` gives plain loads.
  std::optional<Affine> asAffine(int term) const;
  std::vector<bool> termsVaryingAlong(std::optional<int> axis) const;
};

/// Turns values into the terms of a sweep, working out through their producers those that are not stored.
class SweepBuilder {
 public:
  /// What lowering knows of the values so far.
  struct Sources {
    std::function<std::optional<View>(const ir::Value*)> stored;
    std::function<std::optional<ir::Size>(const ir::Value*)> position;  // Of a loop's index.
    std::function<View(ir::Value*)> inMemory;                           // Stores it first if it must.
  };

  SweepBuilder(ir::Shape extents, const Sources& sources);

  /// The term for a value whose shape is the sweep's, or the start of it.
  int read(ir::Value* value);
  int load(const Sweep::Access& access);
  int apply(ir::Op op, ir::DType dtype, std::vector<int> operands);
  /// What a `Gather` or `Scatter` of the sweep's shape touches in `base`.
  Sweep::Access pick(const View& base, const ir::Shape& shape, const ir::Values& indices) {
    return pick(base, shape, indices, identityMap(sweep_.extents));
  }
  /// The offset of the element that an access touches, or -1 where it touches none.
  int offsetOf(const Sweep::Access& access);
  /// The axes along which a `Scatter` with these indices may come to the same element twice.
  ir::Axes collidingAxes(const ir::Values& indices);

  Sweep& sweep() { return sweep_; }

 private:
  int read(ir::Value* value, const IndexMap& at);
  int compute(ir::Value* value, const IndexMap& at);
  int gather(const ir::Node& node, const IndexMap& at);
  int elementwise(const ir::Node& node, const IndexMap& at);
  int constant(ir::Literal literal);
  int position(Affine affine);
  int position(const ir::Size& size);
  bool provablyWithin(const Affine& index, const ir::Size& size) const;
  Sweep::Access pick(const View& base, const ir::Shape& shape, const ir::Values& indices, const IndexMap& at);
  int add(Sweep::Term term);
  int rank() const { return sweep_.extents.size(); }

  Sweep sweep_;
  const Sources& sources_;
  std::map<std::pair<int, IndexMap>, int> known_;
  const ir::Node* computing_ = nullptr;
};

}  // namespace kiln::schedule
