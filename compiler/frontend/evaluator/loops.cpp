#include "compiler/frontend/evaluator/loops.h"

#include "compiler/frontend/evaluator/branches.h"
#include "compiler/frontend/evaluator/carries.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/iteration.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/recomputation.h"
#include "compiler/frontend/evaluator/statements.h"
#include "compiler/ir/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {

/// Which params and states a loop updates, and which dtypes its weak starts take, show only in its body. So
/// the body is built on guesses, and again if they prove wrong. Inner loops keep theirs from one trial of the
/// outer loop to the next; otherwise time would double with each level.
struct LoopGuesses {
  std::set<int> stored;
  /// By name, and place in a list.
  std::map<std::pair<std::string, size_t>, std::optional<numpy::Kind>> kinds;
  std::map<std::pair<const ast::For*, int>, std::unique_ptr<LoopGuesses>> inner;
};

struct LoopTrial {
  const LoopTrial* outer;
  ir::Value* index;
  LoopGuesses& guesses;
  std::map<const ast::For*, int> innerLoopsMet;
};

namespace {

std::vector<const ast::Collect*> collectsOf(const ast::For& loop) {
  std::vector<const ast::Collect*> collects;
  for (const ast::Statement& statement : loop.body)
    if (const auto* collect = statement.as<ast::Collect>()) collects.push_back(collect);
  return collects;
}

void bindCollected(Context& c, const ast::Name& name, const Array& stacked) {
  const Setting<Span> here = c.at(name.span);
  checkLimits(c.b, stacked.type());
  c.b.requireShape(stacked.shape());
  stacked.value()->name = name.text;
  c.frame->bind(name.text, {stacked, name.span});
}

ir::CheckpointPin evaluatePin(Context& c, const std::optional<ast::For::Checkpoint>& checkpoint) {
  if (!checkpoint) return {};
  const Setting<Span> here = c.at(checkpoint->count->span);
  const std::string what = "`" + checkpoint->kind.text + "`";
  const int64_t count = toInteger(c.b, evaluate(c, *checkpoint->count), what);
  if (count < 1) throw c.b.error("{} must be at least 1, but is {}", what, count);
  return checkpoint->kind.text == "every" ? ir::CheckpointPin{.every = count}
                                          : ir::CheckpointPin{.slots = count};
}

void unroll(Context& c, const ast::For& loop, const Sequences& sequences,
            const std::set<std::string>& assigned, int64_t checkpointEvery) {
  const std::vector<const ast::Collect*> collects = collectsOf(loop);
  const auto runPass = [&](int64_t position, Arrays& parts) {
    const Scope made = runInScope(c, [&] {
      sequences.bindItemsAt(c, position);
      execute(c, loop.body);
    });
    for (const auto& [name, binding] : made)
      if (name == kBroken || (assigned.contains(name) && existingValue(c, name)))
        c.frame->bind(name, binding);
    for (const ast::Collect* collect : collects)
      parts.push_back(*made.at(collectedAs(collect->name.text)).value.array());
  };
  const auto runPasses = [&](int64_t begin, int64_t end) {
    Arrays parts;
    for (int64_t position = begin; position < end; ++position)
      unlessBroken(c, [&] { runPass(position, parts); });
    return parts;
  };

  const int64_t length = sequences.constantLength(c);
  c.frame->bind(kBroken, {Array::ofBool(false), {}});
  std::vector<Arrays> collected(collects.size());
  const int64_t group = checkpointEvery > 0 ? std::min(checkpointEvery, length) : length;
  for (int64_t begin = 0; begin < length; begin += group) {
    const auto runGroup = [&] { return runPasses(begin, std::min(begin + group, length)); };
    const Arrays parts = checkpointEvery > 0 ? recomputed(c, runGroup) : runGroup();
    for (size_t i = 0; i < parts.size(); ++i) collected[i % collects.size()].push_back(parts[i]);
  }
  c.frame->bind(kBroken, {Array::ofBool(false), {}});  // The enclosing loop goes on.

  for (size_t i = 0; i < collects.size(); ++i) {
    const Setting<Span> here = c.at(collects[i]->name.span);
    if (length == 0)
      throw c.b.error("nothing can be collected from an empty list, since its type is unknown");
    bindCollected(c, collects[i]->name, stack(c.b, collected[i], 0));
  }
}

/// One attempt at building a run-time loop.
class LoopAttempt {
 public:
  LoopAttempt(Context& c, const ast::For& loop, const Sequences& sequences,
              const std::set<std::string>& assigned, LoopGuesses& guesses)
      : c_(c),
        loop_(loop),
        sequences_(sequences),
        assigned_(assigned),
        guesses_(guesses),
        builder_(c.b, sequences.length()) {}

