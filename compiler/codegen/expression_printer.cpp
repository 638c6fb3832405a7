#include "compiler/codegen/expression_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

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
  if (isHalf(dtype)) {
    uint16_t bits = 0;
    std::memcpy(&bits, &literal.bytes()[index * sizeof bits], sizeof bits);
    return fmt::format("{}{{{:#x}}}", typeName(dtype), bits);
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

std::string grouped(const std::string& sum) {
  return sum.find(' ') == std::string::npos ? sum : "(" + sum + ")";
}

/// `start.3` is a start, and `kiln.workers` the workers.
std::string_view hintFor(std::string_view symbol) {
  const size_t dot = symbol.find('.');
  return symbol.starts_with("kiln.") ? symbol.substr(dot + 1) : symbol.substr(0, dot);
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

/// Whether a call takes the same instructions if this operand, a constant, is a variable instead.
bool isIndifferentTo(const ir::Literal& constant, const std::string& function, size_t operand) {
  constexpr std::string_view kOnFloats[] = {"+", "-", "*", "fma", "less", "lessEqual", "store"};
  if (!ir::isFloat(constant.dtype())) return function == "hash" || function == "fail";
  int exponent = 0;
  const bool isPowerOfTwo = std::abs(std::frexp(constant.floatAt(0), &exponent)) == 0.5;
  if (function == "/") return operand == 0 || !isPowerOfTwo;
  return std::ranges::find(kOnFloats, function) != std::end(kOnFloats);
}

}  // namespace

std::string ExpressionPrinter::spell(const Expr& expr) {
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
std::optional<std::string> ExpressionPrinter::varying(const Number& number) {
  const size_t place = numbers_.size();
  numbers_.push_back(number);
  if (isOutline()) return "#" + typeName(number.dtype);
  if (place >= variation_->uses.size() || !variation_->uses[place]) return std::nullopt;
  const auto [parameter, difference] = *variation_->uses[place];
  return withConstant(numberNames_[parameter], difference);
}

std::string ExpressionPrinter::spell(const Number& number) {
  if (auto text = varying(number)) return std::move(*text);
  return number.kind == Number::Kind::Ordinal ? fmt::to_string(number.bits)
                                              : spellNumber(number.literal(), 0);
}

/// The function's own arrays stay in registers, and its constants are folded, only at known offsets.
std::string ExpressionPrinter::spellOffset(const Buffer* buffer, const ir::Size& offset) {
  return spellSum(offset, buffer->place != Place::Scalar && buffer->place != Place::Constant &&
                              !ownArrays_.contains(buffer));
}

std::string ExpressionPrinter::spell(const ir::Size& size) {
  const auto isInvariantTerm = [&](const ir::Size::Term& term) { return isInvariant(term); };
  return spellSum(size, !size.isConstant() && std::ranges::all_of(size.terms(), isInvariantTerm));
}

/// The C++ compiler knows nothing of its value in any case, and works it out once.
bool ExpressionPrinter::isInvariant(const ir::Size::Term& term) const {
  return std::ranges::all_of(term.factors, [&](const auto& atom) { return receivedSizes_.contains(atom); });
}

std::string ExpressionPrinter::spellSum(const ir::Size& size, bool constantMayVary) {
  std::string text;
  for (const ir::Size::Term& term : size.terms()) {
    const auto coefficient = isInvariant(term) ? varying(Number::size(term.coefficient)) : std::nullopt;
    const bool isNegative = !coefficient && term.coefficient < 0;
    if (!text.empty()) text += isNegative ? " - " : " + ";
    if (text.empty() && isNegative) text += '-';
    if (coefficient) {
      text += grouped(*coefficient) + " * ";
    } else if (std::abs(term.coefficient) != 1) {
      text += fmt::format("{} * ", std::abs(term.coefficient));
    }
    for (size_t i = 0; i < term.factors.size(); ++i)
      text.append(i > 0 ? " * " : "").append(nameOf(term.factors[i]));
  }
  if (const auto constant = constantMayVary ? varying(Number::size(size.constantTerm())) : std::nullopt)
    return text.empty() ? *constant : text + " + " + *constant;
  return text.empty() ? fmt::to_string(size.constantTerm()) : withConstant(text, size.constantTerm());
}

std::string ExpressionPrinter::spell(const Apply& apply) {
  std::vector<std::string> operands(apply.operands.size());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = spellOperand(apply, i);
  const std::string function = identifiers_.unhidden(apply.function);
  switch (apply.form) {
    case Apply::Form::Infix: return fmt::format("{} {} {}", operands[0], function, operands[1]);
    case Apply::Form::Aggregate: return fmt::format("{}{{{}}}", function, fmt::join(operands, ", "));
    case Apply::Form::Call: break;
  }
  return fmt::format("{}({})", function, fmt::join(operands, ", "));
}

std::string ExpressionPrinter::spellOperand(const Apply& apply, size_t index) {
  const Expr& operand = apply.operands[index];
  if (const ir::Literal* constant = constantIn(operand);
      constant && isIndifferentTo(*constant, apply.function, index)) {
    const std::string number = spell(Number::constant(*constant));
    const auto* splat = std::get_if<Apply>(&operand);
    return splat ? fmt::format("{}({})", identifiers_.unhidden(splat->function), number) : number;
  }
  const auto* size = std::get_if<ir::Size>(&operand);
  if (size && apply.function == "fail") return spellSum(*size, true);
  if (apply.form != Apply::Form::Infix) return spell(operand);
  return size ? grouped(spell(*size)) : isInfix(operand) ? "(" + spell(operand) + ")" : spell(operand);
}

/// A formula is defined before the statement that first needs it, which keeps expressions flat.
const std::string& ExpressionPrinter::nameOf(const ir::Size::AtomPtr& atom) {
  if (atom->kind == ir::Size::Atom::Kind::Symbol) return nameOf(atom->name);
  std::string& name = formulaNames_[atom];
  if (!name.empty()) return name;
  const std::string left = spell(atom->left);
  const std::string right = spell(atom->right);
  name = newName("size");
  addLine_(fmt::format("const i64 {} = {}({}, {});", name, functionOf(*atom), left, right));
  formulasInScope_.push_back(atom);
  return name;
}

void ExpressionPrinter::inScope(const std::function<void()>& print) {
  const size_t outerFormulas = formulasInScope_.size();
  print();
  for (; formulasInScope_.size() > outerFormulas; formulasInScope_.pop_back())
    formulaNames_.erase(formulasInScope_.back());
}

const std::string& ExpressionPrinter::receive(const Buffer* buffer) {
  return names_[buffer] = newName(buffer->name);
}

const std::string& ExpressionPrinter::receive(const ir::Size::AtomPtr& atom) {
  receivedSizes_.insert(atom);
  if (atom->kind != ir::Size::Atom::Kind::Symbol) formulaNames_[atom] = newName("size");
  return nameOf(atom);
}

const std::string& ExpressionPrinter::receive(const Number& parameter) {
  constexpr std::array kHints = {"number", "amount", "constant"};
  return numberNames_.emplace_back(newName(kHints[static_cast<int>(parameter.kind)]));
}

const std::string& ExpressionPrinter::nameOf(const Buffer* buffer) {
  const auto [found, isNew] = names_.try_emplace(buffer);
  if (!isNew) return found->second;
  if (!buffer->contents) return found->second = newName(buffer->name);
  found->second = identifiers_.addNumbered(isOutline() ? "" : buffer->name);
  if (buffer->place == Place::Table) {
    constants_ += fmt::format("  auto* const {} = tableAt<{}>({});\n", found->second, typeName(buffer->dtype),
                              spell(Number::size(tables_.offsetOf(buffer->contents->bytes()))));
    return found->second;
  }
  std::vector<std::string> numbers(buffer->contents->size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = spellNumber(*buffer->contents, i);
  constants_ += fmt::format("  static constexpr {} {}[{}] = {{{}}};\n", typeName(buffer->dtype),
                            found->second, std::max<size_t>(numbers.size(), 1), fmt::join(numbers, ", "));
  return found->second;
}

const std::string& ExpressionPrinter::nameOf(const Variable* variable) {
  std::string& name = names_[variable];
  return name.empty() ? name = newName(variable->name) : name;
}

const std::string& ExpressionPrinter::nameOf(const std::string& symbol) {
  std::string& name = symbolNames_[symbol];
  return name.empty() ? name = newName(hintFor(symbol)) : name;
}

std::string ExpressionPrinter::newName(std::string_view hint) {
  return identifiers_.add(isOutline() ? "" : hint);
}

}  // namespace kiln::codegen
