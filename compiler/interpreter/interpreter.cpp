#include "compiler/interpreter/interpreter.h"

#include <algorithm>
#include <cmath>

#include "codegen_templates/common/checkpoint_schedule.h"
#include "compiler/interpreter/operations.h"
#include "compiler/ir/control_flow.h"
#include "compiler/support/diagnostic.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;
using ir::Op;

constexpr int64_t kDefaultQuota = int64_t{1} << 30;

std::string render(const ir::Message& message, const Index& details) {
  std::string text;
  for (size_t i = 0; i < message.pieces.size(); ++i) {
    if (i > 0) text += std::to_string(details[i - 1]);
    text += message.pieces[i];
  }
  return text;
}

class Interpreter {
 public:
  Interpreter(const ir::Function& function, Symbols symbols, Observer observer)
      : symbols_(std::move(symbols)),
        observer_(std::move(observer)),
        values_(function.graph.valueCount()),
        stepCounts_(function.tapes.size()) {}

  Literal& operator[](const ir::Value* value) { return values_[value->id]; }
  const Index& stepCounts() const { return stepCounts_; }

  Literals valuesOf(const ir::Values& values) {
    Literals literals;
    for (const ir::Value* value : values) literals.push_back((*this)[value]);
    return literals;
  }

  /// The parameters must have their values. Throws the first `Failure`.
  void run(const ir::Region& region) {
    for (const ir::Node* node : region.nodes)
      if (node->op == Op::Require) require(*node);
    for (const ir::Node* node : region.nodes) run(*node);
  }

 private:
  int64_t integer(const ir::Value* value) { return (*this)[value].integerAt(0); }

  void bind(const ir::Values& values, Literals literals) {
    for (size_t i = 0; i < values.size(); ++i) (*this)[values[i]] = std::move(literals[i]);
  }

  void run(const ir::Node& node) {
    switch (node.op) {
      case Op::If: return runArm(node, integer(node.operand(0)) != 0 ? 0 : 1);
      case Op::Call: return runArm(node, 0);
      case Op::Loop: return runLoop(ir::Loop::of(node));
      case Op::Tile: return runTile(ir::Tile::of(node));
      case Op::Check: return check(node);
      case Op::Require: return;
      case Op::CountSteps: stepCounts_.at(node.get<ir::TapeId>().index) += integer(node.operand(0)); return;
      default:
        bind(node.results, evaluate(node, valuesOf(node.operands), symbols_));
        if (observer_) observer_(node, (*this)[node.result()]);
    }
  }

  void require(const ir::Node& node) {
    const auto& requirement = node.get<ir::Requirement>();
    if (evaluate(requirement.nonNegative, symbols_) >= 0) return;
    Index details;
    for (const ir::Size& detail : requirement.details) details.push_back(evaluate(detail, symbols_));
    throw Failure{render(requirement.message, details), node.origin.span};
  }

  void check(const ir::Node& node) {
    if (integer(node.operand(0)) != 0) return;
    Index details;
    for (const ir::Value* detail : std::span(node.operands).subspan(1)) details.push_back(integer(detail));
    throw Failure{render(node.get<ir::Message>(), details), node.origin.span};
  }

  void runArm(const ir::Node& node, int arm) {
    const ir::Region& taken = *node.regions[arm];
    run(taken);
    bind(node.results, valuesOf(taken.results));
  }

  // Between steps, each carry's value is kept as its `final`.
  void begin(const std::vector<ir::Carry>& carries, const std::vector<ir::Output>& outputs, bool zeroesRest) {
    for (const ir::Carry& carry : carries) (*this)[carry.final] = (*this)[carry.initial];
    for (const ir::Output& output : outputs) {
      Literal& whole = (*this)[output.whole] = zerosOf(output.whole->type, symbols_);
      for (int64_t i = 0; i < whole.size() && !zeroesRest; ++i) whole.setFloat(i, NAN);
    }
  }

  void step(const ir::Region& body, const std::vector<ir::Carry>& carries) {
    for (const ir::Carry& carry : carries) (*this)[carry.current] = (*this)[carry.final];
    run(body);
    for (const ir::Carry& carry : carries) (*this)[carry.final] = (*this)[carry.next];
  }

  void storeRow(const ir::Output& output, int64_t row) {
    const Literal& part = (*this)[output.part];
    copyElements((*this)[output.whole], row * part.size(), part, 0, part.size());
  }

  void loadRow(const ir::Sequence& sequence, int64_t row) {
    const Literal& whole = (*this)[sequence.whole];
    if (row >= whole.shape().front()) throw InternalError("a loop runs past the end of a sequence");
    Literal element = zerosOf(sequence.element->type, symbols_);
    copyElements(element, 0, whole, row * element.size(), element.size());
    (*this)[sequence.element] = std::move(element);
  }

  void runLoop(const ir::Loop& loop) {
    const int64_t count = integer(loop.count);
    if (count > std::max<int64_t>(evaluate(loop.capacity, symbols_), 0))
      throw InternalError("a loop's count of {} passes its capacity", count);
    begin(loop.carries, loop.outputs, loop.zeroesRest);
    int64_t steps = 0;
    for (bool proceed = true; proceed && steps < count; ++steps) {
      const int64_t index = loop.reverse ? count - 1 - steps : steps;
      (*this)[loop.index] = Literal::ofInteger(ir::DType::I64, index);
      for (const ir::Sequence& sequence : loop.sequences) loadRow(sequence, index);
      step(*loop.body, loop.carries);
      for (const ir::Output& output : loop.outputs) storeRow(output, index);
      proceed = integer(loop.proceed) != 0;
    }
    (*this)[loop.stepsRun] = Literal::ofInteger(ir::DType::I64, steps);
  }

