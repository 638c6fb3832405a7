#include "compiler/ir/verifier.h"

#include "compiler/ir/type_rules.h"
#include "compiler/support/diagnostic.h"

namespace kiln::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function)
      : function_(function), states_(function.graph.valueCount(), State::Unseen) {
    for (const std::string& symbol : function.symbols()) symbols_.insert(symbol);
  }

  void verifyFunction() {
    const Region& body = *function_.body;
    expect(body.parameters.size() == function_.arguments.size() + function_.reads.size() &&
               body.results.size() == function_.results.size() + function_.writes.size(),
           "the body does not match the signature");
    verifyRegion(body);
  }

 private:
  enum class State : uint8_t { Unseen, InScope, OutOfScope };

  void expect(bool holds, std::string_view fault) const {
    if (holds) return;
    throw InternalError("in `{}`, at `{}` from {}: {}", function_.name,
                        node_ ? infoOf(node_->op).name : "the start",
                        node_ ? node_->origin.span.place() : function_.span.place(), fault);
  }

  void verifySize(const Size& size) const {
    std::set<std::string> used;
    collectSymbols(size, used);
    for (const std::string& symbol : used)
      expect(symbols_.contains(symbol), "`" + symbol + "` is not in scope");
  }

  void define(const Values& values, const Node* producer) {
    for (const Value* value : values) {
      expect(states_.at(value->id) == State::Unseen, "a value is defined twice");
      expect(value->producer == producer, "a value does not know its producer");
      for (const Size& size : value->shape()) verifySize(size);
      states_[value->id] = State::InScope;
    }
  }

  void use(const Values& values) const {
    for (const Value* value : values) {
      expect(value && states_.at(value->id) == State::InScope, "a value is used outside its scope");
    }
  }

  void retire(const Values& values) {
    for (const Value* value : values) states_[value->id] = State::OutOfScope;
  }

  void verifyRegion(const Region& region) {
    define(region.parameters, nullptr);
    for (const Node* node : region.nodes) verifyNode(*node);
    use(region.results);
    retire(region.parameters);
    for (const Node* node : region.nodes) retire(node->results);
  }

  void verifyNode(const Node& node) {
    node_ = &node;
    use(node.operands);
    Attribute attribute = node.attribute;
    forEachSize(attribute, [&](const Size& size) { verifySize(size); });

    const auto* tile = std::get_if<TileForm>(&node.attribute);
    if (tile) symbols_.insert({tile->start, tile->length});
    for (const Region* region : node.regions) verifyRegion(*region);
    if (tile) symbols_.erase(tile->start), symbols_.erase(tile->length);

    node_ = &node;
    const std::vector<Type> types = resultTypes(node);
    expect(types.size() == node.results.size(), "the number of results is wrong");
    for (size_t i = 0; i < types.size(); ++i)
      expect(types[i] == node.results[i]->type, "a result's type is wrong");
    define(node.results, &node);
  }

  const Function& function_;
  std::vector<State> states_;
  std::set<std::string> symbols_;
  const Node* node_ = nullptr;
};

}  // namespace

void verify(const Function& function) { Verifier(function).verifyFunction(); }

}  // namespace kiln::ir
