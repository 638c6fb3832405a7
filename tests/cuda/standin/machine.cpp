#include "tests/cuda/standin/machine.h"

#include <atomic>
#include <cfenv>
#include <charconv>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace kiln::standin {
namespace {

/// Threads get it in the order in which they ask. A real driver serves two GPUs at once, so the thread of one
/// must not starve the other's.
class FairMutex {
 public:
  void lock() {
    const uint32_t ticket = issued_++;
    for (uint32_t served = served_; served != ticket; served = served_) served_.wait(served);
    held_.lock();
  }
  void unlock() {
    held_.unlock();
    ++served_;
    served_.notify_all();
  }

 private:
  std::atomic<uint32_t> issued_ = 0;
  std::atomic<uint32_t> served_ = 0;
  std::mutex
      held_;  // ThreadSanitizer sees this, but not the atomics of a library that it does not instrument.
};

/// It is never destroyed: a model may be closed while the process exits.
struct Process {
  FairMutex mutex;
  std::condition_variable_any configured;
  std::unique_ptr<Machine> machine = std::make_unique<Machine>();
  bool isInitialized = false;
};

Process& process() {
  static Process& instance = *new Process;
  return instance;
}

/// A device runs on its caller's thread here, but must not round or flush subnormals as that thread does.
class IeeeArithmetic {
 public:
  IeeeArithmetic() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~IeeeArithmetic() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_;
};

int64_t numberFromEnvironment(const char* name, int64_t value) {
  const char* text = std::getenv(name);
  if (!text) return value;
  const char* end = text + std::strlen(text);
  if (std::from_chars(text, end, value).ptr != end) {
    fmt::print(stderr, "CUDA stand-in: {} is `{}`, which is not a whole number\n", name, text);
    std::abort();
  }
  return value;
}

bool isSticky(int64_t status) {
  return status == kIllegalAddress || status == kMisalignedAddress || status == kLaunchFailed;
}

void noteFailure(Machine& machine, std::string_view function, const Failure& failure) {
  if (machine.stickyStatus != kSuccess) return;
  if (isSticky(failure.status())) {
    machine.stickyStatus = failure.status();
    machine.timeline.abandonWork();
    machine.lastFault = failure.what();
  } else {
    ++machine.counters.misuses;
    machine.lastFault = fmt::format("{}: {}", function, failure.what());
  }
  fmt::print(stderr, "CUDA stand-in: {}\n", machine.lastFault);
}

/// Waiting is part of many calls that must go on after a fault, so it notes one and does not throw.
void synchronizeQueue(Machine& machine, size_t queue) {
  try {
    machine.timeline.synchronize(queue);
  } catch (const Failure& failure) {
    noteFailure(machine, "", failure);
  }
}

/// Other threads are served meanwhile.
void awaitUnstalled(const Machine& machine, int device) {
  process().configured.wait(process().mutex,
                            [&] { return (machine.config.stalled_devices >> device & 1) == 0; });
}

Status injectedStatus(Machine& machine, std::string_view function) {
  if (!machine.failingFunction.empty() && function != machine.failingFunction) return kSuccess;
  if (++machine.countedCalls != machine.config.fail_call) return kSuccess;
  ++machine.counters.injected_failures;
  const auto status = static_cast<Status>(machine.config.fail_status);
  if (isSticky(status))
    noteFailure(machine, function, Failure(status, "a fault was injected at {}", function));
  return status;
}

void applyConfig(Machine& machine, const kiln_standin_config& config) {
  machine.failingFunction = std::string(config.fail_function ? config.fail_function : "");
  machine.logPath = std::string(config.log ? config.log : "");
  machine.log.open(machine.logPath);
  machine.config = config;
  machine.config.log = config.log ? machine.logPath.c_str() : nullptr;
  machine.config.fail_function = config.fail_function ? machine.failingFunction.c_str() : nullptr;
  machine.countedCalls = 0;
}

}  // namespace

thread_local ContextHandle currentContext = {};

uintptr_t newHandle() {
  static uintptr_t last = uintptr_t{1} << 61;
  return last += alignof(std::max_align_t);
}

Machine::Machine() {
  applyConfig(*this, {.devices = numberFromEnvironment("KILN_STANDIN_DEVICES", 2),
                      .memory_bytes = numberFromEnvironment("KILN_STANDIN_MEMORY_BYTES", int64_t{4} << 30),
                      .capability = numberFromEnvironment("KILN_STANDIN_CAPABILITY", 90),
                      .driver_version = numberFromEnvironment("KILN_STANDIN_DRIVER_VERSION", 13000),
                      .extra_work_bytes = numberFromEnvironment("KILN_STANDIN_EXTRA_WORK_BYTES", 0),
                      .unconverged = numberFromEnvironment("KILN_STANDIN_UNCONVERGED", 0),
                      .peer_access = numberFromEnvironment("KILN_STANDIN_PEER_ACCESS", 1),
                      .global_races = numberFromEnvironment("KILN_STANDIN_GLOBAL_RACES", 1),
                      .drop_barriers = numberFromEnvironment("KILN_STANDIN_DROP_BARRIERS", 0),
                      .drop_waits = numberFromEnvironment("KILN_STANDIN_DROP_WAITS", 0),
                      .fail_call = numberFromEnvironment("KILN_STANDIN_FAIL_CALL", 0),
                      .fail_status = numberFromEnvironment("KILN_STANDIN_FAIL_STATUS", kUnknown),
                      .fail_function = std::getenv("KILN_STANDIN_FAIL_FUNCTION"),
                      .dry_run = numberFromEnvironment("KILN_STANDIN_DRY_RUN", 0),
                      .log = std::getenv("KILN_STANDIN_LOG")});
}

