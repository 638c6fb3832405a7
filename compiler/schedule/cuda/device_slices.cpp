#include "compiler/schedule/cuda/device_slices.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "compiler/support/diagnostic.h"
#include "compiler/support/overloaded.h"

namespace kiln::schedule {
namespace {

/// Which threads must make a call.
enum class Caller : uint8_t {
  Named,      // That of the device in its first operand after the frame.
  OfPointer,  // That of the device that its pointers are on.
  OfOrigin,   // That of the device that its statement was made for.
  Enclosing,  // Those that have work in the statements around it.
  All,
  Any,
};

Caller callerOf(const Apply& call) {
  static const std::map<std::string_view, Caller> kCallers = {{"callVendor", Caller::Named},
                                                              {"fetch", Caller::Named},
                                                              {"upload", Caller::Named},
                                                              {"transfer", Caller::Named},
                                                              {"offer", Caller::Named},
                                                              {"release", Caller::Named},
                                                              {"reportChecks", Caller::Named},
                                                              {"awaitReport", Caller::Named},
                                                              {"openUndoLog", Caller::OfPointer},
                                                              {"awaitChecks", Caller::OfOrigin},
                                                              {"countSteps", Caller::OfOrigin},
                                                              {"fail", Caller::Enclosing},
                                                              {"mayCommit", Caller::All},
                                                              {"reserveHostTables", Caller::All},
                                                              {"failed", Caller::Any},
                                                              {"pollAt", Caller::Any},
                                                              {"pollAfter", Caller::Any}};
  const auto found = kCallers.find(call.function);
  if (found == kCallers.end()) throw InternalError("no device is known to call `{}`", call.function);
  return found->second;
}

DeviceSet ownDevices(const Statement& statement) {
  if (const Grid* grid = gridOf(statement)) return only(grid->device);
  const Apply* call = frameCallIn(statement);
  switch (call ? callerOf(*call) : Caller::Any) {
    case Caller::Named: return only(deviceOperand(*call, 1));
    case Caller::OfPointer: return only(std::get<Pointer>(call->operands[2]).buffer->device);
    case Caller::OfOrigin: return only(statement.origin.device);
    default: return 0;
  }
}

/// A graph of statements and of the names that they share, along whose edges sets of devices flow.
class DependenceGraph {
 public:
  explicit DependenceGraph(const Block& body) { add(body, {}); }

  std::unordered_map<const Statement*, DeviceSet> slices() {
    std::vector<Vertex*> pending;
    for (Vertex& vertex : vertices_) pending.push_back(&vertex);
    while (!pending.empty()) {
      const Vertex* vertex = pending.back();
      pending.pop_back();
      for (Vertex* needed : vertex->needs) {
        if ((vertex->devices & ~needed->devices) != 0) pending.push_back(needed);
        needed->devices |= vertex->devices;
      }
    }
    std::unordered_map<const Statement*, DeviceSet> found;
    for (const Vertex& vertex : vertices_) {
      if (vertex.statement) found[vertex.statement] = vertex.devices;
    }
    return found;
  }

 private:
  struct Vertex {
    const Statement* statement = nullptr;
    DeviceSet devices = 0;
    std::vector<Vertex*> needs;
  };

  /// What lies around a block.
  struct Scope {
    Vertex* parent = nullptr;
    Vertex* loop = nullptr;
    Vertex* function = nullptr;
    DeviceSet working = kAllDevices;  // In the innermost statement that uses any.
  };

  void add(const Block& block, const Scope& scope) {
    for (const Statement& statement : block) {
      if (!isPoll(statement)) add(statement, scope);
    }
  }

