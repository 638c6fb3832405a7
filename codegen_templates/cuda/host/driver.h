#pragma once

#include "codegen_templates/cuda/driver_api.h"
#include "codegen_templates/cuda/library_search.h"
#include "codegen_templates/library/libc.h"
#include "codegen_templates/library/validation.h"

namespace kn::cuda {
namespace {

/// One instance's use of NVIDIA's libraries. It keeps the first error, and makes no calls after it, so a run
/// of them needs one check at its end. All zeros is a driver that is not loaded.
class Driver : public DriverApi {
 public:
  void reportTo(Message& message) { message_ = &message; }

  void load() {
    if (!isOk()) return;
    driver_ = libc::openLibrary("libcuda.so.1", libc::kBindNowAndNeverUnload);
    if (driver_ == nullptr) {
      fail(KILN_DEVICE_ERROR) << "cannot load NVIDIA's driver (" << libc::loaderError()
                              << "); install it, or build the model with `--target cpu`";
      return;
    }
#define KN_IMPORT(symbol, ...) import(driver_, #symbol, symbol);
    KN_CUDA_DRIVER_FUNCTIONS(KN_IMPORT)
#undef KN_IMPORT
  }

  /// It stays loaded. Null after an error.
  [[gnu::noinline]] void* loadVendor(const NvidiaLibrary& library) {
    int version = 0;
    (*this)(cuDriverGetVersion, &version);
    if (!isOk()) return nullptr;
    const LibrarySearch search(library, version);
    if (search.handle() == nullptr) search.explain(fail(KILN_DEVICE_ERROR));
    return search.handle();
  }

  template <class... Parameters>
  void import(void* library, const char* name, Import<Parameters...>& import, VendorErrors errors = {}) {
    if (library == nullptr) return;
    import = {reinterpret_cast<Result (*)(Parameters...)>(libc::findSymbol(library, name)), name, errors};
    if (import.function == nullptr && isOk())
      fail(KILN_DEVICE_ERROR) << "NVIDIA's libraries here are too old to have " << name << "; update them";
  }

  void unload() {
    if (driver_ != nullptr) libc::closeLibrary(driver_);
  }

  bool isOk() const { return status_ == KILN_OK; }

  /// Calls are made again after this.
  kiln_status takeStatus() {
    const kiln_status status = status_;
    status_ = KILN_OK;
    return status;
  }

  Text fail(kiln_status status) {
    status_ = status;
    return Text(*message_);
  }

  Text addToMessage() const { return Text::atEndOf(*message_); }

  /// Gives the function's own result, for those that can be answered with something other than an error.
  template <class... Parameters, class... Arguments>
  Result ask(const Import<Parameters...>& import, Arguments... arguments) const {
    return isOk() ? import.function(arguments...) : 0;
  }

  template <class... Parameters, class... Arguments>
  void operator()(const Import<Parameters...>& import, Arguments... arguments) {
    check(import.name, ask(import, arguments...), import.errors);
  }

  /// For cleaning up, which goes on after an error and has nobody to tell of its own.
  template <class... Parameters, class... Arguments>
  static Result anyway(const Import<Parameters...>& import, Arguments... arguments) {
    return import.function(arguments...);
  }

  [[gnu::noinline]] void check(const char* function, Result result, VendorErrors errors = {}) {
    if (result == 0) return;
    const bool isVendors = errors.outOfMemory != 0;
    const bool lacksMemory = result == (isVendors ? errors.outOfMemory : kOutOfMemory);
    Text text = fail(lacksMemory ? KILN_OUT_OF_MEMORY : KILN_DEVICE_ERROR);
    text << (lacksMemory ? "out of memory on a GPU: " : "") << function << " failed with ";
    const char* name = errors.nameOf != nullptr ? errors.nameOf(result) : nullptr;
    const char* meaning = nullptr;
    if (!isVendors && anyway(cuGetErrorName, result, &name) == 0 &&
        anyway(cuGetErrorString, result, &meaning) == 0) {
      text << name << " (" << meaning << ')';
    } else if (name != nullptr) {
      text << name;
    } else {
      text << "status " << i64{result};
    }
  }

 private:
  void* driver_;
  Message* message_;
  kiln_status status_;
};

}  // namespace
}  // namespace kn::cuda
