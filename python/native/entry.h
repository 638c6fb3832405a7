#pragma once

#include "python/native/arrays.h"
#include "python/native/bound_call.h"
#include "python/native/shared_model.h"

namespace kiln::python {

/// An `export fn` as a Python callable. It keeps its model open.
class Entry {
 public:
  Entry(std::shared_ptr<SharedModel> model, const kiln_entry& entry);

  const kiln_entry& declaration() const { return *entry_; }
  const char* name() const { return entry_->name; }
  const char* signature() const { return entry_->signature; }

  nb::object call(const nb::args& positional, const nb::kwargs& named) const;
  nb::object bind(const nb::list& cells, const nb::callable& otherwise) const {
    return bindCall(model_, *entry_, cells, otherwise);
  }
  /// For an entry that has no dims, from a thread that does not hold the GIL. No size is checked.
  void callWithoutGil(const void* const* arguments, void* const* results) const {
    model_->useWithoutGil([&](Model& model) { model.callUnchecked(*entry_, nullptr, arguments, results); });
  }

 private:
  struct Parameter {
    std::string_view name;
    DType dtype;
    bool mayBeOnGpu = false;
    std::string identifier;  ///< The name as Python can spell it.
  };

  const Parameter& find(std::string_view keyword) const;
  template <class Result>
  nb::object pack(std::vector<Result> results, nb::object (*convert)(Result)) const;

  std::shared_ptr<SharedModel> model_;
  const kiln_entry* entry_;
  std::vector<Parameter> parameters_;  // Those of the signature, in its order; then the other dims.
  size_t positionalCount_;
  nb::object packResults_;  // Makes the named tuple from a list.
};

}  // namespace kiln::python
