#include "python/native/nutpie_callbacks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/model/signature.h"

namespace kiln::python {
namespace {

/// To nutpie, a positive status is a divergence at this point. A negative one would make it panic.
constexpr int kSuccess = 0;
constexpr int kCallFailed = 1;
constexpr int kGradientNotFinite = 3;
constexpr int kLogpNotFinite = 4;

NutpieCallbacks& callbacksOf(void* userData) { return **static_cast<NutpieCallbacks**>(userData); }

}  // namespace

NutpieCallbacks::NutpieCallbacks(const std::vector<std::pair<Entry, Entry>>& instances) {
  for (const auto& [logp, values] : instances) slots_.emplace_back().entries = Entries{logp, values};
  for (ArrayType& type : constantTypes(runtime::resultsOf(instances.at(0).second.declaration())))
    valueShapes_.push_back(std::move(type.shape));
}

void NutpieCallbacks::throwFailure() {
  const std::lock_guard lock(failureMutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void NutpieCallbacks::close() {
  for (Slot& slot : slots_) {
    const std::lock_guard lock(slot.mutex);
    slot.entries.reset();
  }
}

template <class Work>
bool NutpieCallbacks::withFreeInstance(Work work) noexcept try {
  // A thread stays with the instance that it last had, whose workspace is in its cache.
  thread_local size_t place = 0;
  if (place >= slots_.size()) place = 0;
  std::unique_lock lock(slots_[place].mutex, std::try_to_lock);
  for (size_t tried = 1; !lock && tried < slots_.size(); ++tried) {
    place = (place + 1) % slots_.size();
    lock = std::unique_lock(slots_[place].mutex, std::try_to_lock);
  }
  if (!lock) lock.lock();
  const std::optional<Entries>& entries = slots_[place].entries;
  if (entries) work(*entries);
  return entries.has_value();
} catch (...) {
  const std::lock_guard lock(failureMutex_);
  if (!failure_) failure_ = std::current_exception();
  return false;
}

int NutpieCallbacks::logp(size_t size, const double* point, double* gradient, double* logp,
                          void* userData) noexcept {
  const bool succeeded = callbacksOf(userData).withFreeInstance([&](const Entries& entries) {
    const void* argument = point;
    const std::array<void*, 2> results = {logp, gradient};
    entries.logp.callWithoutGil(&argument, results.data());
  });
  if (!succeeded) return kCallFailed;
  if (!std::all_of(gradient, gradient + size, [](double x) { return std::isfinite(x); }))
    return kGradientNotFinite;
  return std::isfinite(*logp) ? kSuccess : kLogpNotFinite;
}

int NutpieCallbacks::expand(size_t /*size*/, size_t /*rowSize*/, const double* point, double* row,
                            void* userData) noexcept {
  NutpieCallbacks& callbacks = callbacksOf(userData);
  callbacks.withFreeInstance([&](const Entries& entries) {
    std::vector<void*> results;
    for (const Shape& shape : callbacks.valueShapes_) {
      results.push_back(row);
      row += std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    }
    const void* argument = point;
    entries.values.callWithoutGil(&argument, results.data());
  });
  return kSuccess;  // Any other status is a panic. The trace of a run that failed is dropped anyway.
}

}  // namespace kiln::python
