// The module `kiln._native`. Its types are declared for Python in kiln/_native.pyi.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "compiler/include/kiln/compiler.h"
#include "compiler/support/fork_guard.h"
#include "python/native/entry.h"
#include "python/native/nutpie_callbacks.h"
#include "runtime/model/names.h"
#include "runtime/text.h"

namespace kiln::python {
namespace {

using Path = std::filesystem::path;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using namespace nb::literals;

void translateException(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const Exception& exception) {
  const nb::object error =
      nb::module_::import_("kiln._errors")
          .attr("error_for")(static_cast<int>(exception.fault()), nb::bytes(exception.what()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void bindOptions(nb::module_& module) {
  nb::class_<OpenOptions>(module, "OpenOptions")
      .def(nb::init<uint64_t, int, uint64_t, std::string, bool>(), "memory_budget"_a, "threads"_a, "seed"_a,
           "devices"_a, "synchronize"_a)
      .def("__reduce__", [](const OpenOptions& options) {
        return nb::make_tuple(nb::type<OpenOptions>(),
                              nb::make_tuple(options.memoryBudget, options.threads, options.seed,
                                             options.devices, options.synchronize));
      });
  module.def("parse_size", runtime::parseSize);
}

OpenOptions interruptible(OpenOptions options) {
  options.interrupt = handleSignals;
  return options;
}

std::shared_ptr<SharedModel> compileModel(const Path& path, std::optional<std::string> text,
                                          std::map<std::string, std::string> defines, DimSizes dims,
                                          const std::vector<Path>& includeDirectories, std::string cpu,
                                          bool optimize, std::string target,
                                          std::vector<std::string> cudaArchitectures, bool allowTf32,
                                          bool flushSubnormals, std::vector<std::string> frozen,
                                          const OpenOptions& open) {
  const CompileOptions options{.defines = std::move(defines),
                               .dims = std::move(dims),
                               .includeDirectories = {includeDirectories.begin(), includeDirectories.end()},
                               .cpu = std::move(cpu),
                               .optimize = optimize,
                               .target = std::move(target),
                               .cudaArchitectures = std::move(cudaArchitectures),
                               .allowTf32 = allowTf32,
                               .flushSubnormals = flushSubnormals,
                               .frozen = std::move(frozen)};
  return std::make_shared<SharedModel>(compile({path, std::move(text)}, options, interruptible(open)));
}

std::shared_ptr<SharedModel> loadModel(const Path& path, OpenOptions open,
                                       const std::optional<Path>& weightsFile) {
  const ForkGuard guard;
  open.weightsFile = weightsFile.value_or("");
  return std::make_shared<SharedModel>(Model(path, interruptible(std::move(open))));
}

std::vector<Entry> listEntries(const std::shared_ptr<SharedModel>& model) {
  std::vector<Entry> entries;
  for (const kiln_entry& entry : runtime::entriesOf(model->constant().descriptor()))
    entries.emplace_back(model, entry);
  return entries;
}

/// In one turn, so that no other thread's call comes between two of them.
nb::dict readAllState(SharedModel& shared) {
  const std::vector<std::string> names = runtime::namesOf(runtime::statesOf(shared.constant().descriptor()));
  std::vector<Tensor> values;
  shared.read([&](Model& model) {
    for (const std::string& name : names) values.push_back(model.state(name));
  });
  nb::dict state;
  for (size_t i = 0; i < names.size(); ++i) state[nb::cast(names[i])] = toNumpy(std::move(values[i]));
  return state;
}

void writeState(SharedModel& shared, std::string_view name, nb::handle value) {
  const kiln_state& state = runtime::findState(shared.constant().descriptor(), name);
  Lender lender;
  const Tensor tensor = lender.borrow(value, runtime::toDType(state.dtype), name);
  shared.use([&](Model& model) { model.setState(name, tensor); });
}

void bindInstance(nb::module_& module) {
  nb::class_<SharedModel>(module, "Instance")
      .def("entries", listEntries)
      .def("library_bytes",
           [](const SharedModel& shared) {
             const std::span<const std::byte> bytes = shared.constant().libraryBytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("weights_file_bytes",
           [](const SharedModel& shared) {
             const std::span<const std::byte> bytes = shared.constant().weightsFileBytes();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("read_all_state", readAllState)
      .def("state_names",
           [](const SharedModel& shared) {
             return runtime::namesOf(runtime::statesOf(shared.constant().descriptor()));
           })
      .def("read_state",
           [](SharedModel& shared, std::string_view name) {
             return toNumpy(shared.read([&](Model& model) { return model.state(name); }));
           })
      .def("write_state", writeState, "name"_a, "value"_a.none())
      .def("load_weights",
           [](SharedModel& shared, const Path& path, const std::vector<std::string>& renames, bool partial,
              bool undoable) {
             return shared.use(
                 [&](Model& model) { return model.loadWeights(path, {renames, partial, undoable}); });
           })
      .def("save_weights",
           [](SharedModel& shared, const Path& path, bool paramsOnly) {
             shared.read([&](Model& model) { model.saveWeights(path, {paramsOnly}); });
           })
      .def("release_workspace",
           [](SharedModel& shared) { shared.use([](Model& model) { model.releaseWorkspace(); }); })
      .def("summary", [](const SharedModel& shared, std::string_view entry,
                         const DimSizes& dims) { return shared.constant().summary(entry, dims); })
      .def("memory", [](const SharedModel& shared, std::string_view entry, const DimSizes& dims,
                        uint64_t budget, const std::string& maximize, int64_t replays) {
        return shared.constant().memory(entry, dims, {budget, maximize, replays});
      });
}

void bindEntry(nb::module_& module) {
  nb::class_<Entry>(module, "Entry", "An `export fn` of a model. Call it as its signature reads.")
      .def_prop_ro("name", &Entry::name)
      .def_prop_ro("signature", &Entry::signature)
      .def("__call__", &Entry::call)
      .def("bind", &Entry::bind, "cells"_a, "otherwise"_a)
      .def("__repr__", [](const Entry& entry) { return fmt::format("<kiln.Entry {}>", entry.signature()); });
}

template <class T>
uintptr_t addressOf(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

void bindNutpieCallbacks(nb::module_& module) {
  nb::class_<NutpieCallbacks>(module, "NutpieCallbacks")
      .def(nb::init<const std::vector<std::pair<Entry, Entry>>&>())
      .def_prop_ro("address", [](NutpieCallbacks& callbacks) { return addressOf(&callbacks); })
      .def_prop_ro("logp_address", [](const NutpieCallbacks&) { return addressOf(NutpieCallbacks::logp); })
      .def_prop_ro("expand_address",
                   [](const NutpieCallbacks&) { return addressOf(NutpieCallbacks::expand); })
      .def_prop_ro("value_shapes", &NutpieCallbacks::valueShapes)
      .def("raise_failure", &NutpieCallbacks::throwFailure)
      .def("close", &NutpieCallbacks::close);
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // A program may well end while it still holds a model.
  nb::register_exception_translator(translateException);
  importNumpy();
  bindOptions(module);
  bindDeviceTensor(module);
  bindEntry(module);
  bindInstance(module);
  bindNutpieCallbacks(module);
  module.attr("version") = KILN_VERSION;
  module.def("load", loadModel, "path"_a, "open"_a, "weights_file"_a = nb::none(), WithoutGil());
  module.def("compile", compileModel, "path"_a, "text"_a.none(), "defines"_a, "dims"_a,
             "include_directories"_a, "cpu"_a, "optimize"_a, "target"_a, "cuda_architectures"_a, "tf32"_a,
             "flush_subnormals"_a, "frozen"_a, "open"_a, WithoutGil());
}

}  // namespace kiln::python
