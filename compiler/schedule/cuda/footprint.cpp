#include "compiler/schedule/cuda/footprint.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/schedule/cuda/gates.h"
#include "compiler/support/overloaded.h"
#include "compiler/support/setting.h"

namespace kiln::schedule {

class Footprint::Walk {
 public:
  Walk(Footprint& footprint, const Workspace& workspace) : footprint_(footprint), workspace_(workspace) {}

  void visit(const Statement& statement) {
    ++footprint_.statements;
    const auto* launch = std::get_if<Launch>(&statement);
    const Setting<bool> inLaunch(inLaunch_, inLaunch_ || launch);
    const Setting<bool> inKernel(inKernel_,
                                 inKernel_ || (launch && std::holds_alternative<Grid>(launch->sharing)));
    std::visit([&](const auto& it) { note(it); }, statement.alternatives());
    if (!std::holds_alternative<Allocate>(statement))
      forEachLeaf(statement, [&](const Expr& leaf) { noteLeaf(leaf); });
    for (const Block* inner : blocksOf(statement))
      for (const Statement& nested : *inner) visit(nested);
  }

 private:
  void note(const Allocate& allocate) {
    const Buffer& buffer = *allocate.buffer;
    if (buffer.place == Buffer::Place::Shared)
      footprint_.sharedBytes += buffer.capacity * ir::bytesOf(buffer.dtype);
    if (buffer.isOnStack()) own_.insert(&buffer);
  }

  void note(const Assign& assign) {
    if (const auto* element = std::get_if<Element>(&assign.target)) touch(*element->buffer, true);
  }

  void note(const Bind& bind) { ownSymbols_.insert(bind.symbol); }
  void note(const Define& define) { noteCall(define.value); }
  void note(const Evaluate& evaluate) { noteCall(evaluate.value); }
  void note(const If& branch) { noteCall(branch.condition); }
  void note(const Launch& /*launch*/) { footprint_.launches = true; }

  void note(const For& loop) {
    ownSymbols_.insert(loop.symbol);
    footprint_.isBarrier |= !inLaunch_;
  }

  void note(Jump jump) {
    footprint_.isBarrier |= !inKernel_;
    footprint_.leavesKernel |= inKernel_ && jump == Jump::Return;
  }

  /// Those that take the frame may do more than their operands show.
  void noteCall(const Expr& expr) {
    const auto* apply = std::get_if<Apply>(&expr);
    if (!apply || apply->operands.empty() || !std::holds_alternative<Frame>(apply->operands[0])) return;
    footprint_.isBarrier |= !inLaunch_ && apply->function != "countSteps";
    if (!inKernel_) return;
    if (apply->function == "fail") footprint_.writes_.insert(kFailureWord);
    if (apply->function == "fail" || isGate(apply->function)) footprint_.reads_.insert(kFailureWord);
  }

  void noteLeaf(const Expr& leaf) {
    std::visit(Overloaded{[&](const ir::Size& size) { use(size); },
                          [&](const Element& element) { touch(*element.buffer, false), use(element.offset); },
                          [&](const Pointer& pointer) {
                            touch(*pointer.buffer, pointer.writes), use(pointer.offset);
                          },
                          [&](const Ordinal&) { ++footprint_.ordinals_; }, [](const auto&) {}},
               leaf.alternatives());
  }

  void use(const ir::Size& size) {
    for (const ir::Size::Term& term : size.terms()) {
      for (const ir::Size::AtomPtr& atom : term.factors) {
        const bool isSymbol = atom->kind == ir::Size::Atom::Kind::Symbol;
        if ((isSymbol && ownSymbols_.contains(atom->name)) || !footprint_.sizes_.insert(*atom).second)
          continue;
        if (!isSymbol) use(atom->left), use(atom->right);
      }
    }
  }

  void touch(const Buffer& buffer, bool writes) {
    if (own_.contains(&buffer)) return;
    Memory memory = &buffer;
    if (buffer.place == Buffer::Place::Workspace) {
      footprint_.workspaceBuffers.insert(buffer.index);
      const WorkspaceBuffer* planned = &workspace_.buffers[buffer.index];
      while (planned->continues) planned = &workspace_.buffers[planned->continues->buffer];
      memory = planned;
    }
    footprint_.reads_.insert(memory);
    if (writes) footprint_.writes_.insert(memory);
    footprint_.writesState |= writes && buffer.place == Buffer::Place::State;
  }

  Footprint& footprint_;
  const Workspace& workspace_;
  bool inLaunch_ = false;  // Of a kernel, or of a host function that calls the driver or a library.
  bool inKernel_ = false;
  std::unordered_set<const Buffer*> own_;
  std::unordered_set<std::string> ownSymbols_;
};

Footprint::Footprint(const Statement& statement, const Workspace& workspace) {
  Walk(*this, workspace).visit(statement);
}

Footprint& Footprint::operator+=(const Footprint& other) {
  workspaceBuffers.insert(other.workspaceBuffers.begin(), other.workspaceBuffers.end());
  sharedBytes += other.sharedBytes;
  statements += other.statements;
  writesState |= other.writesState;
  launches |= other.launches;
  leavesKernel |= other.leavesKernel;
  isBarrier |= other.isBarrier;
  reads_.insert(other.reads_.begin(), other.reads_.end());
  writes_.insert(other.writes_.begin(), other.writes_.end());
  sizes_.insert(other.sizes_.begin(), other.sizes_.end());
  ordinals_ += other.ordinals_;
  return *this;
}

bool Footprint::conflictsWith(const Footprint& other) const {
  const auto overwrites = [](const Footprint& a, const Footprint& b) {
    return std::ranges::any_of(a.writes_, [&](Memory memory) { return b.reads_.contains(memory); });
  };
  return overwrites(*this, other) || overwrites(other, *this);
}

}  // namespace kiln::schedule
