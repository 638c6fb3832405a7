#include "compiler/frontend/evaluator/operands.h"

#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {
namespace {

ir::Literal toConstant(numpy::Builder& b, const Array& scalar, std::string_view what) {
  if (std::optional<ir::Literal> literal = b.constantOf(scalar)) return *literal;
  throw b.error("{} must be a constant, but this is known only at run time", what);
}

}  // namespace

Diagnostic mustBe(const numpy::Builder& b, std::string_view what, std::string_view wanted,
                  const Value& found) {
  return b.error("{} must be {}, but is {}", what, wanted, describe(found));
}

const Array& toTensor(const numpy::Builder& b, const Value& value, std::string_view what) {
  if (value.array()) return *value.array();
  Diagnostic error = mustBe(b, what, "a tensor", value);
  if (value.items()) error.note({}, "`array(list)` or `stack(list)` makes a tensor of a list");
  throw error;
}

Array toArray(numpy::Builder& b, const Value& value, std::string_view what, std::optional<ir::DType> dtype) {
  if (!value.items()) {
    const Array& tensor = toTensor(b, value, what);
    if (!dtype) return tensor;
    const bool mustFit = isFloat(*dtype) || (tensor.size() && *dtype != ir::DType::Bool);
    return tensor.weak() && mustFit ? convert(b, tensor, {*dtype}) : cast(b, tensor, {*dtype});
  }
  if (value.items()->empty()) return zeros(b, {0}, dtype ? numpy::Kind{*dtype} : numpy::kWeakFloat);
  Arrays rows;
  for (const Value& item : *value.items()) rows.push_back(toArray(b, item, what, dtype));
  return stack(b, rows, 0);
}

const Array& toCondition(const numpy::Builder& b, const Value& value, std::string_view what) {
  const Array* array = value.array();
  if (array && array->type() == ir::Type{ir::DType::Bool, {}}) return *array;
  Diagnostic error = mustBe(b, what, "a scalar bool", value);
  if (array && array->rank() > 0) {
    error.note(
        {},
        "`where(c, a, b)`, `&`, `|` and `~` work element by element; `all(c)` and `any(c)` give a scalar");
  } else if (array) {
    error.note({}, "a number is not a condition: write `x != 0`");
  }
  throw error;
}

ir::Size toSize(numpy::Builder& b, const Value& value, std::string_view what) {
  const Array* array = value.array();
  if (!array || !isInteger(array->dtype()) || array->rank() > 0) {
    Diagnostic error = mustBe(b, what, "an integer", value);
    if (array && array->rank() == 0 && isFloat(array->dtype()))
      error.note({}, "`/` gives a float, and `//` an integer");
    throw error;
  }
  if (std::optional<ir::Size> size = b.sizeOf(*array)) return *size;
  throw b.error("{} must be made of constants and dims, but this is known only at run time", what);
}

ir::Shape toShape(numpy::Builder& b, const Value& value, std::string_view what) {
  ir::Shape shape;
  for (const Value& item : itemsOrSelf(value)) shape.push_back(toSize(b, item, what));
  checkRank(b, shape.size());
  return shape;
}

int64_t toInteger(numpy::Builder& b, const Value& value, std::string_view what) {
  const ir::Size size = toSize(b, value, what);
  if (!size.isConstant())
    throw b.error("{} must be a constant, but {} is known only at each call", what, size.str());
  return size.constantTerm();
}

double toNumber(numpy::Builder& b, const Value& value, std::string_view what) {
  if (!value.array() || value.array()->rank() > 0) throw mustBe(b, what, "a number", value);
  return toConstant(b, *value.array(), what).floatAt(0);
}

bool toFlag(numpy::Builder& b, const Value& value, std::string_view what) {
  return toConstant(b, toCondition(b, value, what), what).integerAt(0) != 0;
}

ir::DType toDType(const numpy::Builder& b, const Value& value, std::string_view what) {
  if (!value.as<ir::DType>())
    throw mustBe(b, what, "one of f16, bf16, f32, f64, i8, u8, i32, i64 and bool", value);
  return *value.as<ir::DType>();
}

const std::string& toText(const numpy::Builder& b, const Value& value, std::string_view what) {
  if (!value.as<std::string>()) throw mustBe(b, what, "a string", value);
  return *value.as<std::string>();
}

Values itemsOrSelf(const Value& value) { return value.items() ? *value.items() : Values{value}; }

Array conform(numpy::Builder& b, const Value& value, const ir::Type& type, std::string_view what) {
  const Array& x = toTensor(b, value, what);
  if (!commonShape(b, x.shape(), type.shape))
    throw mustBe(b, what, type.str(), x.weak() ? cast(b, x, {type.dtype}) : x);
  if (!suits(x, type.dtype))
    throw mustBe(b, what, type.str(), x).note({}, "a cast is written `{}(x)`", nameOf(type.dtype));
  return fit(b, convert(b, x, {type.dtype}), type.shape);
}

Array conformLoosely(numpy::Builder& b, const Value& value, const ir::Type& type, std::string_view what) {
  const Array& x = toTensor(b, value, what);
  const Array converted = numpy::widensTo(x.dtype(), type.dtype) ? convert(b, x, {type.dtype}) : x;
  return conform(b,
                 x.weak() && x.rank() == 0
                     ? broadcastTo(b, conform(b, converted, {type.dtype, {}}, what), type.shape)
                     : converted,
                 type, what);
}

}  // namespace kiln::frontend
