#pragma once

#include "codegen_templates/library/call.h"
#include "codegen_templates/library/size_program.h"

// The private half of a descriptor. The shell is the same for every model, and these tables tell it all that
// differs. The compiler builds them in memory, for reports, and prints them into each library.

namespace kn {

constexpr Slot kNoSlot = -1;

struct BufferDetails {
  const char* source;
  const char* name;
  kiln_dtype dtype;
  i32 rank;
  Slot shape[KILN_MAX_RANK];
  Slot bytes;  ///< Of all its copies.
  Slot offset;
  i32 arena;
  i32 device;
  i32 born;  ///< The first and last moments at which it is in use.
  i32 dies;
};

/// A copy of an argument on a GPU.
struct Upload {
  i32 argument;
  i32 device;
};

/// A loop that a derivative runs back through.
struct TapeDetails {
  const char* source;
  Slot steps;
  Slot stepBytes;
  Slot snapshotBytes;
  Slot segment;  ///< A symbol, as is `snapshots`; kNoSlot if the loop stores nothing.
  Slot snapshots;
  i64 pinnedSegment;  ///< Or 0, as is `pinnedSnapshots`.
  i64 pinnedSnapshots;
  Slot firstReaders;  ///< The runs of reverse loops that start from the forward run's snapshots,
  Slot laterReaders;  ///< and of those that find them used up.
};

/// Work of one source line that is done again.
struct RecomputationDetails {
  const char* source;
  Slot bytes;
  Slot work;
};

struct WorkDetails {
  Slot flops;
  Slot bytes;
};

/// One of a failure's values stands between each two pieces. Those not needed are null.
struct FailureDetails {
  const char* pieces[kFailureValues + 1];
};

/// The entry's `slot_count` slots need only the dims. They hold the sizes of arguments and results.
struct EntryDetails {
  EntryFunction run;
  Slot symbolCount;
  Slot planSlotCount;  ///< The slots that a call needs.
  Slot workSlotCount;  ///< The slots of the whole program. The last are computed only for statistics.
  Slot workers;
  Slot quota;
  Slot replays;
  Slot lean;            ///< kNoSlot if the code has no lean variant.
  Slot unbounded;       ///< It holds kUnboundedSteps.
  Slot callWork;        ///< Without any recomputation. It and theirs are among the slots for statistics.
  Slot workspaceBytes;  ///< Of all devices together.
  i32 deviceCount;      ///< 1 on a CPU. The first arenas are the devices' workspaces.
  i32 arenaCount;
  i32 failureCount;
  i32 uploadCount;
  i32 stretchCount;
  i32 recomputationCount;
  const SizeStep* program;
  const Slot* argumentBytes;
  const Slot* resultBytes;
  const Slot* arenaBytes;
  const BufferDetails* buffers;
  const TapeDetails* tapes;
  const RecomputationDetails* recomputations;
  const FailureDetails* failures;
  const WorkDetails* work;  ///< One for each kernel.
  const Upload* uploads;
  const i32* resultDevices;  ///< Null on a CPU.
  i32 mailboxCount;
  u32 threadedDevices;  ///< A bit for each device that may have a thread of its own.
};

enum class Fill : i32 { Repeat, Normal, Uniform, Seed };

struct InitialValue {
  Fill fill;
  bool isShared;     ///< The pattern is the whole tensor, and instances on a CPU read it in place.
  i64 patternStart;  ///< For Repeat: in the model's weights.
  i64 patternBytes;
  f64 offset;  ///< For Normal and Uniform.
  f64 scale;
};

/// What a file of external weights starts with.
inline constexpr char kWeightsSignature[] = "Kiln weights\n";

struct ModelDetails {
  i32 cpuLevel;
  i32 gpuCount;  ///< The devices that need a GPU: 0 in a CPU build, and otherwise at least 1.
  i64 stateBytes;
  const InitialValue* initialValues;  ///< One for each state tensor.
  const u8* weights;                  ///< Null if they are external.
  i64 weightBytes;
  const char* weightsDigest;  ///< What a file of external weights ends in.
  bool flushesSubnormals;
};

KN_INLINE const EntryDetails& detailsOf(const kiln_entry& entry) {
  return *static_cast<const EntryDetails*>(entry.details);
}

KN_INLINE const ModelDetails& detailsOf(const kiln_descriptor& descriptor) {
  return *static_cast<const ModelDetails*>(descriptor.details);
}

/// Which of the model's memories holds a param or a state.
KN_INLINE int deviceOf(const kiln_descriptor& descriptor, const kiln_state& state) {
  int device = static_cast<int>(maximum(detailsOf(descriptor).gpuCount - 1, 0));
  while (device > 0 && __builtin_strcmp(descriptor.devices[device], state.device) != 0) --device;
  return device;
}

KN_INLINE const char* deviceName(const kiln_descriptor& descriptor, int device) {
  const bool isDeclared = detailsOf(descriptor).gpuCount > 0 && descriptor.device_count > 0;
  return isDeclared ? descriptor.devices[device] : descriptor.target;
}

/// The shell's side of a descriptor.
KN_SHARED extern const kiln_functions kShell;

/// The first of the descriptors that this CPU can run, or else the last.
KN_SHARED const kiln_descriptor* chooseDescriptor(const kiln_descriptor* const* descriptors, int count);

/// As the shell's `call`, `call_on_device` and `workspace_size`, for those who hold a model but not its
/// descriptor.
KN_SHARED kiln_status callByNumber(kiln_model* model, int entry, const i64* dims,
                                   const void* const* arguments, void* const* results);
KN_SHARED kiln_status callByNumber(kiln_model* model, int entry, const i64* dims,
                                   const void* const* arguments, void* const* results, void* stream);
KN_SHARED kiln_status workspaceSizeByName(kiln_model* model, const char* entry, const i64* dims, i64* bytes);

}  // namespace kn