  /// If a guess was wrong, this corrects it, adds nothing to the function and gives false.
  bool run(const ir::CheckpointPin& pin) {
    const size_t layerOutputs = c_.function.layerOutputs.size();
    addCarries();
    effects_ = buildBody();
    if (reviseGuesses()) {
      c_.function.layerOutputs.resize(layerOutputs);
      return false;
    }
    builder_.loop().pin = pin;
    addResults();
    bindResults(builder_.finish());
    return true;
  }

 private:
  struct Carried {
    Value start;
    Value current;
  };

  void addCarries() {
    for (const int index : guesses_.stored)
      builder_.addCarry(c_.stored.current(index))->name = c_.storedTensor(index).name;
    for (const std::string& name : assigned_) {
      const std::optional<Value> start = existingValue(c_, name);
      if (!start) continue;
      Arrays tensors = tensorsOf(*start);
      for (size_t i = 0; i < tensors.size(); ++i) {
        const numpy::Kind kind = carriedKind(tensors[i], guesses_.kinds[{name, i}]);
        tensors[i] = Array(builder_.addCarry(c_.b.emit(convert(c_.b, tensors[i], kind))), kind.weak);
        tensors[i].value()->name = name;
      }
      carried_.emplace(name, Carried{*start, withTensors(*start, tensors)});
    }
  }

  Effects buildBody() {
    LoopTrial trial{c_.loop, builder_.loop().index, guesses_, {}};
    const Setting<LoopTrial*> inLoop(c_.loop, &trial);
    return runInRegion(c_, builder_.loop().body, [&] {
      auto carry = builder_.loop().carries.begin();
      for (const int index : guesses_.stored) c_.stored.set(index, carry++->current);
      for (const auto& [name, carried] : carried_) c_.frame->bind(name, {carried.current, c_.b.origin.span});
      c_.frame->bind(kBroken, {Array::ofBool(false), {}});
      Values items;
      for (const Value& sequence : sequences_.values()) items.emplace_back(elementOf(sequence));
      sequences_.bind(c_, std::move(items));
      execute(c_, loop_.body);
    });
  }

  Array elementOf(const Value& sequence) {
    if (const auto* range = sequence.as<numpy::Range>())
      return range->at(c_.b, Array(builder_.loop().index, true));
    return sequence.array()->rearranged(builder_.addSequence(sequence.array()->value()));
  }

  /// What the body leaves in a carried name.
  Arrays nextTensors(const std::string& name, const Carried& carried) {
    const Binding& next = effects_.names.at(name);
    const Setting<Span> here = c_.at(next.span);
    if (!sameStructure(carried.current, usableValue(c_, next)))
      throw changesType(name, carried.current, next.value);
    return tensorsOf(next.value);
  }

  Diagnostic changesType(const std::string& name, const Value& current, const Value& next) const {
    Diagnostic error = c_.b.error("`{}` enters the loop as {}, but leaves its body as {}", name,
                                  describe(current), describe(next));
    if (const Binding* start = c_.frame->find(name))
      error.note(start->span, "a name that is assigned before a loop and in it keeps its dtype and shape");
    if (!next.array() || !current.array() || next.array()->shape() != current.array()->shape())
      error.note({}, "start it with its full shape; to gather every step's value, use `collect`");
    return error;
  }

  bool reviseGuesses() {
    bool revised = false;
    for (const auto& [index, values] : effects_.stored) revised |= guesses_.stored.insert(index).second;
    // A const that the body read and then assigned.
    for (const std::string& name : assigned_) revised |= !carried_.contains(name) && existingValue(c_, name);
    for (const auto& [name, carried] : carried_) {
      const Arrays starts = tensorsOf(carried.start), nexts = nextTensors(name, carried);
      for (size_t i = 0; i < starts.size(); ++i) {
        std::optional<numpy::Kind>& guess = guesses_.kinds[{name, i}];
        if (const std::optional<numpy::Kind> better = reviseGuess(starts[i], guess, nexts[i])) {
          guess = better;
          revised = true;
        }
      }
    }
    return revised;
  }

