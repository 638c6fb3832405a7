#include "runtime/model/arguments.h"

#include <unistd.h>

#include "runtime/error.h"
#include "runtime/files/literal.h"
#include "runtime/files/number.h"
#include "runtime/model/names.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

/// "1,2,3", "(1, 2)", or the "[1," that a shell leaves of a list with spaces.
bool isMistypedList(const std::string& value) {
  const bool startsAsList = value.starts_with('[') || value.starts_with('(') ||
                            isNumber(std::string_view(value).substr(0, value.find_first_of(", ")));
  return startsAsList && access(splitLocation(value).path.c_str(), F_OK) != 0;
}

StoredArray openValue(const std::string& value, const ArrayRequest& request, const Warn& warn) {
  const std::string origin = quote(request.name + "=" + value);
  if (isLiteral(value)) return parseLiteral(origin, value, request.dtype);
  if (isMistypedList(value))
    throw badInput(origin, "this is no number, list or file; write a list as '{}=[1, 2.5]'", request.name);
  return openArray(value, request, warn);
}

}  // namespace

Arguments::Arguments(const kiln_descriptor& model, const kiln_entry& entry)
    : entry_(&entry), namedDims_(model, entry), dimGiven_(entry.dim_count), arrays_(entry.argument_count) {}

bool Arguments::wants(const std::string& name) const {
  if (const auto argument = indexOf(argumentsOf(*entry_), name)) return !arrays_[*argument];
  const auto dim = indexOf(dimsOf(*entry_), name);
  return dim && !dimGiven_[*dim];
}

void Arguments::assign(const std::string& name, const std::string& value, const Warn& warn) {
  const auto [isDim, index] = findParameter(*entry_, name);
  if (!wants(name)) throw givenTwice(name);
  if (value.empty()) throw Error(Fault::Usage, "`{}=` needs a number or a file", name);

  const ArrayRequest request{name, isDim ? DType::I64 : toDType(entry_->arguments[index].dtype),
                             isDim ? 0 : axesOf(entry_->arguments[index]).size()};
  StoredArray array = openValue(value, request, warn);
  if (isDim) {
    readDim(index, array);
  } else {
    arrays_[index] = std::move(array);
  }
}

void Arguments::giveDim(size_t dim, int64_t size, const std::string& origin) {
  namedDims_.bindDim(dim, size, origin);
  dimGiven_[dim] = true;
}

std::vector<std::string> Arguments::fillFrom(const Archive& archive) {
  std::vector<std::string> spare;
  for (const std::string& key : archive.keys()) {
    const auto argument = indexOf(argumentsOf(*entry_), key);
    const auto dim = indexOf(dimsOf(*entry_), key);
    if (argument) {
      if (wants(key)) arrays_[*argument] = archive.open(key);
    } else if (dim && entry_->dims[*dim].position >= 0) {
      if (wants(key)) readDim(*dim, archive.open(key));
    } else {
      spare.push_back(key);
    }
  }
  return spare;
}

DimBinder Arguments::bind() const {
  DimBinder binder = namedDims_;
  for (size_t argument = 0; argument < arrays_.size(); ++argument) {
    if (const auto& given = arrays_[argument]) binder.bindArgument(argument, given->shape(), given->name());
  }
  return binder;
}

Dims Arguments::dimsOfBatch(size_t dim, int64_t size) const {
  DimBinder binder = namedDims_;
  for (size_t argument = 0; argument < arrays_.size(); ++argument) {
    const StoredArray whole = array(argument);
    Shape shape = whole.shape();
    const std::span<const kiln_axis> axes = axesOf(entry_->arguments[argument]);
    for (size_t axis = 0; axis < axes.size() && axes.size() == shape.size(); ++axis) {
      if (axes[axis].dim == dim) shape[axis] = size;
    }
    binder.bindArgument(argument, shape, "a batch of " + whole.name());
  }
  return binder.finish();
}

StoredArray Arguments::array(size_t argument) const {
  if (arrays_[argument]) return *arrays_[argument];
  const kiln_tensor& declared = entry_->arguments[argument];
  const DType dtype = toDType(declared.dtype);
  Spool value(declared.name);
  value.append({static_cast<const std::byte*>(defaultOf(*entry_, declared)), sizeOf(dtype)});
  return {declared.name, std::move(value).finish(), {.encoding = encodingOf(dtype)}};
}

Dims Arguments::dims() const {
  for (size_t argument = 0; argument < arrays_.size(); ++argument) array(argument);
  return bind().finish();
}

Inputs Arguments::read(const AllocateTensor& allocate) const {
  Inputs inputs{.dims = dims()};
  for (size_t argument = 0; argument < arrays_.size(); ++argument) {
    inputs.arguments.push_back(array(argument).read(toDType(entry_->arguments[argument].dtype), allocate));
  }
  return inputs;
}

void Arguments::readDim(size_t dim, const StoredArray& size) {
  requireOneNumber(size.name(), size.shape(), entry_->dims[dim]);
  giveDim(dim, size.read(DType::I64).elements<int64_t>()[0], size.name());
}

}  // namespace kiln::runtime
