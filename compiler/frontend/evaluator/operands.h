#pragma once

#include "compiler/frontend/evaluator/value.h"

/// Each takes a value for what it must be, or throws. `what` names it in the message: "the condition".
namespace kiln::frontend {

Diagnostic mustBe(const numpy::Builder& b, std::string_view what, std::string_view wanted,
                  const Value& found);

const Array& toTensor(const numpy::Builder& b, const Value& value, std::string_view what);
/// Also takes nested lists. With a dtype, the elements are converted to it.
Array toArray(numpy::Builder& b, const Value& value, std::string_view what,
              std::optional<ir::DType> dtype = {});
/// A bool scalar.
const Array& toCondition(const numpy::Builder& b, const Value& value, std::string_view what);

/// An integer made of constants and dims.
ir::Size toSize(numpy::Builder& b, const Value& value, std::string_view what);
/// A size or a list of them.
ir::Shape toShape(numpy::Builder& b, const Value& value, std::string_view what);

// Constants.
int64_t toInteger(numpy::Builder& b, const Value& value, std::string_view what);
double toNumber(numpy::Builder& b, const Value& value, std::string_view what);
bool toFlag(numpy::Builder& b, const Value& value, std::string_view what);
ir::DType toDType(const numpy::Builder& b, const Value& value, std::string_view what);
const std::string& toText(const numpy::Builder& b, const Value& value, std::string_view what);

/// The items of a list, or else the value alone.
Values itemsOrSelf(const Value& value);

/// Checks a tensor against a declared type, which a weak one takes.
Array conform(numpy::Builder& b, const Value& value, const ir::Type& type, std::string_view what);
/// For what replaces or goes with a tensor of that type: lower dtypes are promoted, and a weak scalar fills
/// it.
Array conformLoosely(numpy::Builder& b, const Value& value, const ir::Type& type, std::string_view what);

}  // namespace kiln::frontend
