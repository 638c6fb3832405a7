#include "compiler/schedule/fusion/fusion.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/loop_ir/view.h"

namespace kiln::schedule {
namespace {

using ir::Node;
using ir::Op;
using ir::Value;

/// A tensor of more elements than this should not wait for so many routines to be read.
constexpr int64_t kSmallElements = 4096;
constexpr int kLongWait = 8;
constexpr int kLightCost = 2;

bool isElementwise(const Node& node) { return ir::kindOf(node.op) == ir::OpKind::Elementwise; }

/// How a node reads a root.
enum class Reading : uint8_t {
  InStep,  // Each element at the position where the reader's sweep is.
  Mapped,  // Each element at most once, elsewhere.
  Stored,  // In a way that needs it in memory.
};

/// Whether a write can work out its part as it goes, in vectors. A part that is set in a window is better
/// made there.
bool computesPart(const Node& node) {
  if (node.op == Op::Update) return node.get<ir::WindowWrite>().write == ir::Write::Add;
  return node.op == Op::Scatter && node.operand(1)->rank() > node.operand(2)->rank();
}

Reading readingOf(const Node& reader, size_t input, const Value* value) {
  const bool isIndex = reader.op == Op::Gather && input > 0 && reader.result()->shape() == value->shape();
  const bool isPart = computesPart(reader) && input == 1;
  if (!isElementwise(reader) && reader.op != Op::Reduce && !isIndex && !isPart) return Reading::Stored;
  Reading reading = Reading::InStep;
  for (; value->producer && isFree(*value->producer); value = value->producer->operand(0)) {
    const Node& view = *value->producer;
    const bool repeats = view.op == Op::Broadcast && ir::elementCount(view.result()->shape()) !=
                                                         ir::elementCount(view.operand(0)->shape());
    if (repeats) return Reading::Stored;
    reading = Reading::Mapped;
  }
  return reading;
}

class Fuser {
 public:
  Fuser(const ir::Region& region, const ir::Values& liveOut, Joining joining, const Thresholds& thresholds,
        const ValueTest& staysApart)
      : joining_(joining),
        thresholds_(thresholds),
        staysApart_(staysApart),
        maxNodes_(thresholds.maxFusedNodes) {
    for (const Node* node : region.nodes) {
      if (!isFree(*node) && node->op != Op::Require) addMember(*node);
    }
    for (Value* value : liveOut) {
      if (const Value* root = rootOf(value)) liveOut_.insert(root);
    }
  }

  FusedRegion run() {
    const bool joinNodes = joining_ != Joining::None;
    for (int member = members_.size() - 1; member >= 0; --member) {
      if (!joinNodes || !joinReaders(member)) startGroup(member);
    }
    std::vector<int> order;
    for (int group = groups_.size() - 1; group >= 0; --group) {
      if (joinNodes && joinEarlierSweep(group)) continue;
      groups_[group].step = order.size();
      order.push_back(group);
      if (mayFail(*members_[groups_[group].position].node)) firstSafeStep_ = order.size();
      noteReads(group, group);
    }
    return collect(order);
  }

 private:
  struct Read {
    const Value* root;
    const Value* input;  // The root, or a view of it.
    int reader;
    Reading reading;
  };

  struct Member {
    const Node* node;
    int routinesBefore;  // The earlier members that are no part of a sweep.
    std::vector<Read> reads;
    int group = -1;
    bool inStep = true;  // Otherwise its readers work it out under index maps,
    int copies = 1;      // this many.
  };

  /// Groups are made from the last node backwards, so a higher number runs earlier.
  struct Group {
    std::vector<int> members;
    Step shape;
    int position;  // Of its last member.
    int size = 1;  // Its members, counting each copy.
    int step = -1;
  };

  void addMember(const Node& node) {
    const int member = members_.size();
    members_.push_back({&node, routines_});
    routines_ += int{ir::infoOf(node.op).lowering != ir::Lowering::Fused};
    const ir::Values inputs = ir::inputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value* root = rootOf(inputs[i]);
      if (!root) continue;
      readers_[root].push_back(
          members_.back().reads.emplace_back(Read{root, inputs[i], member, readingOf(node, i, inputs[i])}));
      const bool isBase = (node.op == Op::Update || node.op == Op::Scatter) && i == 0;
      // A loop writes over no value from outside the region, but for the start of a carry.
      const bool isOnlyRead = !producers_.contains(root) && (node.op == Op::Loop || node.op == Op::Tile) &&
                              std::ranges::count(ir::carriesOf(node), inputs[i], &ir::Carry::initial) == 0;
      if (isBase || (ir::kindOf(node.op) == ir::OpKind::Control && !isOnlyRead))
        overwrittenAt_[root] = member;
    }
    for (const Value* result : node.results) producers_[result] = member;
  }

  bool isApart(int member) const {
    const ir::Values& results = members_[member].node->results;
    return staysApart_ && results.size() == 1 && staysApart_(results[0]);
  }

