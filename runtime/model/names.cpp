#include "runtime/model/names.h"

#include <algorithm>

#include "runtime/files/csv_records.h"
#include "runtime/text.h"

namespace kiln::runtime {

const kiln_entry& findEntry(const kiln_descriptor& model, std::string_view name, std::string_view title) {
  const std::span<const kiln_entry> entries = entriesOf(model);
  if (entries.empty()) throw Error(Fault::Input, "{} has no `export fn`", title);
  if (name.empty() && entries.size() == 1) return entries[0];
  if (const auto found = indexOf(entries, name)) return entries[*found];
  const std::string fault = name.empty() ? "has several entries" : "has no entry " + quote(name);
  throw Error(Fault::Usage, "{} {}; name one of {}", title, fault, listNames(namesOf(entries)));
}

size_t findDim(const kiln_entry& entry, std::string_view name) {
  if (const auto found = indexOf(dimsOf(entry), name)) return *found;
  throw Error(Fault::Usage, "there is no dim {} in {}", quote(name), entry.signature);
}

const kiln_state& findState(const kiln_descriptor& model, std::string_view name) {
  if (const auto found = indexOf(statesOf(model), name)) return model.states[*found];
  throw Error(Fault::Usage, "the model has no param or state {}; it has {}", quote(name),
              listNames(namesOf(statesOf(model))));
}

Parameter findParameter(const kiln_entry& entry, std::string_view name) {
  if (const auto argument = indexOf(argumentsOf(entry), name)) return {false, *argument};
  if (const auto dim = indexOf(dimsOf(entry), name)) return {true, *dim};
  throw unknownParameter(entry, name);
}

Error unknownParameter(const kiln_entry& entry, std::string_view name) {
  return {Fault::Usage, "there is no argument {} in {}", quote(name), entry.signature};
}

Error givenTwice(std::string_view name) { return {Fault::Usage, "`{}` is given twice", name}; }

const void* defaultOf(const kiln_entry& entry, const kiln_tensor& argument) {
  if (argument.default_value) return argument.default_value;
  throw Error(Fault::Usage, "no value is given for `{}` in {}", argument.name, entry.signature);
}

void requireOneNumber(std::string_view origin, const Shape& shape, const kiln_dim& dim) {
  if (!shape.empty())
    throw badInput(origin, "its shape is {}, but the dim {} is one number", formatShape(shape), dim.name);
}

void checkDimName(const kiln_descriptor& model, std::string_view name) {
  const auto hasIt = [&](const kiln_entry& entry) { return indexOf(dimsOf(entry), name).has_value(); };
  if (std::ranges::none_of(entriesOf(model), hasIt))
    throw Error(Fault::Usage, "no entry of the model has a dim {}", quote(name));
}

void checkDeviceNames(const kiln_descriptor& model, const std::string& bindings) {
  if (bindings.empty()) return;
  const std::vector<std::string> declared(model.devices, model.devices + model.device_count);
  for (const std::string& word : splitCells(bindings, ',')) {
    const auto isBound = [&](const std::string& name) { return word.starts_with(name + '='); };
    if (!word.starts_with("cuda:") && std::ranges::none_of(declared, isBound)) {
      throw Error(Fault::Usage, "a device is bound as NAME=DEVICE, not {}; the model's devices are {}",
                  quote(word), listNames(declared));
    }
  }
}

}  // namespace kiln::runtime
