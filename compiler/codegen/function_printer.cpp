#include "compiler/codegen/function_printer.h"

#include <fmt/format.h>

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

}  // namespace

std::string FunctionPrinter::parameters(const Captures& captures, bool isOnGpu) {
  std::vector<std::string> list;
  if (captures.frame) list.emplace_back(isOnGpu ? "KernelFrame frame" : "const Frame& frame");
  for (const auto& [buffer, writes] : captures.buffers) {
    const std::string type = typeName(buffer->dtype);
    if (buffer->place == Place::Scalar) {
      list.push_back(fmt::format("{}{} {}", type, writes ? "& __restrict" : "", nameOf(buffer)));
    } else if (writes && isOnGpu) {
      // `__restrict` would let its loads and stores move across barriers.
      list.push_back(fmt::format("{}* {}", type, nameOf(buffer)));
    } else {
      list.push_back(fmt::format("{}{}* __restrict {}", writes ? "" : "const ", type, nameOf(buffer)));
    }
  }
  for (const ir::Size::AtomPtr& atom : captures.sizes) {
    if (atom->kind != ir::Size::Atom::Kind::Symbol) formulaNames_[atom] = newName("size");
    list.push_back("i64 " + nameOf(atom));
  }
  return fmt::format("{}", fmt::join(list, ", "));
}

std::vector<std::string> FunctionPrinter::arguments(const Captures& captures, const std::string& frame) {
  std::vector<std::string> list;
  if (captures.frame) list.push_back(frame);
  for (const Captures::BufferUse& use : captures.buffers) list.push_back(nameOf(use.buffer));
  for (const ir::Size::AtomPtr& atom : captures.sizes) list.push_back(nameOf(atom));
  return list;
}

void FunctionPrinter::line(const std::string& text) {
  text_.append(directive()).append(2 * depth_, ' ').append(text).push_back('\n');
}

void FunctionPrinter::print(const Block& block) {
  const ir::Origin outer = origin_;
  for (const Statement& statement : block) {
    origin_ = statement.origin.span.file ? statement.origin : outer;
    if (userNames_ && statement.origin.span.file) cite(origin_);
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
  const auto fromFrame = [&](std::string_view function) {
    line(fmt::format("auto* const {} = frame.{}<{}>({});", nameOf(&buffer), function, type, buffer.index));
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
  // Whole vectors are loaded from padded rows, so the padding must hold something.
  line(fmt::format("alignas(64) {} {}[{}]{};", type, nameOf(&buffer), buffer.capacity,
                   buffer.rowPitch > buffer.rowLength ? " = {}" : ""));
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
  const Kernel& kernel = kernelFor_(launch);
  const std::string run =
      fmt::format("{}({});", kernel.symbol, fmt::join(arguments(kernel.captures, "frame"), ", "));
  const std::string statement = std::visit(
      Overloaded{[&](std::monostate) { return run; },
                 [&](const SharedRange& range) {
                   return fmt::format("parallelRange(team(frame), {}, {}, {}, [&](i64 {}, i64 {}) {{ {} }});",
                                      spell(range.extent), range.grain, spell(range.cyclesPerItem),
                                      nameOf(range.begin), nameOf(range.end), run);
                 },
                 [&](const Grid& grid) {
                   std::vector<std::string> list =
                       arguments(kernel.captures, fmt::format("frameOn(frame, {})", grid.device));
                   list.insert(list.begin(), fmt::format("Grid{{{}, {}, {}}}", grid.device,
                                                         spell(grid.blocks), grid.threads));
                   return fmt::format("launch(frame, {}, {});", kernel.symbol, fmt::join(list, ", "));
                 },
                 [&](const SharedTasks& tasks) {
                   return fmt::format(
                       "forEachTile(frame, {}, {}, {}, {}, [&](const Frame& frame, i64 {}) {{ {} }});",
                       spell(tasks.count), spell(tasks.workersPerTask), nameOf(tasks.holder), tasks.arena,
                       nameOf(tasks.task), run);
                 }},
      launch.sharing);
  line(launch.profileSite
           ? fmt::format("{{ const Timer timer(frame, {}); {} }}", *launch.profileSite, statement)
           : statement);
}

std::string FunctionPrinter::spell(const Expr& expr) {
  return std::visit(Overloaded{[&](const ir::Literal& literal) { return spellNumber(literal, 0); },
                               [&](const Variable* variable) { return nameOf(variable); },
                               [&](const Element& element) {
                                 const std::string& name = nameOf(element.buffer);
                                 return element.buffer->place == Place::Scalar
                                            ? name
                                            : fmt::format("{}[{}]", name, spell(element.offset));
                               },
                               [&](const Pointer& pointer) {
                                 const std::string& name = nameOf(pointer.buffer);
                                 const bool isScalar = pointer.buffer->place == Place::Scalar;
                                 if (pointer.offset == 0) return isScalar ? "&" + name : name;
                                 return fmt::format(fmt::runtime(isScalar ? "&{} + ({})" : "&{}[{}]"), name,
                                                    spell(pointer.offset));
                               },
                               [](const Frame&) { return std::string("frame"); },
                               [&](const auto& other) { return spell(other); }},
                    expr.alternatives());
}

std::string FunctionPrinter::spell(const ir::Size& size) {
  std::string text;
  for (const ir::Size::Term& term : size.terms()) {
    std::vector<std::string> factors;
    if (std::abs(term.coefficient) != 1) factors.push_back(fmt::to_string(std::abs(term.coefficient)));
    for (const ir::Size::AtomPtr& atom : term.factors) factors.push_back(nameOf(atom));
    const char* sign = term.coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    text += fmt::format("{}{}", sign, fmt::join(factors, " * "));
  }
  if (text.empty()) return fmt::to_string(size.constantTerm());
  const int64_t constant = size.constantTerm();
  return constant == 0 ? text : fmt::format("{} {} {}", text, constant < 0 ? '-' : '+', std::abs(constant));
}

/// A formula is defined before the statement that first needs it, which keeps expressions flat.
const std::string& FunctionPrinter::nameOf(const ir::Size::AtomPtr& atom) {
  using Kind = ir::Size::Atom::Kind;
  if (atom->kind == Kind::Symbol) return nameOf(atom->name);
  std::string& name = formulaNames_[atom];
  if (!name.empty()) return name;
  const char* function = atom->kind == Kind::FloorDiv  ? "floorDiv"
                         : atom->kind == Kind::Minimum ? "minimum"
                                                       : "maximum";
  const std::string left = spell(atom->left);
  const std::string right = spell(atom->right);
  name = newName("size");
  line(fmt::format("const i64 {} = {}({}, {});", name, function, left, right));
  formulasInScope_.push_back(atom);
  return name;
}

std::string FunctionPrinter::spell(const Apply& apply) {
  std::vector<std::string> operands;
  for (const Expr& operand : apply.operands) {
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
  if (buffer->place != Place::Constant) return found->second = newName(buffer->name);
  found->second = identifiers_.addNumbered(userNames_ ? buffer->name : "");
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
  return identifiers_.add(userNames_ ? hint : "");
}

}  // namespace kiln::codegen