  void add(const Statement& statement, Scope scope) {
    Vertex& vertex = vertices_.emplace_back(Vertex{&statement, ownDevices(statement)});
    if (scope.parent) vertex.needs.push_back(scope.parent);
    if (gridOf(statement)) return addKernelReads(vertex, statement);
    addReads(vertex, statement);
    addWrites(vertex, statement);
    if (const Apply* call = frameCallIn(statement)) {
      if (callerOf(*call) == Caller::All) vertex.devices = kAllDevices;
      if (callerOf(*call) == Caller::Enclosing) vertex.devices = scope.working;
    }
    if (const auto* jump = std::get_if<Jump>(&statement)) {
      // Whoever runs what it leaves must know of it.
      Vertex* left = *jump == Jump::Break ? scope.loop : scope.function;
      left ? left->needs.push_back(&vertex) : void(vertex.devices = scope.working);
    }

    scope.parent = &vertex;
    if (std::holds_alternative<For>(statement)) scope.loop = &vertex;
    if (std::holds_alternative<Launch>(statement)) scope.function = &vertex;
    if (const DeviceSet used = devicesUsedBy(statement); used != 0) scope.working = used;
    for (const Block* inner : blocksOf(statement)) add(*inner, scope);
  }

  void addKernelReads(Vertex& vertex, const Statement& statement) {
    addReads(vertex, statement);
    for (const Block* block : blocksOf(statement)) {
      for (const Statement& inner : *block) addKernelReads(vertex, inner);
    }
  }

  void addReads(Vertex& vertex, const Statement& statement) {
    std::set<std::string> symbols;
    const auto readAt = [&](const Buffer* buffer, const ir::Size& offset) {
      if (!buffer->isInGpuMemory()) vertex.needs.push_back(&named(buffer));
      ir::collectSymbols(offset, symbols);
    };
    forEachLeaf(statement, [&](const Expr& leaf) {
      std::visit(Overloaded{[&](const ir::Size& size) { ir::collectSymbols(size, symbols); },
                            [&](const Variable* variable) { vertex.needs.push_back(&named(variable)); },
                            [&](const Element& element) { readAt(element.buffer, element.offset); },
                            [&](const Pointer& pointer) { readAt(pointer.buffer, pointer.offset); },
                            [](const auto&) {}},
                 leaf.alternatives());
    });
    for (const std::string& symbol : symbols) vertex.needs.push_back(&named(symbol));
  }

  void addWrites(Vertex& vertex, const Statement& statement) {
    const auto write = [&](const Name& name) { named(name).needs.push_back(&vertex); };
    if (const auto* define = std::get_if<Define>(&statement)) write(define->variable);
    if (const auto* bind = std::get_if<Bind>(&statement)) write(bind->symbol);
    if (const auto* assign = std::get_if<Assign>(&statement)) {
      const auto* element = std::get_if<Element>(&assign->target);
      element ? write(element->buffer) : write(std::get<const Variable*>(assign->target));
    }
    forEachLeaf(statement, [&](const Expr& leaf) {
      if (const auto* pointer = std::get_if<Pointer>(&leaf); pointer && pointer->writes)
        write(pointer->buffer);
    });
  }

  using Name = std::variant<const Buffer*, const Variable*, std::string>;

  Vertex& named(const Name& name) {
    Vertex*& vertex = names_[name];
    if (!vertex) vertex = &vertices_.emplace_back();
    return *vertex;
  }

  std::deque<Vertex> vertices_;
  std::unordered_map<Name, Vertex*> names_;
};

}  // namespace

DeviceSet devicesUsedBy(const Statement& statement) {
  DeviceSet devices = ownDevices(statement);
  if (gridOf(statement)) return devices;
  for (const Block* block : blocksOf(statement)) {
    for (const Statement& inner : *block) devices |= devicesUsedBy(inner);
  }
  return devices;
}

std::unordered_map<const Statement*, DeviceSet> sliceByDevice(const Block& body) {
  return DependenceGraph(body).slices();
}

bool isPoll(const Statement& statement) {
  const Apply* call = frameCallIn(statement);
  return call && callerOf(*call) == Caller::Any && std::holds_alternative<If>(statement);
}

}  // namespace kiln::schedule
