#pragma once

#include "runtime/error.h"
#include "runtime/model/signature.h"

// Looks up the names that a user gives, and says what the choices are if one is wrong.

namespace kiln::runtime {

/// The entry of this name or, for "", the only one. Messages call the model `title`.
const kiln_entry& findEntry(const kiln_descriptor& model, std::string_view name,
                            std::string_view title = "the model");
size_t findDim(const kiln_entry& entry, std::string_view name);
const kiln_state& findState(const kiln_descriptor& model, std::string_view name);

/// An argument or a dim, by its place among the entry's own.
struct Parameter {
  bool isDim;
  size_t index;
};

Parameter findParameter(const kiln_entry& entry, std::string_view name);
Error unknownParameter(const kiln_entry& entry, std::string_view name);
Error givenTwice(std::string_view name);
/// The value of an argument that is not given.
const void* defaultOf(const kiln_entry& entry, const kiln_tensor& argument);
void requireOneNumber(std::string_view origin, const Shape& shape, const kiln_dim& dim);

/// Requires that some entry has this dim.
void checkDimName(const kiln_descriptor& model, std::string_view name);
/// Requires that the model declares each name in "left=cuda:0,right=cuda:1".
void checkDeviceNames(const kiln_descriptor& model, const std::string& bindings);

}  // namespace kiln::runtime
