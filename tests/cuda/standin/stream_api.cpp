#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/machine.h"

namespace kiln::standin {

int cuStreamCreate(StreamHandle* stream, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(stream && (flags & ~kStreamNonBlocking) == 0,
            "unknown flags, or the pointer for the result is null");
    *stream = machine.streams.add(
        {machine.currentDevice(), machine.timeline.openQueue(), flags != kStreamNonBlocking});
    ++machine.counters.streams;
    return kSuccess;
  });
}

int cuStreamDestroy_v2(StreamHandle stream) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    const size_t queue = machine.streams.get(stream).queue;
    machine.synchronizeStream(stream);
    machine.timeline.closeQueue(queue);
    machine.streams.remove(stream);
    --machine.counters.streams;
    return kSuccess;
  });
}

int cuStreamSynchronize(StreamHandle stream) {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeStream(stream);
    ++machine.counters.synchronizations;
    machine.log.wait(machine.findStream(stream).device);
    return kSuccess;
  });
}

int cuCtxSynchronize() {
  return serve(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeDevice(machine.currentDevice());
    ++machine.counters.synchronizations;
    machine.log.wait(machine.currentDevice());
    return kSuccess;
  });
}

int cuStreamGetCtx(StreamHandle stream, ContextHandle* context) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    output(context) = contextOf(machine.findStream(stream).device);
    return kSuccess;
  });
}

int cuStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags) {
  return serve(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(flags == 0, "the flags must be 0");
    const size_t queue = machine.useStream(stream).queue;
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
    const Stream& stream = machine.useStream(handle);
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