  void startGroup(int member) {
    const Node& node = *members_[member].node;
    Step shape{.isSweep = ir::infoOf(node.op).lowering == ir::Lowering::Fused};
    if (shape.isSweep) shape.domain = (node.op == Op::Reduce ? node.operand(0) : node.result())->shape();
    if (node.op == Op::Reduce) shape.reducedAxes = node.get<ir::Reduction>().axes;
    members_[member].group = groups_.size();
    groups_.push_back({{member}, std::move(shape), member});
  }

  /// Moving a read below an in-place write would force the writer to copy.
  bool canSinkTo(int member, int position) const {
    return std::none_of(members_[member].reads.begin(), members_[member].reads.end(), [&](const Read& read) {
      const auto write = overwrittenAt_.find(read.root);
      return write != overwrittenAt_.end() && member < write->second && write->second < position;
    });
  }

  /// Whether sinking would keep several large operands waiting in place of one result, as it would the terms
  /// of a tied weight's gradient.
  bool holdsMoreAt(int member, int position) const {
    const ir::Shape& shape = members_[member].node->result()->shape();
    if (ir::hasAtMost(shape, kSmallElements)) return false;
    std::unordered_set<const Value*> held;
    for (const Read& read : members_[member].reads) {
      const int lastReader = readers_.at(read.root).back().reader;
      const bool waits = members_[position].routinesBefore - members_[lastReader].routinesBefore >= kLongWait;
      if (waits && producers_.contains(read.root) && read.root->shape() == shape) held.insert(read.root);
    }
    return held.size() > 1;
  }

  /// Whether a node is light, serves only the group's write, and reads nothing that this overwrites.
  bool fitsWrite(int member, int group) {
    const Node &node = *members_[member].node, &write = *members_[groups_[group].position].node;
    if (!computesPart(write) || ir::infoOf(node.op).cost > kLightCost || liveOut_.contains(node.result()))
      return false;
    const auto isOwn = [&](const Read& read) {
      return members_[read.reader].group == group && read.reading != Reading::Stored;
    };
    // A base that a sweep makes may take the memory of the state that it replaces.
    const Value* base = rootOf(write.operand(0));
    const bool isSwept = producers_.contains(base) && isElementwise(*base->producer);
    const auto isOverwritten = [&](const Read& read) {
      return read.root == base ||
             (isSwept && !producers_.contains(read.root) && read.root->type == base->type);
    };
    return std::ranges::all_of(readers_[node.result()], isOwn) &&
           std::ranges::none_of(members_[member].reads, isOverwritten);
  }

  /// Moves a node down into the sweep of its first reader.
  bool joinReaders(int member) {
    const Node& node = *members_[member].node;
    if (!isElementwise(node) && node.op != Op::Gather) return false;
    const std::vector<Read>& reads = readers_[node.result()];
    int first = -1;
    for (const Read& read : reads) first = std::max(first, members_[read.reader].group);
    if (first < 0 || isApart(member)) return false;
    Group& group = groups_[first];
    if (!(group.shape.isSweep || fitsWrite(member, first)) || !canSinkTo(member, group.position) ||
        holdsMoreAt(member, group.position))
      return false;

    const bool inStep = std::all_of(reads.begin(), reads.end(), [&](const Read& read) {
      const Member& reader = members_[read.reader];
      return reader.group != first || (read.reading == Reading::InStep && reader.inStep);
    });
    const int copies = inStep ? 1 : copiesIfInlined(node.result(), reads, first);
    if (copies == 0 || group.size + copies > maxNodes_) return false;
    members_[member].group = first;
    members_[member].inStep = inStep;
    members_[member].copies = copies;
    group.members.push_back(member);
    group.size += copies;
    return true;
  }

  /// Under how many index maps the group would work a value out; 0 if that would compute more than the value
  /// has.
  int copiesIfInlined(const Value* value, const std::vector<Read>& reads, int group) const {
    if (liveOut_.contains(value) || reads.size() > maxNodes_) return 0;
    int copies = 0;
    ir::Size elements;
    for (size_t i = 0; i < reads.size(); ++i) {
      const Read& read = reads[i];
      if (read.reading == Reading::Stored || members_[read.reader].group != group) return 0;
      if (i > 0 && read.reader == reads[i - 1].reader && read.input == reads[i - 1].input) continue;
      copies += members_[read.reader].copies;
      elements += ir::elementCount(read.input->shape());
    }
    return reads.size() == 1 || ir::provablyAtMost(elements, ir::elementCount(value->shape())) ? copies : 0;
  }

  template <class Visit>
  void forEachRead(int group, Visit visit) const {
    for (const int member : groups_[group].members) {
      for (const Read& read : members_[member].reads) visit(read);
    }
  }

  void noteReads(int group, int into) {
    if (groups_[group].shape.isSweep)
      forEachRead(group, [&](const Read& read) { lastSweep_[read.root] = into; });
  }

