#pragma once

#include <map>
#include <set>
#include <thread>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/log.h"
#include "tests/cuda/standin/ptx/module.h"
#include "tests/cuda/standin/ptx/races.h"
#include "tests/cuda/standin/standin.h"
#include "tests/cuda/standin/timeline.h"

namespace kiln::standin {

/// A device's primary context.
struct Context {
  int64_t retains = 0;
  std::set<int> peers;
};

struct LoadedModule {
  int device;
  std::unique_ptr<Module> code;
};

struct Function {
  int device;
  ModuleHandle module;
  const Kernel* kernel;
};

struct Stream {
  int device;
  size_t queue;
  bool isBlocking = false;  ///< It waits for the legacy stream, which waits for it.
  StreamHandle alias = {};  ///< The constant that names it, if it is a default stream.
  std::thread::id thread;   ///< Whose per-thread stream it is.
};

struct Event {
  int device;
  Clock clock;
};

struct Blas {
  int device;
  StreamHandle stream = {};
  bool roundsToTf32 = false;
};

struct Solver {
  int device;
  StreamHandle stream = {};
};

struct FftPlan {
  int device;
  bool allocates = true;
  int type = 0;  ///< Until it is made.
  int64_t n = 0;
  int64_t lines = 0;
  int64_t workBytes = 0;
  Address workArea = 0;
  StreamHandle stream = {};
};

uintptr_t newHandle();

/// The live objects of one kind.
template <class Handle, class Object>
class Table {
 public:
  explicit Table(const char* kind) : kind_(kind) {}

  Handle add(Object object) { return objects_.emplace(Handle{newHandle()}, std::move(object)).first->first; }
  void remove(Handle handle) { objects_.erase(handle); }

  template <class Predicate>
  void removeIf(const Predicate& predicate) {
    std::erase_if(objects_, [&](const auto& entry) { return predicate(entry.second); });
  }

  Object& get(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      throw Failure(kInvalidHandle, "the {} is {}", kind_,
                    handle == Handle{} ? "null" : "destroyed, or was never made");
    }
    return found->second;
  }

  Object& getOn(int device, Handle handle) {
    Object& object = get(handle);
    if (object.device != device) {
      throw Failure(kInvalidHandle, "the {} belongs to device {}, not to device {}", kind_, object.device,
                    device);
    }
    return object;
  }

  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  const char* kind_;
  std::map<Handle, Object> objects_;
};

/// All that the driver knows.
struct Machine {
  Machine();

  kiln_standin_config config = {};
  kiln_standin_counters counters = {};
  std::string failingFunction;
  std::string logPath;
  Log log;
  int64_t countedCalls = 0;
  Status stickyStatus = kSuccess;
  std::string lastFault;

  Memory memory;
  Timeline timeline{memory};
  RaceCheck races;
  std::map<int, Context> contexts;
  std::set<Address> allocations;  ///< Those that the caller made.
  std::map<Address, std::shared_ptr<std::vector<std::byte>>> pinned;
  Table<ModuleHandle, LoadedModule> modules{"module"};
  Table<FunctionHandle, Function> functions{"function"};
  Table<StreamHandle, Stream> streams{"stream"};
  Table<EventHandle, Event> events{"event"};
  Table<BlasHandle, Blas> blasHandles{"cuBLAS handle"};
  Table<SolverHandle, Solver> solverHandles{"cuSOLVER handle"};
  std::map<int, FftPlan> fftPlans;
  int fftPlansMade = 0;

  /// Each of these throws a Failure unless there is such a device, and its context is alive.
  int checkDevice(int device) const;
  int deviceOf(ContextHandle context);
  int currentDevice();

  /// Takes the names of the default streams too.
  const Stream& findStream(StreamHandle handle);
  /// The same for a stream that is about to get an operation, which follows those of the streams that it
  /// implicitly waits for.
  const Stream& useStream(StreamHandle handle);

  /// The stream must be the current device's. A Failure in the work is a fault of that device.
  void enqueue(StreamHandle stream, std::string what, std::function<void()> work,
               std::vector<Range> copied = {});
  /// The same for the work of one of NVIDIA's libraries, which is logged under the function's name.
  void enqueueCall(StreamHandle stream, std::string_view function, std::function<void()> work);
  void synchronizeStream(StreamHandle stream);
  void synchronizeDevice(int device);
};

extern thread_local ContextHandle currentContext;
inline ContextHandle contextOf(int device) { return ContextHandle{static_cast<uintptr_t>(device) + 1}; }

enum class CallKind {
  Start,     ///< It comes before cuInit, or is it.
  Ordinary,  ///< If it is to fail, it does nothing.
  Cleanup,   ///< It does its work even if it is to fail, so that its caller is not to blame for a leak.
  Context,   ///< The same, and a device's fault does not affect it.
};

/// Runs the body of one of NVIDIA's functions, alone, and returns its status.
int serve(std::string_view function, CallKind kind, const std::function<Status(Machine&)>& body);

/// Throws a Failure if it is false.
void require(bool condition, const char* problem, Status status = kInvalidValue);

template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, "the pointer for the result is null");
  return *pointer;
}

}  // namespace kiln::standin