int Machine::checkDevice(int device) const {
  if (device < 0 || device >= config.devices) throw Failure(kInvalidDevice, "there is no device {}", device);
  return device;
}

int Machine::deviceOf(ContextHandle context) {
  const uintptr_t device = static_cast<uintptr_t>(context) - 1;
  require(device < config.devices, "there is no such context", kInvalidContext);
  require(contexts[device].retains > 0, "the context has been released", kContextDestroyed);
  return static_cast<int>(device);
}

int Machine::currentDevice() {
  require(currentContext != ContextHandle{}, "this thread has no current context", kInvalidContext);
  return deviceOf(currentContext);
}

const Stream& Machine::findStream(StreamHandle handle) {
  if (handle > kPerThreadStream) return streams.get(handle);
  const int device = currentDevice();
  const StreamHandle alias = std::max(handle, kLegacyStream);
  const auto thread = alias == kPerThreadStream ? std::this_thread::get_id() : std::thread::id();
  for (const auto& [own, stream] : streams) {
    if (stream.device == device && stream.alias == alias && stream.thread == thread) return stream;
  }
  return streams.get(streams.add({device, timeline.openQueue(), true, alias, thread}));
}

const Stream& Machine::useStream(StreamHandle handle) {
  const Stream& stream = findStream(handle);
  if (!stream.isBlocking) return stream;
  for (const auto& [own, other] : streams) {
    const bool isEitherLegacy = stream.alias == kLegacyStream || other.alias == kLegacyStream;
    if (other.device == stream.device && other.isBlocking && isEitherLegacy)
      timeline.wait(stream.queue, timeline.record(other.queue));
  }
  return stream;
}

void Machine::enqueue(StreamHandle stream, std::string what, std::function<void()> work,
                      std::vector<Range> copied) {
  const int device = currentDevice();
  awaitUnstalled(*this, device);
  const Stream& used = useStream(stream);
  if (used.device != device)
    throw Failure(kInvalidHandle, "the stream belongs to device {}, not to device {}", used.device, device);
  if (config.dry_run) return;
  auto named = [device, what = std::move(what), work = std::move(work)] {
    try {
      const IeeeArithmetic arithmetic;
      work();
    } catch (const Failure& failure) {
      throw Failure(failure.status(), "device {}, {}: {}", device, what, failure.what());
    }
  };
  timeline.enqueue(used.queue, std::move(named), std::move(copied));
}

void Machine::enqueueCall(StreamHandle stream, std::string_view function, std::function<void()> work) {
  streams.get(stream);  // A library on a default stream was never given its own.
  enqueue(stream, std::string(function), std::move(work));
  log.call(currentDevice(), function);
}

void Machine::synchronizeDevice(int device) {
  for (const auto& [handle, stream] : streams) {
    if (stream.device == device) synchronizeQueue(*this, stream.queue);
  }
}

void Machine::synchronizeStream(StreamHandle stream) {
  awaitUnstalled(*this, findStream(stream).device);
  synchronizeQueue(*this, useStream(stream).queue);
}

int serve(std::string_view function, CallKind kind, const std::function<Status(Machine&)>& body) {
  const std::scoped_lock lock(process().mutex);
  Machine& machine = *process().machine;
  ++machine.counters.calls;
  Status status = injectedStatus(machine, function);
  const bool alwaysWorks = kind == CallKind::Cleanup || kind == CallKind::Context;
  if (alwaysWorks || (status == kSuccess && machine.stickyStatus == kSuccess)) {
    try {
      require(kind == CallKind::Start || process().isInitialized, "cuInit has not succeeded",
              kNotInitialized);
      if (const Status result = body(machine); result != kSuccess) status = result;
      if (function == "cuInit" && status == kSuccess) process().isInitialized = true;
    } catch (const Failure& failure) {
      noteFailure(machine, function, failure);
      status = failure.status();
    } catch (const std::bad_alloc&) {
      status = kOutOfMemory;
    }
  }
  return machine.stickyStatus != kSuccess && kind != CallKind::Context ? machine.stickyStatus : status;
}

void require(bool condition, const char* problem, Status status) {
  if (!condition) throw Failure(status, "{}", problem);
}

extern "C" void kiln_standin_reset() {
  const std::scoped_lock lock(process().mutex);
  process().machine = std::make_unique<Machine>();
  currentContext = {};
}

extern "C" kiln_standin_config kiln_standin_get_config() {
  const std::scoped_lock lock(process().mutex);
  return process().machine->config;
}

extern "C" void kiln_standin_configure(const kiln_standin_config* config) {
  const std::scoped_lock lock(process().mutex);
  applyConfig(*process().machine, *config);
  process().configured.notify_all();
}

extern "C" kiln_standin_counters kiln_standin_get_counters() {
  const std::scoped_lock lock(process().mutex);
  return process().machine->counters;
}

extern "C" const char* kiln_standin_last_fault() {
  const std::scoped_lock lock(process().mutex);
  return process().machine->lastFault.c_str();
}

}  // namespace kiln::standin