  void join(const ir::Output& output, int axis, int64_t start, int64_t length) {
    Index shape = (*this)[output.part].shape();
    shape[axis] = length;
    KnownWindow window{Index(shape.size(), 0), Index(shape.size(), 1), shape};
    Literal part(output.part->dtype(), shape);
    slice(part, (*this)[output.part], window);
    window.starts[axis] = start;
    update((*this)[output.whole], part, window, ir::Write::Set);
  }

  void runTile(const ir::Tile& tile) {
    const int64_t first = integer(tile.begin);
    int64_t end = integer(tile.end);
    const int64_t size = evaluate(tile.form.size, symbols_);
    if (size < 1) throw InternalError("a tile has size {}", size);
    begin(tile.carries, tile.outputs, tile.form.zeroesRest);
    const int64_t count = (end - first + size - 1) / size;
    for (int64_t done = 0; done < count; ++done) {
      const int64_t number = tile.form.reverse ? count - 1 - done : done;
      const int64_t start = first + number * size;
      if (start >= end) break;
      symbols_[tile.form.start] = start;
      symbols_[tile.form.length] = std::min(size, end - start);
      step(*tile.body, tile.carries);
      end = integer(tile.nextEnd);
      for (size_t i = 0; i < tile.outputs.size(); ++i) {
        const std::optional<int>& axis = tile.form.outputAxes[i];
        axis ? join(tile.outputs[i], *axis, start, std::min(size, end - start))
             : storeRow(tile.outputs[i], number);
      }
    }
    (*this)[tile.finalEnd] = Literal::ofInteger(ir::DType::I64, end);
  }

  Symbols symbols_;
  Observer observer_;
  Literals values_;
  Index stepCounts_;
};

void bindDims(const ir::Function& function, const Literals& arguments, Symbols& symbols) {
  for (const ir::Dim& dim : function.dims)
    if (dim.fixed) symbols.emplace(dim.name, *dim.fixed);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ir::Shape& shape = function.body->parameters[i]->shape();
    for (size_t axis = 0; axis < std::min(shape.size(), arguments[i].shape().size()); ++axis)
      if (const std::string* dim = shape[axis].asSymbol()) symbols.emplace(*dim, arguments[i].shape()[axis]);
  }
}

void bindSchedule(const ir::Tape& tape, Symbols& symbols) {
  // Any schedule with a snapshot serves a loop of any length.
  constexpr int64_t kAssumedSteps = 64;
  const bool isOpen = ir::isUnbounded(tape.steps);
  const int64_t steps = isOpen ? kAssumedSteps : std::max<int64_t>(evaluate(tape.steps, symbols), 1);
  const int64_t pinned = tape.pin.slots > 0 ? 1 : tape.pin.every;
  symbols.emplace(tape.segment, pinned > 0 ? std::min(pinned, steps) : steps);
  const int64_t useful = isOpen ? kAssumedSteps : (steps - 1) / symbols[tape.segment];
  symbols.emplace(tape.slots, tape.pin.slots > 0 ? std::min(tape.pin.slots, useful) : useful);
}

}  // namespace

Outcome run(const ir::Function& function, const Literals& arguments, Symbols symbols, const Literals& stored,
            const Observer& observer) {
  const ir::Values& parameters = function.body->parameters;
  if (arguments.size() + function.reads.size() != parameters.size())
    throw InternalError("`{}` was given {} arguments", function.name, arguments.size());
  bindDims(function, arguments, symbols);
  symbols.emplace(ir::kWorkersSymbol, 1);
  symbols.emplace(ir::kQuotaSymbol, kDefaultQuota);
  symbols.emplace(ir::kReplaysSymbol, 0);
  symbols.emplace(ir::kLeanSymbol, 0);
  symbols.emplace(ir::kUnboundedSymbol, kn::kUnboundedSteps);
  for (const ir::Tape& tape : function.tapes)
    if (!tape.segment.empty()) bindSchedule(tape, symbols);

  Interpreter interpreter(function, symbols, observer);
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Literal& given =
        i < arguments.size() ? arguments[i] : stored.at(function.reads[i - arguments.size()]);
    if (given.type() != zerosOf(parameters[i]->type, symbols).type())
      throw InternalError("`{}` takes {}, not {}", function.name, parameters[i]->type.str(),
                          given.type().str());
    interpreter[parameters[i]] = given;
  }
  try {
    interpreter.run(*function.body);
  } catch (const Failure& failure) {
    return {.failure = failure, .stepCounts = interpreter.stepCounts()};
  }
  const Literals all = interpreter.valuesOf(function.body->results);
  const auto updates = all.end() - function.writes.size();
  return {.results = {all.begin(), updates},
          .updates = {updates, all.end()},
          .stepCounts = interpreter.stepCounts()};
}

}  // namespace kiln::interpreter
