#include "compiler/frontend/evaluator/loops.h"

#include "compiler/frontend/evaluator/branches.h"
#include "compiler/frontend/evaluator/carries.h"
#include "compiler/frontend/evaluator/collecting.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/iteration.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/statements.h"
#include "compiler/frontend/evaluator/unrolling.h"
#include "compiler/ir/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"

namespace kiln::frontend {

/// Which params and states a loop updates, and which dtypes its weak starts take, show only in its body. So
/// the body is built on guesses, and again if they prove wrong. Inner loops keep theirs from one trial of the
/// outer loop to the next; otherwise time would double with each level.
struct LoopGuesses {
  std::set<int> stored;
  /// By name, and place in a list.
  std::map<std::pair<std::string, size_t>, std::optional<numpy::Kind>> kinds;
  std::map<std::pair<const ast::Loop*, int>, std::unique_ptr<LoopGuesses>> inner;
};

struct LoopTrial {
  const LoopTrial* outer;
  ir::Value* index;
  LoopGuesses& guesses;
  std::map<const ast::Loop*, int> innerLoopsMet;
};

namespace {

ir::CheckpointPin evaluatePin(Context& c, const std::optional<ast::Loop::Checkpoint>& checkpoint) {
  if (!checkpoint) return {};
  const Setting<Span> here = c.at(checkpoint->count->span);
  const std::string what = "`" + checkpoint->kind.text + "`";
  const int64_t count = toInteger(c.b, evaluate(c, *checkpoint->count), what);
  if (count < 1) throw c.b.error("{} must be at least 1, but is {}", what, count);
  return checkpoint->kind.text == "every" ? ir::CheckpointPin{.every = count}
                                          : ir::CheckpointPin{.slots = count};
}

/// The steps that a loop runs unless it breaks, or null if that is its capacity. A `while` tests its
/// condition here, and then at the end of each step.
ir::Value* evaluateCount(Context& c, const ast::Loop& loop, const Sequences& sequences) {
  if (const DataRange* range = sequences.dataRange()) return c.b.emit(range->count);
  if (!loop.condition) return nullptr;
  ir::Value* starts = c.b.emit(evaluateCondition(c, *loop.condition));
  return c.b.select(starts, c.b.sizeValue(sequences.length()), c.b.sizeValue(0));
}

/// One attempt at building a run-time loop.
class LoopAttempt {
 public:
  LoopAttempt(Context& c, const ast::Loop& loop, const Sequences& sequences, ir::Value* count,
              const std::set<std::string>& assigned, LoopGuesses& guesses)
      : c_(c),
        loop_(loop),
        sequences_(sequences),
        assigned_(assigned),
        guesses_(guesses),
        builder_(c.b, sequences.length(), count) {}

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
      const InStep step(c_, loop_, Array(builder_.loop().index));
      beginStep(c_, loop_);
      Values items;
      for (const Value& sequence : sequences_.values()) items.emplace_back(elementOf(sequence));
      sequences_.bind(c_, std::move(items));
      execute(c_, loop_.body);
      if (loop_.condition) unlessBroken(c_, [&] { testCondition(); });
    });
  }

  void testCondition() {
    const Array holds = evaluateCondition(c_, *loop_.condition);
    const std::optional<ir::Literal> truth = c_.b.constantOf(holds);
    if (!truth || truth->integerAt(0) == 0) c_.frame->bind(kBroken, {invert(c_.b, holds), {}});
  }

  Array elementOf(const Value& sequence) {
    if (const auto* range = sequence.as<numpy::Range>())
      return range->at(c_.b, Array(builder_.loop().index, true));
    if (const auto* range = sequence.as<DataRange>())
      return add(c_.b, range->start, multiply(c_.b, range->step, Array(builder_.loop().index, true)));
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
    for (const ast::Collect* collect : collectsOf(loop_))
      for (const Array& part : partsOf(*collect)) builder_.addOutput(c_.b.emit(part));
    const Array& broken = *effects_.names.find(kBroken)->second.value.array();
    if (broken != Array::ofBool(false)) {
      builder_.loop().proceed = c_.b.emit(invert(c_.b, broken));
    } else if (loop_.condition) {
      throw c_.b.error("this loop never ends: its condition is always true, and it has no `break`");
    }
  }

  Arrays partsOf(const ast::Collect& collect) const {
    return tensorsOf(effects_.names.at(collectedAs(collect.name.text)).value);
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
    std::map<std::string, Value> starts;
    for (const auto& [name, carried] : carried_) starts.emplace(name, carried.start);
    auto output = built.outputs.begin();
    for (const ast::Collect* collect : collectsOf(loop_)) {
      Arrays stacks = partsOf(*collect);
      for (Array& stack : stacks) stack = Array(output++->whole, stack.weak());
      bindCollected(c_, *collect, stacks, starts);
    }
  }

  Context& c_;
  const ast::Loop& loop_;
  const Sequences& sequences_;
  const std::set<std::string>& assigned_;
  LoopGuesses& guesses_;
  ir::LoopBuilder builder_;
  std::map<std::string, Carried> carried_;
  Effects effects_;
};

LoopGuesses& guessesWithin(LoopTrial& outer, const ast::Loop& loop) {
  std::unique_ptr<LoopGuesses>& guesses = outer.guesses.inner[{&loop, outer.innerLoopsMet[&loop]++}];
  if (!guesses) guesses = std::make_unique<LoopGuesses>();
  return *guesses;
}

}  // namespace

void run(Context& c, const ast::Loop& loop) {
  const Sequences sequences(c, loop.iteration);
  const ir::CheckpointPin pin = evaluatePin(c, loop.checkpoint);
  if (pin.slots > 0 && sequences.hasList())
    throw Diagnostic(loop.checkpoint->kind.span,
                     "a loop over a list is unrolled, so it cannot have a `checkpoint` with `slots`")
        .note({}, "write `checkpoint(every=k)`, or loop over a tensor or a `range`");
  if (const auto collects = collectsOf(loop); sequences.lengthIsData() && !collects.empty())
    throw Diagnostic(c.cite(collects.front()->name.span),
                     "this loop cannot `collect`, since only data says how many rows there would be")
        .note({}, "loop over `range(limit)`, leave with `break`, and write `collect … else fill`");

  const std::set<std::string> assigned = assignedNames(loop);
  if (sequences.hasList()) {
    unroll(c, loop, sequences, pin.every);
  } else {
    ir::Value* count = evaluateCount(c, loop, sequences);
    LoopGuesses fresh;
    LoopGuesses& guesses = c.loop ? guessesWithin(*c.loop, loop) : fresh;
    while (!LoopAttempt(c, loop, sequences, count, assigned, guesses).run(pin)) continue;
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
