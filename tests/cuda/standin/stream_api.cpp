#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/machine.h"

// There is no default stream, so work that names none is refused.

namespace kiln::standin {

int cuStreamCreate(StreamHandle* stream, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(stream && (flags & ~kStreamNonBlocking) == 0,
            "unknown flags, or the pointer for the result is null");
    *stream = machine.streams.add({machine.currentDevice(), machine.timeline.openQueue()});
    ++machine.counters.streams;
    return kSuccess;
  });
}

int cuStreamDestroy_v2(StreamHandle stream) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeStream(stream);
    machine.timeline.closeQueue(machine.streams.get(stream).queue);
    machine.streams.remove(stream);
    --machine.counters.streams;
    return kSuccess;
  });
}

int cuStreamSynchronize(StreamHandle stream) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeStream(stream);
    ++machine.counters.synchronizations;
    machine.log.wait(machine.streams.get(stream).device);
    return kSuccess;
  });
}

int cuStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(flags == 0, "the flags must be 0");
    const size_t queue = machine.streams.get(stream).queue;
    const Clock& clock = machine.events.get(event).clock;
    if (!machine.config.drop_waits) machine.timeline.wait(queue, clock);
    return kSuccess;
  });
}

int cuEventCreate(EventHandle* event, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(event && (flags & ~(kEventBlockingSync | kEventDisableTiming)) == 0,
            "unknown flags, or the pointer for the result is null");
    *event = machine.events.add({machine.currentDevice()});
    ++machine.counters.events;
    return kSuccess;
  });
}

int cuEventRecord(EventHandle event, StreamHandle handle) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    const Stream& stream = machine.streams.get(handle);
    machine.events.getOn(stream.device, event).clock = machine.timeline.record(stream.queue);
    return kSuccess;
  });
}

int cuEventDestroy_v2(EventHandle event) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.events.get(event);
    machine.events.remove(event);
    --machine.counters.events;
    return kSuccess;
  });
}

}  // namespace kiln::standin
