#include "python/native/bound_call.h"

#include <array>
#include <memory_resource>

#include "runtime/error.h"
#include "runtime/model/signature.h"

namespace kiln::python {
namespace {

/// Holds the addresses of about a hundred arguments and results. More than that go on the heap.
constexpr size_t kStackBytes = 2048;

class BoundCall {
 public:
  BoundCall(std::shared_ptr<SharedModel> model, const kiln_entry& entry)
      : model_(std::move(model)),
        entry_(&entry),
        argumentTypes_(constantTypes(runtime::argumentsOf(entry))),
        resultTypes_(constantTypes(runtime::resultsOf(entry))) {}

  nb::object operator()(nb::handle cells, nb::handle otherwise) const {
    try {
      if (nb::object results = tryCall(cells)) return results;
    } catch (const Exception&) {  // NOLINT(bugprone-empty-catch): `otherwise` deals with it.
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("kiln._errors").attr("Error"))) throw;
    }
    return otherwise();
  }

 private:
  /// Gives null if an argument has another shape.
  nb::object tryCall(nb::handle cells) const {
    std::array<std::byte, kStackBytes> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    const size_t argumentCount = argumentTypes_.size();
    std::pmr::vector<void*> addresses(argumentCount + resultTypes_.size(), &memory);
    // Another thread may refill the cells during the call.
    std::pmr::vector<nb::object> values(argumentCount, &memory);
    Lender lender;
    std::vector<Tensor> converted;

    for (size_t i = 0; i < argumentCount; ++i) {
      const ArrayType& type = argumentTypes_[i];
      values[i] = nb::borrow(PyList_GetItem(PyTuple_GET_ITEM(cells.ptr(), i), 0));
      if (!values[i]) nb::raise_python_error();
      addresses[i] = elementsIfExactly(type, values[i]);
      if (addresses[i]) continue;
      converted.push_back(lender.borrow(values[i], type.dtype, entry_->arguments[i].name));
      if (converted.back().shape() != type.shape) return {};
      addresses[i] = converted.back().bytes().data();
    }

    nb::object results = nb::steal(PyList_New(std::ssize(resultTypes_)));
    if (!results) nb::raise_python_error();
    for (size_t i = 0; i < resultTypes_.size(); ++i) {
      auto [array, elements] = newArray(resultTypes_[i]);
      addresses[argumentCount + i] = elements;
      PyList_SET_ITEM(results.ptr(), i, array.release().ptr());
    }
    model_->use([&](Model& model) {
      model.callUnchecked(*entry_, nullptr, addresses.data(), addresses.data() + argumentCount);
    });
    return results;
  }

  std::shared_ptr<SharedModel> model_;
  const kiln_entry* entry_;
  std::vector<ArrayType> argumentTypes_;
  std::vector<ArrayType> resultTypes_;
};

}  // namespace

nb::object bindCall(std::shared_ptr<SharedModel> model, const kiln_entry& entry, const nb::list& cells,
                    const nb::callable& otherwise) {
  if (entry.dim_count > 0)
    throw runtime::Error(Fault::Usage, "{} has dims, so it cannot be bound", entry.signature);
  if (std::ranges::count(runtime::resultsOf(entry), KILN_BF16, &kiln_tensor::dtype) > 0)
    throw runtime::Error(Fault::Usage, "{} has a bf16 result, so it cannot be bound", entry.signature);
  const nb::tuple frozenCells(cells);
  bool fits = std::cmp_equal(frozenCells.size(), entry.argument_count);
  for (const nb::handle cell : frozenCells) fits = fits && nb::isinstance<nb::list>(cell);
  if (!fits) throw runtime::Error(Fault::Usage, "{} takes a list for each argument", entry.signature);

  // A `partial` is called as fast as the function itself, takes attributes, and shows the garbage collector
  // what it holds: `otherwise` usually refers back to it.
  const nb::object call = nb::cpp_function(BoundCall(std::move(model), entry));
  return nb::module_::import_("functools").attr("partial")(call, frozenCells, otherwise);
}

}  // namespace kiln::python
