#include "compiler/codegen/function_printer.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "compiler/support/overloaded.h"

namespace kiln::codegen {
namespace {

using namespace schedule;
using Place = Buffer::Place;

std::string spellNumber(const ir::Literal& literal, int64_t index) {
  const ir::DType dtype = literal.dtype();
  if (!ir::isFloat(dtype)) {
    const int64_t number = literal.integerAt(index);
    return fmt::format("{}{{{}}}", typeName(dtype),
                       number == INT64_MIN ? "-__INT64_MAX__ - 1" : fmt::to_string(number));
  }
  const double number = literal.floatAt(index);
  const char* suffix = isSingle(dtype) ? "f" : "";
  if (std::isnan(number)) return fmt::format("__builtin_nan{}(\"\")", suffix);
  if (std::isinf(number)) return fmt::format("{}__builtin_inf{}()", number < 0 ? "-" : "", suffix);
  const std::string digits =
      isSingle(dtype) ? fmt::to_string(static_cast<float>(number)) : fmt::to_string(number);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + suffix;
}

std::string withConstant(const std::string& sum, int64_t constant) {
  return constant == 0 ? sum : fmt::format("{} {} {}", sum, constant < 0 ? '-' : '+', std::abs(constant));
}

/// `start.3` is a start, and `kiln.workers` the workers.
std::string_view hintFor(std::string_view symbol) {
  const size_t dot = symbol.find('.');
  return symbol.starts_with("kiln.") ? symbol.substr(dot + 1) : symbol.substr(0, dot);
}

bool isOneWord(const ir::Size& size) {
  if (size.isConstant()) return true;
  const ir::Size::Term& first = size.terms()[0];
  return size.constantTerm() == 0 && size.terms().size() == 1 && first.coefficient == 1 &&
         first.factors.size() == 1;
}

bool isInfix(const Expr& expr) {
  const auto* apply = std::get_if<Apply>(&expr);
  return apply && apply->form == Apply::Form::Infix;
}

/// The scalar that an operand is, or repeats in each lane.
const ir::Literal* constantIn(const Expr& operand) {
  const auto* apply = std::get_if<Apply>(&operand);
  return std::get_if<ir::Literal>(apply && apply->function.starts_with("splat<") ? apply->operands.data()
                                                                                 : &operand);
}

/// Whether an operation takes the same instructions if this operand, a constant, is a variable instead.
bool isIndifferentTo(const Apply& apply, size_t operand) {
  const ir::Literal* constant = constantIn(apply.operands[operand]);
  if (!constant) return false;
  const std::string& function = apply.function;
  if (!ir::isFloat(constant->dtype())) return function == "hash";
  int exponent = 0;
  const bool isPowerOfTwo = std::abs(std::frexp(constant->floatAt(0), &exponent)) == 0.5;
  if (function == "/") return operand == 0 || !isPowerOfTwo;
  return function == "+" || function == "-" || function == "*" || function == "fma";
}

}  // namespace

std::string FunctionPrinter::parameters(const Callee& kernel, bool isOnGpu) {
  const Captures& captures = kernel.captures;
  std::vector<std::string> list;
  if (captures.frame) list.emplace_back(isOnGpu ? "KernelFrame frame" : "const Frame& frame");
  for (const auto& [buffer, writes, statement] : captures.buffers) {
    const std::string type = typeName(buffer->dtype);
    names_[buffer] = newName(buffer->name);
    if (buffer->place == Place::Scalar) {
      list.push_back(fmt::format("{}{} {}", type, writes ? "& __restrict" : "", nameOf(buffer)));
    } else if (writes && isOnGpu) {
      // `__restrict` would let its loads and stores move across barriers.
      list.push_back(fmt::format("{}* {}", type, nameOf(buffer)));
    } else {
      list.push_back(fmt::format("{}{}* __restrict {}", writes ? "" : "const ", type, nameOf(buffer)));
    }
  }
  for (const ir::Size::AtomPtr& atom : captures.sizes) list.push_back(declare(atom));
  for (const Number& number : kernel.numbers) list.push_back(declare(number));
  return fmt::format("{}", fmt::join(list, ", "));
}

std::string FunctionPrinter::stepParameters(const Step& step, const Numbers& numbers) {
  step_ = &step;
  const std::string row = newName("row");
  int word = 0;
  for (const Number& number : numbers) {
    constants_ += fmt::format("  const {} = numberAt<{}>({}, {});\n", declare(number), typeName(number.dtype),
                              row, word);
    word += number.words();
  }
  for (const auto& [atom, address] : step.sizes)
    line(fmt::format("const {} = *{};", declare(atom), spell(address)));
  return "const Frame& frame, const i32* " + row;
}

std::string FunctionPrinter::declare(const Number& parameter) {
  constexpr std::array kHints = {"number", "offset", "constant"};
  return typeName(parameter.dtype) + " " +
         numberNames_.emplace_back(newName(kHints[static_cast<int>(parameter.kind)]));
}

std::string FunctionPrinter::declare(const ir::Size::AtomPtr& captured) {
  if (captured->kind != ir::Size::Atom::Kind::Symbol) formulaNames_[captured] = newName("size");
  return "i64 " + nameOf(captured);
}

std::vector<std::string> FunctionPrinter::arguments(const Callee& kernel, const Grid* grid) {
  std::vector<std::string> list;
  if (grid)
    list.push_back(fmt::format("Grid{{{}, {}, {}}}", grid->device, spell(grid->blocks), grid->threads));
  if (kernel.captures.frame) list.push_back(grid ? fmt::format("frameOn(frame, {})", grid->device) : "frame");
  for (const auto& [buffer, writes, statement] : kernel.captures.buffers) {
    const std::string& name = nameOf(buffer);
    const bool isCopied = grid && buffer->place == Place::Table;
    list.push_back(isCopied ? fmt::format("tableOn(frame, {}, {})", grid->device, name) : name);
  }
  for (const ir::Size::AtomPtr& atom : kernel.captures.sizes) list.push_back(nameOf(atom));
  for (const Number& number : kernel.numbers) list.push_back(spell(number));
  return list;
}

void FunctionPrinter::line(const std::string& text) {
  text_.append(directive()).append(2 * depth_, ' ').append(text).push_back('\n');
}

void FunctionPrinter::print(const Block& block) {
  const ir::Origin outer = origin_;
  for (const Statement& statement : block) {
    origin_ = statement.origin.span.file ? statement.origin : outer;
    if (!isOutline() && statement.origin.span.file) cite(origin_);
    std::visit([&](const auto& it) { print(it); }, statement.alternatives());
  }
  origin_ = outer;
}

std::string FunctionPrinter::heading(const ir::Origin& origin) {
  if (!origin.span.file) return "";
  origin_ = origin;
  cited_.insert(lastCited_ = commentFor(origin, false));
  return directive() + commentFor(origin) + "\n" + directive();
}

/// A comment marks each change of source line, and quotes the line the first time.
void FunctionPrinter::cite(const ir::Origin& origin) {
  std::string place = commentFor(origin, false);
  if (place == lastCited_) return;
  line(cited_.insert(place).second ? commentFor(origin) : place);
  lastCited_ = std::move(place);
}

void FunctionPrinter::indented(const Block& block) {
  const size_t outerFormulas = formulasInScope_.size();
  ++depth_;
  print(block);
  for (; formulasInScope_.size() > outerFormulas; formulasInScope_.pop_back())
    formulaNames_.erase(formulasInScope_.back());
  --depth_;
}

void FunctionPrinter::print(const Allocate& allocate) {
  const Buffer& buffer = *allocate.buffer;
  const std::string type = typeName(buffer.dtype);
  if (step_ && step_->buffers.contains(&buffer)) {
    const char* form = buffer.place == Place::Scalar ? "auto& {} = *{};" : "auto* const {} = {};";
    return line(fmt::format(fmt::runtime(form), nameOf(&buffer), spell(step_->buffers.at(&buffer))));
  }
  if (buffer.isOnStack()) ownArrays_.insert(&buffer);
  const auto fromFrame = [&](std::string_view function) {
    line(fmt::format("auto* const {} = frame.{}<{}>({});", nameOf(&buffer), function, type,
                     spell(Number::ordinal(buffer.index))));
  };
  switch (buffer.place) {
    case Place::Argument: return fromFrame("argument");
    case Place::Result: return fromFrame("result");
    case Place::State: return fromFrame("state");
    case Place::Workspace: return fromFrame("buffer");
    case Place::Scalar: return line(fmt::format("{} {};", type, nameOf(&buffer)));
    case Place::Shared:
      return line(fmt::format("__shared__ {} {}[{}];", type, nameOf(&buffer), buffer.capacity));
    default: break;
  }
  line(fmt::format("alignas(64) {} {}[{}]{};", type, nameOf(&buffer), buffer.capacity,
                   buffer.hasPadding() ? " = {}" : ""));
}

void FunctionPrinter::print(const Define& define) {
  const std::string& name = nameOf(define.variable);  // First, since it may hide a function in the value.
  line(fmt::format("{}{} {} = {};", define.isMutable ? "" : "const ",
                   typeName(define.variable->dtype, define.variable->lanes), name, spell(define.value)));
}

void FunctionPrinter::print(const Bind& bind) {
  const std::string& name = nameOf(bind.symbol);
  line(fmt::format("const i64 {} = {};", name, spell(bind.value)));
}

void FunctionPrinter::print(const Assign& assign) {
  line(fmt::format("{} = {};", spell(assign.target), spell(assign.value)));
}

void FunctionPrinter::print(const Evaluate& evaluate) { line(spell(evaluate.value) + ";"); }

void FunctionPrinter::print(const For& loop) {
  const std::string& counter = nameOf(loop.symbol);
  const std::string begin = spell(loop.begin);
  const std::string end = spell(loop.end);
  const std::string step = spell(loop.step);
  line(loop.kind == For::Kind::Unrolled ? "KN_UNROLLED" : "KN_ROLLED");
  if (loop.kind == For::Kind::Descending) {
    line(fmt::format("for (i64 {0} = {1} - 1; {0} >= {2}; --{0}) {{", counter, end, begin));
  } else {
    const std::string advance = loop.step == 1 ? "++" + counter : fmt::format("{} += {}", counter, step);
    line(fmt::format("for (i64 {0} = {1}; {0} < {2}; {3}) {{", counter, begin, end, advance));
  }
  indented(loop.body);
  line("}");
}

void FunctionPrinter::print(const If& branch) {
  line(fmt::format("if ({}) {{", spell(branch.condition)));
  indented(branch.then);
  if (!branch.otherwise.empty()) line("} else {");
  indented(branch.otherwise);
  line("}");
}

void FunctionPrinter::print(Jump jump) { line(jump == Jump::Break ? "break;" : "return;"); }

void FunctionPrinter::print(const Launch& launch) {
  const Callee& kernel = calleeOf_(launch);
  const std::vector<std::string> list = arguments(kernel, std::get_if<Grid>(&launch.sharing));
  const std::string run = fmt::format("{}({});", kernel.symbol, fmt::join(list, ", "));
  const std::string statement = std::visit(
      Overloaded{[&](std::monostate) { return run; },
                 [&](const SharedRange& range) {
                   return fmt::format("parallelRange(team(frame), {}, {}, {}, [&](i64 {}, i64 {}) {{ {} }});",
                                      spell(range.extent), range.grain, spell(range.cyclesPerItem),
                                      nameOf(range.begin), nameOf(range.end), run);
                 },
                 [&](const Grid&) {
                   return fmt::format("launch(frame, {}, {});", kernel.symbol, fmt::join(list, ", "));
                 },
                 [&](const SharedTasks& tasks) {
                   return fmt::format(
                       "forEachTile(frame, {}, {}, {}, {}, [&](const Frame& frame, i64 {}) {{ {} }});",
                       spell(tasks.count), spell(tasks.workersPerTask), nameOf(tasks.holder),
                       spell(Number::ordinal(tasks.arena)), nameOf(tasks.task), run);
                 }},
      launch.sharing);
  line(launch.profileSite ? fmt::format("{{ const Timer timer(frame, {}); {} }}",
                                        spell(Number::ordinal(*launch.profileSite)), statement)
                          : statement);
}

std::string FunctionPrinter::spell(const Expr& expr) {
  return std::visit(
      Overloaded{[&](const ir::Literal& literal) { return spellNumber(literal, 0); },
                 [&](const Variable* variable) { return nameOf(variable); },
                 [&](const Element& element) {
                   const std::string& name = nameOf(element.buffer);
                   return element.buffer->place == Place::Scalar
                              ? name
                              : fmt::format("{}[{}]", name, spellOffset(element.buffer, element.offset));
                 },
                 [&](const Pointer& pointer) {
                   const std::string& name = nameOf(pointer.buffer);
                   const bool isScalar = pointer.buffer->place == Place::Scalar;
                   const std::string offset = spellOffset(pointer.buffer, pointer.offset);
                   if (offset == "0") return isScalar ? "&" + name : name;
                   return fmt::format(fmt::runtime(isScalar ? "&{} + ({})" : "&{}[{}]"), name, offset);
                 },
                 [](const Frame&) { return std::string("frame"); },
                 [&](const Ordinal& ordinal) { return spell(Number::ordinal(ordinal.number)); },
                 [&](const auto& other) { return spell(other); }},
      expr.alternatives());
}

/// Notes a number that other kernels with this function need not share, and spells it if they do not.
std::optional<std::string> FunctionPrinter::varying(const Number& number) {
  const size_t place = numbers_.size();
  numbers_.push_back(number);
  if (isOutline()) return "#" + typeName(number.dtype);
  if (place >= variation_->uses.size() || !variation_->uses[place]) return std::nullopt;
  const auto [parameter, difference] = *variation_->uses[place];
  return withConstant(numberNames_[parameter], difference);
}

std::string FunctionPrinter::spell(const Number& number) {
  if (auto text = varying(number)) return std::move(*text);
  return number.kind == Number::Kind::Ordinal ? fmt::to_string(number.bits)
                                              : spellNumber(number.literal(), 0);
}

/// The function's own arrays stay in registers, and its constants are folded, only at known offsets.
std::string FunctionPrinter::spellOffset(const Buffer* buffer, const ir::Size& offset) {
  if (buffer->place == Place::Scalar || buffer->place == Place::Constant || ownArrays_.contains(buffer))
    return spell(offset);
  const std::optional<std::string> start = varying(Number::offset(offset.constantTerm()));
  if (!start) return spell(offset);
  return offset.isConstant() ? *start : spellTerms(offset) + " + " + *start;
}

/// For an operand that `constantIn` accepts.
std::string FunctionPrinter::spellOpenly(const Expr& operand) {
  const std::string number = spell(Number::constant(*constantIn(operand)));
  const auto* splat = std::get_if<Apply>(&operand);
  return splat ? fmt::format("{}({})", identifiers_.unhidden(splat->function), number) : number;
}

std::string FunctionPrinter::spell(const ir::Size& size) {
  return size.isConstant() ? fmt::to_string(size.constantTerm())
                           : withConstant(spellTerms(size), size.constantTerm());
}

std::string FunctionPrinter::spellTerms(const ir::Size& size) {
  std::string text;
  for (const ir::Size::Term& term : size.terms()) {
    std::vector<std::string> factors;
    if (std::abs(term.coefficient) != 1) factors.push_back(fmt::to_string(std::abs(term.coefficient)));
    for (const ir::Size::AtomPtr& atom : term.factors) factors.push_back(nameOf(atom));
    const char* sign = term.coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    text += fmt::format("{}{}", sign, fmt::join(factors, " * "));
  }
  return text;
}

/// A formula is defined before the statement that first needs it, which keeps expressions flat.
const std::string& FunctionPrinter::nameOf(const ir::Size::AtomPtr& atom) {
  if (atom->kind == ir::Size::Atom::Kind::Symbol) return nameOf(atom->name);
  std::string& name = formulaNames_[atom];
  if (!name.empty()) return name;
  const std::string left = spell(atom->left);
  const std::string right = spell(atom->right);
  name = newName("size");
  line(fmt::format("const i64 {} = {}({}, {});", name, functionOf(*atom), left, right));
  formulasInScope_.push_back(atom);
  return name;
}

std::string FunctionPrinter::spell(const Apply& apply) {
  std::vector<std::string> operands;
  for (const Expr& operand : apply.operands) {
    if (isIndifferentTo(apply, operands.size())) {
      operands.push_back(spellOpenly(operand));
      continue;
    }
    const auto* size = std::get_if<ir::Size>(&operand);
    const bool isSum = size && !isOneWord(*size);
    const bool isGrouped = apply.form == Apply::Form::Infix && (isSum || isInfix(operand));
    operands.push_back(isGrouped ? "(" + spell(operand) + ")" : spell(operand));
  }
  const std::string function = identifiers_.unhidden(apply.function);
  switch (apply.form) {
    case Apply::Form::Infix: return fmt::format("{} {} {}", operands[0], function, operands[1]);
    case Apply::Form::Aggregate: return fmt::format("{}{{{}}}", function, fmt::join(operands, ", "));
    case Apply::Form::Call: break;
  }
  return fmt::format("{}({})", function, fmt::join(operands, ", "));
}

const std::string& FunctionPrinter::nameOf(const Buffer* buffer) {
  const auto [found, isNew] = names_.try_emplace(buffer);
  if (!isNew) return found->second;
  if (!buffer->contents) return found->second = newName(buffer->name);
  found->second = identifiers_.addNumbered(isOutline() ? "" : buffer->name);
  if (buffer->place == Place::Table) {
    constants_ += fmt::format("  auto* const {} = tableAt<{}>({});\n", found->second, typeName(buffer->dtype),
                              spell(Number::offset(tables_.offsetOf(*buffer->contents))));
    return found->second;
  }
  std::vector<std::string> numbers(buffer->contents->size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = spellNumber(*buffer->contents, i);
  constants_ += fmt::format("  static constexpr {} {}[{}] = {{{}}};\n", typeName(buffer->dtype),
                            found->second, std::max<size_t>(numbers.size(), 1), fmt::join(numbers, ", "));
  return found->second;
}

const std::string& FunctionPrinter::nameOf(const Variable* variable) {
  std::string& name = names_[variable];
  return name.empty() ? name = newName(variable->name) : name;
}

const std::string& FunctionPrinter::nameOf(const std::string& symbol) {
  std::string& name = symbolNames_[symbol];
  return name.empty() ? name = newName(hintFor(symbol)) : name;
}

std::string FunctionPrinter::newName(std::string_view hint) {
  return identifiers_.add(isOutline() ? "" : hint);
}

}  // namespace kiln::codegen
