#include "compiler/frontend/evaluator/unrolling.h"

#include <algorithm>

#include "compiler/frontend/evaluator/branches.h"
#include "compiler/frontend/evaluator/carries.h"
#include "compiler/frontend/evaluator/collecting.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/recomputation.h"
#include "compiler/frontend/evaluator/statements.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {
namespace {

class Unroller {
 public:
  Unroller(Context& c, const ast::Loop& loop, const Sequences& sequences)
      : c_(c),
        loop_(loop),
        sequences_(sequences),
        assigned_(assignedNames(loop)),
        collects_(collectsOf(loop)) {}

  void run(int64_t checkpointEvery) {
    const int64_t length = sequences_.constantLength(c_);
    std::map<std::string, Value> starts;
    for (const std::string& name : assigned_)
      if (const std::optional<Value> start = existingValue(c_, name)) starts.emplace(name, *start);

    c_.frame->bind(kBroken, {Array::ofBool(false), {}});
    const int64_t group = checkpointEvery > 0 ? std::min(checkpointEvery, length) : length;
    for (int64_t begin = 0; begin < length; begin += group) {
      const auto runGroup = [&] {
        for (int64_t position = begin; position < std::min(begin + group, length); ++position)
          unlessBroken(c_, [&] { runPass(position); });
      };
      checkpointEvery > 0 ? recomputed(c_, runGroup) : runGroup();
    }
    c_.frame->bind(kBroken, {Array::ofBool(false), {}});  // The enclosing loop goes on.
    for (const ast::Collect* collect : collects_)
      bindCollected(c_, *collect, stackRows(*collect, length), starts);
  }

 private:
  /// Each pass leaves its row under a name of its own, so branches merge it.
  static std::string rowName(const ast::Collect& collect, int64_t position) {
    return collectedAs(fmt::format("{} {}", collect.name.span.begin, position));
  }

  void runPass(int64_t position) {
    const Scope made = runInScope(c_, [&] {
      const InStep step(c_, loop_, Array::ofSize(position));
      beginStep(c_, loop_);
      sequences_.bindItemsAt(c_, position);
      execute(c_, loop_.body);
    });
    for (const auto& [name, binding] : made)
      if (name == kBroken || (assigned_.contains(name) && existingValue(c_, name)))
        c_.frame->bind(name, binding);
    for (const ast::Collect* collect : collects_)
      if (const Binding& row = made.at(collectedAs(collect->name.text)); row.value.items())
        c_.frame->bind(rowName(*collect, position), row);
  }

  Arrays stackRows(const ast::Collect& collect, int64_t length) {
    const Setting<Span> here = c_.at(collect.name.span);
    if (length == 0)
      throw c_.b.error("nothing can be collected from an empty list, since its type is unknown");
    std::vector<Arrays> rows(length);
    for (int64_t position = 0; position < length; ++position)
      if (const auto row = c_.frame->scopes.back().extract(rowName(collect, position)))
        rows[position] = tensorsOf(row.mapped().value);
    const auto reached = std::ranges::find_if_not(rows, &Arrays::empty);

    Arrays stacks;
    for (size_t item = 0; reached != rows.end() && item < reached->size(); ++item) {
      Arrays parts;
      for (const Arrays& row : rows)
        parts.push_back(row.empty() ? zerosLike(c_.b, (*reached)[item]) : row[item]);
      stacks.push_back(stack(c_.b, parts, 0));
    }
    return stacks;
  }

  Context& c_;
  const ast::Loop& loop_;
  const Sequences& sequences_;
  const std::set<std::string> assigned_;
  const std::vector<const ast::Collect*> collects_;
};

}  // namespace

void unroll(Context& c, const ast::Loop& loop, const Sequences& sequences, int64_t checkpointEvery) {
  Unroller(c, loop, sequences).run(checkpointEvery);
}

}  // namespace kiln::frontend
