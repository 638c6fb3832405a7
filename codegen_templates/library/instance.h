#pragma once

#include "codegen_templates/cpu/throttle.h"
#include "codegen_templates/library/cpu_level.h"
#include "codegen_templates/library/undo_log.h"
#include "codegen_templates/library/validation.h"
#include "codegen_templates/library/weights_file.h"

// Opening and closing a model. An instance and its plans lie in one allocation.
//
// `Model` is a target's subclass of `kiln_model`, which knows where state and workspaces lie and how an entry
// runs there. See cpu_model.h for what it must offer.

namespace kn {

/// An entry's plan, which is kept for the next call with the same dims.
struct EntryPlan {
  bool isValid;  ///< For another call. One that was cut to the memory of the moment is not.
  i64* slots;
  i64* offsets;
  i64* arenaBytes;
  kiln_loop_report* loops;
  kiln_kernel_time* kernelTimes;
  kiln_kernel_work* kernelWork;
  Throttle throttle{};
};

}  // namespace kn

struct kiln_model {
  const kiln_descriptor* descriptor;
  kn::Settings settings;
  kn::i64 ownBytes;
  kn::EntryPlan* plans;
  kn::Weights weights;
  void** state;
  kn::UndoLogs undoLogs;  ///< Empty between calls.
  bool isProfiling;
  const kiln_entry* lastRun;  ///< Null once its plan has been replaced.
  kn::Message message;
};

namespace kn {

KN_INLINE EntryPlan& planOf(kiln_model& model, const kiln_entry& entry) {
  return model.plans[&entry - model.descriptor->entries];
}

namespace {

/// Hands out the parts of a block in turn. Without a block, it only adds up their sizes.
class Carver {
 public:
  explicit Carver(void* block) : block_(static_cast<u8*>(block)) {}

  template <class T>
  T* take(i64 count) {
    T* part = block_ != nullptr ? reinterpret_cast<T*>(block_ + used_) : nullptr;
    const i64 end = addSizes(used_, multiplySizes(count, sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
    used_ = applySizeOp(SizeOp::RoundUp, end, KILN_ALIGNMENT);
    return part;
  }

  template <class T>
  T* takeZeroed(i64 count) {
    const i64 start = used_;
    T* part = take<T>(count);
    if (block_ != nullptr) __builtin_memset(block_ + start, 0, used_ - start);
    return part;
  }

  i64 used() const { return used_; }

 private:
  u8* block_;
  i64 used_ = 0;
};

}  // namespace

/// Arranges an instance in a block, or with null only measures it. Returns its size.
template <class Model>
static inline i64 layOut(const kiln_descriptor& descriptor, void* block) {
  Carver carver(block);
  auto* model = carver.takeZeroed<Model>(1);
  auto* plans = carver.take<EntryPlan>(descriptor.entry_count);
  auto* state = carver.takeZeroed<void*>(descriptor.state_count);
  auto* undoLogs = carver.take<UndoLog>(descriptor.state_count);
  for (int i = 0; i < descriptor.entry_count; ++i) {
    const kiln_entry& entry = descriptor.entries[i];
    const EntryPlan plan = {false,
                            carver.take<i64>(detailsOf(entry).workSlotCount),
                            carver.take<i64>(entry.buffer_count),
                            carver.take<i64>(detailsOf(entry).arenaCount),
                            carver.take<kiln_loop_report>(entry.loop_count),
                            carver.takeZeroed<kiln_kernel_time>(entry.kernel_count),
                            carver.take<kiln_kernel_work>(entry.kernel_count)};
    if (block != nullptr) plans[i] = plan;
  }
  if (block != nullptr) {
    model->plans = plans;
    model->state = state;
    model->undoLogs.logs = undoLogs;
  }
  Model::takeOwnParts(carver, descriptor, model);
  return carver.used();
}

static inline bool checkCpu(const kiln_descriptor& descriptor, Message& message) {
  const int level = detailsOf(descriptor).cpuLevel;
  if (level <= 1) return true;
  const HostCpu cpu;
  if (cpu.level() >= level) return true;
  Text text(message);
  text << '`' << descriptor.name << "` was built for " << descriptor.cpu;
  const char* lead = ", but this CPU lacks ";
  for (const CpuFeature& feature : kCpuFeatures) {
    if (feature.level > level || cpu.has(feature)) continue;
    text << lead << feature.name;
    lead = ", ";
  }
  text << "; build it again here, or with `--cpu portable`";
  return false;
}

/// The kernel would grant more than there is, and kill the process while the state is being filled. `tensor`
/// names the one that this is for, or is null for all.
static inline void* allocateState(const Settings& settings, i64 bytes, const char* tensor, Message& message) {
  const i64 available = machine::availableMemory();
  const bool fits =
      bytes < available || (settings.allocator.allocate != allocateFromHeap && bytes != kTooLarge);
  void* block =
      fits ? settings.allocator.allocate(settings.allocator.context, bytes, KILN_ALIGNMENT) : nullptr;
  if (block != nullptr) return block;
  Text text(message);
  if (tensor == nullptr) {
    text << "out of memory: the model's params and state need ";
  } else {
    text << "out of memory: `" << tensor << "` is shared, and a copy to write to needs ";
  }
  text << Bytes{bytes} << (fits ? ", which the allocator refused, though " : ", but ") << Bytes{available}
       << " are available";
  return nullptr;
}

template <class Model>
static inline void closeInstance(kiln_model* model) {
  if (model == nullptr) return;
  static_cast<Model*>(model)->close();
  releaseWeights(*model->descriptor, model->weights);
  const kiln_allocator allocator = model->settings.allocator;
  allocator.release(allocator.context, static_cast<Model*>(model), model->ownBytes);
}

template <class Model>
static inline kiln_status openInstance(const kiln_descriptor& descriptor, const kiln_options* options,
                                       kiln_model*& opened, Message& message) {
  if (!checkCpu(descriptor, message)) return KILN_DEVICE_ERROR;
  Settings settings{};
  if (const char* fault = readOptions(descriptor, options, settings)) {
    Text(message) << fault;
    return KILN_INVALID_ARGUMENT;
  }
  const i64 bytes = layOut<Model>(descriptor, nullptr);
  void* block = allocateState(settings, bytes, nullptr, message);
  if (block == nullptr) return KILN_OUT_OF_MEMORY;
  layOut<Model>(descriptor, block);
  auto* model = static_cast<Model*>(block);
  model->descriptor = &descriptor;
  model->settings = settings;
  model->ownBytes = bytes;
  kiln_status status = acquireWeights(descriptor, settings.weightsFile, model->weights, model->message);
  if (status == KILN_OK) status = model->open();
  if (status == KILN_OK) {
    model->message[0] = '\0';
    opened = model;
  } else {
    Text(message) << model->message;
    closeInstance<Model>(model);
  }
  return status;
}

template <class Model>
static inline void releaseWorkspace(kiln_model* model) {
  if (model != nullptr) static_cast<Model*>(model)->releaseWorkspace();
}

}  // namespace kn