  /// The axes that two sweeps would reduce in registers, if they can be one.
  std::optional<ir::Axes> jointAxes(const Group& a, const Group& b) const {
    const ir::Shape& domain = a.shape.domain;
    if (!a.shape.isSweep || domain != b.shape.domain || a.size + b.size > maxNodes_) return std::nullopt;
    if (isApart(a.position) || isApart(b.position)) return std::nullopt;
    const ir::Axes &first = a.shape.reducedAxes, &second = b.shape.reducedAxes;
    if (first.empty() || second.empty() || first == second) return first.empty() ? second : first;
    if (joining_ != Joining::Mixed || ir::hasAtMost(domain, thresholds_.maxUnrolledPositions) ||
        ir::hasAtMost({domain.back()}, thresholds_.longestShortAxis / 2))
      return std::nullopt;

    const int last = domain.size() - 1;
    const auto rank = [&](const ir::Axes& axes) { return std::pair(axes.back() != last, axes.size()); };
    const ir::Axes& rows = rank(first) < rank(second) ? first : second;
    const auto fits = [&](int member) {
      const auto* reduction = std::get_if<ir::Reduction>(&members_[member].node->attribute);
      if (!reduction || std::ranges::includes(reduction->axes, rows)) return true;
      return reduction->axes.back() != last && reduction->combiner == ir::Combiner::Sum &&
             ir::isFloat(members_[member].node->result()->dtype());
    };
    const bool allFit =
        rows.back() == last && std::ranges::all_of(a.members, fits) && std::ranges::all_of(b.members, fits);
    return allFit ? std::optional(rows) : std::nullopt;
  }

  /// Moves a sweep up into an earlier one that writes or reads some of its data.
  bool joinEarlierSweep(int index) {
    Group& group = groups_[index];
    if (!group.shape.isSweep) return false;
    // A result that stays below the checks can be written straight over the state that it replaces.
    const auto isResult = [&](int member) { return liveOut_.contains(members_[member].node->result()); };
    int earliest = std::any_of(group.members.begin(), group.members.end(), isResult) ? firstSafeStep_ : 0;
    std::vector<int> candidates;
    forEachRead(index, [&](const Read& read) {
      const auto sibling = lastSweep_.find(read.root);
      if (sibling != lastSweep_.end() && read.root->rank() > 0) candidates.push_back(sibling->second);
      const auto producer = producers_.find(read.root);
      if (producer == producers_.end() || members_[producer->second].group == index) return;
      const Member& source = members_[producer->second];
      const bool inStep =
          read.reading == Reading::InStep && members_[read.reader].inStep && source.node->op != Op::Reduce;
      earliest = std::max(earliest, groups_[source.group].step + (inStep ? 0 : 1));
      candidates.push_back(source.group);
    });
    std::erase_if(candidates, [&](int other) {
      return groups_[other].step < earliest || !jointAxes(groups_[other], group);
    });
    if (candidates.empty()) return false;

    const int into = *std::min_element(candidates.begin(), candidates.end());
    groups_[into].shape.reducedAxes = *jointAxes(groups_[into], group);
    noteReads(index, into);
    groups_[into].size += group.size;
    for (const int member : group.members) members_[groups_[into].members.emplace_back(member)].group = into;
    return true;
  }

  FusedRegion collect(const std::vector<int>& order) {
    FusedRegion fused{.firstSafeStep = firstSafeStep_};
    for (const int group : order) {
      forEachRead(group, [&](const Read& read) {
        fused.lastUse[read.root] = groups_[group].step;
        ++fused.useCount[read.root];
      });
    }
    for (const auto& [value, member] : producers_) fused.madeAt[value] = groups_[members_[member].group].step;
    for (const Value* root : liveOut_) {
      fused.lastUse[root] = order.size();
      ++fused.useCount[root];
    }
    for (const int index : order) {
      Group& group = groups_[index];
      Step& step = fused.steps.emplace_back(std::move(group.shape));
      std::sort(group.members.begin(), group.members.end());
      for (const int member : group.members) {
        const Node* node = step.nodes.emplace_back(members_[member].node);
        if (step.isSweep && fused.lastUse[node->result()] > group.step)
          step.outputs.push_back(node->result());
      }
    }
    return fused;
  }

  Joining joining_;
  const Thresholds& thresholds_;
  const ValueTest& staysApart_;
  int maxNodes_;  // In one sweep.
  std::vector<Member> members_;
  int routines_ = 0;
  std::vector<Group> groups_;
  int firstSafeStep_ = 0;  // The one after the last that may fail.
  std::unordered_set<const Value*> liveOut_;
  std::unordered_map<const Value*, std::vector<Read>> readers_;
  std::unordered_map<const Value*, int> producers_;
  std::unordered_map<const Value*, int> overwrittenAt_;
  std::unordered_map<const Value*, int> lastSweep_;
};

}  // namespace

bool isFree(const Node& node) {
  return ir::kindOf(node.op) == ir::OpKind::Source || isAffineView(node) ||
         (isElementwise(node) && analysis::isFormula(node.result(), isAffineView));
}

Value* rootOf(Value* value) {
  while (value->producer && isAffineView(*value->producer)) value = value->producer->operand(0);
  return value->producer && isFree(*value->producer) ? nullptr : value;
}

FusedRegion fuse(const ir::Region& region, const ir::Values& liveOut, Joining joining,
                 const Thresholds& thresholds, const ValueTest& staysApart) {
  return Fuser(region, liveOut, joining, thresholds, staysApart).run();
}

}  // namespace kiln::schedule
