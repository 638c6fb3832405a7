#include "compiler/codegen/captures.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/support/overloaded.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

std::vector<std::string> symbolsBoundBy(const Launch& launch) {
  if (const auto* range = std::get_if<SharedRange>(&launch.sharing)) return {range->begin, range->end};
  if (const auto* tasks = std::get_if<SharedTasks>(&launch.sharing)) return {tasks->task};
  if (const auto* callback = std::get_if<Callback>(&launch.sharing)) return callback->parameters;
  return {};
}

class CaptureWalk {
 public:
  Captures run(std::span<const Statement> statements, const std::vector<std::string>& boundSymbols) {
    for (const std::string& symbol : boundSymbols) {
      use(ir::Size::symbol(symbol));
      ownSymbols_.insert(symbol);
    }
    for (; statement_ < statements.size(); ++statement_) walk(statements.subspan(statement_, 1));
    return std::move(captures_);
  }

 private:
  void walk(std::span<const Statement> block) {
    for (const Statement& statement : block) {
      forEachLeaf(statement, [&](const Expr& leaf) { useLeaf(leaf); });
      std::visit(Overloaded{[&](const Allocate& allocate) { own_.insert(allocate.buffer); },
                            [&](const Bind& bind) { ownSymbols_.insert(bind.symbol); },
                            [&](const For& loop) { ownSymbols_.insert(loop.symbol); },
                            [&](const Assign& assign) {
                              if (const auto* element = std::get_if<Element>(&assign.target))
                                use(element->buffer, true);
                            },
                            [&](const Launch& launch) {
                              for (const std::string& symbol : symbolsBoundBy(launch))
                                ownSymbols_.insert(symbol);
                            },
                            [](const auto&) {}},
                 statement.alternatives());
      for (const Block* inner : blocksOf(statement)) walk(*inner);
    }
  }

  void useLeaf(const Expr& leaf) {
    std::visit(
        Overloaded{[&](const ir::Size& size) { use(size); },
                   [&](const Element& element) { use(element.buffer, false), use(element.offset); },
                   [&](const Pointer& pointer) { use(pointer.buffer, pointer.writes), use(pointer.offset); },
                   [&](const Frame&) { captures_.frame = true; }, [](const auto&) {}},
        leaf.alternatives());
  }

  void use(const ir::Size& size) {
    for (const ir::Size::Term& term : size.terms()) {
      for (const ir::Size::AtomPtr& atom : term.factors) use(atom);
    }
  }

  void use(const ir::Size::AtomPtr& atom) {
    if (!seen_.insert(atom).second) return;
    if (atom->kind == ir::Size::Atom::Kind::Symbol) {
      if (!ownSymbols_.contains(atom->name)) captures_.sizes.push_back(atom);
      return;
    }
    std::set<std::string> symbols;
    ir::collectSymbols(atom->left, symbols);
    ir::collectSymbols(atom->right, symbols);
    const bool isOuter = std::none_of(symbols.begin(), symbols.end(), [&](const std::string& symbol) {
      return ownSymbols_.contains(symbol);
    });
    // The C++ compiler should see that a loop's bound is a multiple of its step.
    const bool isRounding = atom->kind == ir::Size::Atom::Kind::FloorDiv && atom->right.isConstant();
    if (isOuter && !isRounding) return captures_.sizes.push_back(atom);
    use(atom->left);
    use(atom->right);
  }

  void use(const Buffer* buffer, bool writes) {
    if (buffer->place == Buffer::Place::Constant || own_.contains(buffer)) return;
    const auto [place, isNew] = places_.try_emplace(buffer, captures_.buffers.size());
    if (isNew) captures_.buffers.push_back({buffer, false, statement_});
    captures_.buffers[place->second].writes |= writes;
  }

  Captures captures_;
  size_t statement_ = 0;
  std::unordered_set<const Buffer*> own_;
  std::unordered_set<std::string> ownSymbols_;
  std::set<ir::Size::AtomPtr, AtomLess> seen_;
  std::unordered_map<const Buffer*, size_t> places_;
};

}  // namespace

Captures capturesOf(const Launch& launch) { return CaptureWalk().run(launch.body, symbolsBoundBy(launch)); }

Captures capturesOf(std::span<const Statement> statements) { return CaptureWalk().run(statements, {}); }

const char* functionOf(const ir::Size::Atom& formula) {
  using Kind = ir::Size::Atom::Kind;
  return formula.kind == Kind::FloorDiv ? "floorDiv" : formula.kind == Kind::Minimum ? "minimum" : "maximum";
}

}  // namespace kiln::codegen
