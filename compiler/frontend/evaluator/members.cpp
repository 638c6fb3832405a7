#include "compiler/frontend/evaluator/members.h"

#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {
namespace {

std::optional<ir::Size> evaluateBound(Context& c, const ast::ExpressionPtr& bound) {
  if (!bound) return std::nullopt;
  const Value value = evaluate(c, *bound);
  if (value.as<ast::None>()) return std::nullopt;
  const Setting<Span> here = c.at(bound->span);
  const Array* array = value.array();
  if (array && isInteger(array->dtype()) && array->rank() == 0 && !c.b.sizeOf(*array))
    throw c.b.error("a slice's bounds must be made of constants and dims, but this is known only at run time")
        .note({}, "`dynamic_slice(x, start, size, axis)` takes a window at a computed start");
  return toSize(c.b, value, "a slice's bound");
}

numpy::Index evaluateIndex(Context& c, const ast::Expression& index) {
  const Setting<Span> here = c.at(index.span);
  if (const auto* slice = index.as<ast::Slice>())
    return numpy::Slice{
        evaluateBound(c, slice->start), evaluateBound(c, slice->stop),
        toInteger(c.b, Array::ofSize(evaluateBound(c, slice->step).value_or(1)), "a slice's step")};
  const Value value = evaluate(c, index);
  if (value.as<ast::None>()) return numpy::NewAxis{};
  if (value.as<ast::Ellipsis>()) return numpy::Ellipsis{};
  return toArray(c.b, value, "an index");
}

Value sliceOfList(Context& c, const Values& items, const numpy::Slice& slice) {
  for (const std::optional<ir::Size>& bound : {slice.start, slice.stop})
    toInteger(c.b, Array::ofSize(bound.value_or(0)), "the bound of a list's slice");
  const numpy::Stride stride = resolveSlice(c.b, slice, static_cast<int64_t>(items.size()));
  Values taken;
  for (int64_t i = 0; i < stride.length.constantTerm(); ++i)
    taken.push_back(items[stride.start.constantTerm() + i * stride.step]);
  c.spendOnCopies(taken.size());
  return makeList(c.b, std::move(taken));
}

Diagnostic noSuchAttribute(const Context& c, const Value& base, const std::string& name) {
  if (findBuiltin(name))
    return c.b.error("there are no methods: write `{}(x{})`", name,
                     findBuiltin(name)->parameters.size() > 1 ? ", …" : "");
  if (const std::string advice = adviceForForeignName(name); !advice.empty())
    return c.b.error("there are no methods, and no `{}`: {}", name, advice);
  Diagnostic error = c.b.error("{} has no `.{}`", describe(base), name);
  if (base.array()) error.note({}, "a tensor has `.shape`, `.ndim`, `.size`, `.dtype`, `.T` and `.mT`");
  return error;
}

std::optional<Value> attributeOfTensor(numpy::Builder& b, const Array& x, const std::string& name) {
  if (name == "ndim") return Array::ofSize(x.rank());
  if (name == "size") return Array::ofSize(elementCount(x.shape()));
  if (name == "dtype") return x.dtype();
  if (name == "T") return transpose(b, x);
  if (name == "mT") return transposeMatrices(b, x);
  if (name != "shape") return std::nullopt;
  Values sizes;
  for (const ir::Size& size : x.shape()) sizes.emplace_back(Array::ofSize(size));
  return makeList(b, std::move(sizes));
}

}  // namespace

numpy::Indices evaluateIndices(Context& c, const ast::Subscript& subscript) {
  if (subscript.indices.empty()) throw c.b.error("these brackets need an index");
  numpy::Indices indices;
  for (const ast::ExpressionPtr& index : subscript.indices) indices.push_back(evaluateIndex(c, *index));
  return indices;
}

Value subscriptOf(Context& c, const Value& base, const numpy::Indices& indices) {
  if (base.array()) return read(c.b, *base.array(), indices);
  if (!base.items()) throw c.b.error("{} cannot be indexed", describe(base));
  const auto* slice = indices.size() == 1 ? std::get_if<numpy::Slice>(&indices.front()) : nullptr;
  return slice ? sliceOfList(c, *base.items(), *slice)
               : (*base.items())[placeInList(c, *base.items(), indices)];
}

Value attributeOf(Context& c, const Value& base, const ast::Name& name) {
  const Setting<Span> here = c.at(name.span);
  if (const auto* instance = base.as<Namespace*>()) {
    if (const std::optional<Value> member = findMember(c, **instance, name.text)) return resolve(c, *member);
    NearestName nearest(name.text);
    considerMembers(**instance, nearest);
    throw c.b.error("{} has no member `{}`{}", describe(base), name.text, nearest.hint());
  }
  if (base.array())
    if (std::optional<Value> attribute = attributeOfTensor(c.b, *base.array(), name.text)) return *attribute;
  throw noSuchAttribute(c, base, name.text);
}

size_t placeInList(Context& c, const Values& items, const numpy::Indices& indices) {
  const auto* index = indices.size() == 1 ? std::get_if<Array>(&indices.front()) : nullptr;
  if (!index) throw c.b.error("a list takes one integer index; `array(list)` makes a tensor");
  if (isInteger(index->dtype()) && !c.b.sizeOf(*index))
    throw c.b.error("a list's index must be a constant, but this is known only at run time")
        .note({}, "a `for` over `range` runs then; loop over the list itself, or index `stack(list)`");
  const int64_t place = toInteger(c.b, *index, "a list's index"), length = items.size();
  if (place < -length || place >= length)
    throw c.b.error("index {} is out of range for a list of {}", place, length);
  return place < 0 ? place + length : place;
}

ir::Size lengthOf(Context& c, const Value& sequence) {
  if (sequence.items()) return static_cast<int64_t>(sequence.items()->size());
  if (const auto* range = sequence.as<numpy::Range>()) return range->length(c.b);
  if (sequence.array() && sequence.array()->rank() > 0) return sequence.array()->shape().front();
  if (sequence.as<DataRange>())
    throw c.b.error("the length of this range is data, so only a `for` can step along it, and along it alone")
        .note({}, "for a length that each call chooses, take it as `dim N`");
  Diagnostic error =
      c.b.error("this needs a list, a range or a tensor with an axis, but got {}", describe(sequence));
  if (sequence.array() && sequence.array()->size()) error.note({}, "to count, write `range(n)`");
  throw error;
}

Value itemAt(Context& c, const Value& sequence, int64_t position) {
  if (sequence.items()) return (*sequence.items())[position];
  if (const auto* range = sequence.as<numpy::Range>())
    return Array::ofSize(range->start + range->step * position);
  return take(c.b, *sequence.array(), Array::ofSize(position), 0);
}

Values unpack(Context& c, const Value& sequence, size_t count) {
  const bool hasItems =
      sequence.items() || sequence.as<numpy::Range>() || (sequence.array() && sequence.array()->rank() > 0);
  if (!hasItems || lengthOf(c, sequence) != static_cast<int64_t>(count))
    throw c.b.error("{} cannot be unpacked into {} names", describe(sequence), count);
  Values items;
  for (size_t i = 0; i < count; ++i) items.push_back(itemAt(c, sequence, i));
  return items;
}

}  // namespace kiln::frontend