  void addResults() {
    const numpy::Builder::InRegion inside(c_.b, builder_.loop().body);
    auto carry = builder_.loop().carries.begin();
    for (const int index : guesses_.stored) carry++->next = effects_.stored.at(index).back();
    for (const auto& [name, carried] : carried_) {
      const Setting<Span> here = c_.at(effects_.names.at(name).span);
      const Arrays currents = tensorsOf(carried.current), nexts = nextTensors(name, carried);
      for (size_t i = 0; i < currents.size(); ++i) {
        const std::optional<Array> next = asNextCarry(c_.b, currents[i], nexts[i]);
        if (!next) throw changesType(name, currents[i], nexts[i]);
        carry++->next = c_.b.emit(*next);
      }
    }
    for (const ast::Collect* collect : collectsOf(loop_)) builder_.addOutput(c_.b.emit(partOf(*collect)));
    const Array& broken = *effects_.names.find(kBroken)->second.value.array();
    if (broken != Array::ofBool(false)) builder_.loop().proceed = c_.b.emit(invert(c_.b, broken));
  }

  const Array& partOf(const ast::Collect& collect) const {
    return *effects_.names.at(collectedAs(collect.name.text)).value.array();
  }

  void bindResults(const ir::Loop& built) {
    auto carry = built.carries.begin();
    for (const int index : guesses_.stored) c_.stored.set(index, carry++->final);
    for (const auto& [name, carried] : carried_) {
      Arrays tensors = tensorsOf(carried.current);
      const Arrays starts = tensorsOf(carried.start);
      for (size_t i = 0; i < tensors.size(); ++i, ++carry) {
        carry->final->name = name;
        // What only an untaken constant branch assigns stays as it was, so a size is still a size.
        tensors[i] = carry->next == carry->current ? starts[i] : Array(carry->final, tensors[i].weak());
      }
      c_.frame->bind(name, {withTensors(carried.start, tensors), effects_.names.at(name).span});
    }
    auto output = built.outputs.begin();
    for (const ast::Collect* collect : collectsOf(loop_))
      bindCollected(c_, collect->name, Array(output++->whole, partOf(*collect).weak()));
  }

  Context& c_;
  const ast::For& loop_;
  const Sequences& sequences_;
  const std::set<std::string>& assigned_;
  LoopGuesses& guesses_;
  ir::LoopBuilder builder_;
  std::map<std::string, Carried> carried_;
  Effects effects_;
};

LoopGuesses& guessesWithin(LoopTrial& outer, const ast::For& loop) {
  std::unique_ptr<LoopGuesses>& guesses = outer.guesses.inner[{&loop, outer.innerLoopsMet[&loop]++}];
  if (!guesses) guesses = std::make_unique<LoopGuesses>();
  return *guesses;
}

}  // namespace

void run(Context& c, const ast::For& loop) {
  const Sequences sequences(c, loop.iteration);
  const ir::CheckpointPin pin = evaluatePin(c, loop.checkpoint);
  if (pin.slots > 0 && sequences.hasList())
    throw Diagnostic(loop.checkpoint->kind.span,
                     "a loop over a list is unrolled, so it cannot have a `checkpoint` with `slots`")
        .note({}, "write `checkpoint(every=k)`, or loop over a tensor or a `range`");
  const std::set<std::string> assigned = assignedNames(loop);
  if (sequences.hasList()) {
    unroll(c, loop, sequences, assigned, pin.every);
  } else {
    LoopGuesses fresh;
    LoopGuesses& guesses = c.loop ? guessesWithin(*c.loop, loop) : fresh;
    while (!LoopAttempt(c, loop, sequences, assigned, guesses).run(pin)) continue;
  }
  for (const std::string& name : assigned) c.frame->endedNames[name] = c.b.origin.span;
  for (const ast::Name& variable : loop.iteration.names) c.frame->endedNames[variable.text] = c.b.origin.span;
}

ir::Values enclosingLoopIndices(const Context& c) {
  ir::Values indices;
  for (const LoopTrial* trial = c.loop; trial; trial = trial->outer) indices.push_back(trial->index);
  return indices;
}

}  // namespace kiln::frontend
