#pragma once

#include "codegen_templates/library/instance.h"

// How a host reads and writes params and state.

namespace kn {

/// The number of the named tensor, or -1 after leaving a message.
static inline int findState(kiln_model* model, const char* name) {
  if (model == nullptr) return -1;
  for (int i = 0; name != nullptr && i < model->descriptor->state_count; ++i) {
    if (__builtin_strcmp(model->descriptor->states[i].name, name) == 0) return i;
  }
  Text(model->message) << "the model has no param or state `" << (name != nullptr ? name : "") << '`';
  return -1;
}

static inline int findWholeState(kiln_model* model, const char* name, const void* data, size_t bytes) {
  const int index = findState(model, name);
  if (index < 0) return -1;
  const i64 wanted = model->descriptor->states[index].bytes;
  const i64 given = data != nullptr ? static_cast<i64>(bytes) : 0;
  if (given == wanted) return index;
  Text(model->message) << '`' << name << "` has " << wanted << " bytes, not " << given;
  return -1;
}

static inline int findStatePart(kiln_model* model, const char* name, size_t offset, const void* data,
                                size_t bytes) {
  const int index = findState(model, name);
  if (index < 0) return -1;
  const size_t whole = model->descriptor->states[index].bytes;
  if (data == nullptr && bytes > 0) {
    Text(model->message) << "the data for `" << name << "` is null";
  } else if (offset > whole || bytes > whole - offset) {
    Text(model->message) << '`' << name << "` has " << static_cast<i64>(whole) << " bytes, so no "
                         << static_cast<i64>(bytes) << " from byte " << static_cast<i64>(offset);
  } else {
    return index;
  }
  return -1;
}

template <class Model>
static inline kiln_status readStatePart(kiln_model* model, const char* name, size_t offset, void* data,
                                        size_t bytes) {
  const int index = findStatePart(model, name, offset, data, bytes);
  if (index < 0) return KILN_INVALID_ARGUMENT;
  return bytes > 0 ? static_cast<Model*>(model)->readState(index, offset, static_cast<u8*>(data), bytes)
                   : KILN_OK;
}

template <class Model>
static inline kiln_status writeStatePart(kiln_model* model, const char* name, size_t offset, const void* data,
                                         size_t bytes) {
  const int index = findStatePart(model, name, offset, data, bytes);
  if (index < 0) return KILN_INVALID_ARGUMENT;
  return static_cast<Model*>(model)->writeState(index, offset, data, bytes);
}

template <class Model>
static inline kiln_status readState(kiln_model* model, const char* name, void* data, size_t bytes) {
  if (findWholeState(model, name, data, bytes) < 0) return KILN_INVALID_ARGUMENT;
  return data != nullptr ? readStatePart<Model>(model, name, 0, data, bytes) : KILN_OK;
}

template <class Model>
static inline kiln_status writeState(kiln_model* model, const char* name, const void* data, size_t bytes) {
  if (findWholeState(model, name, data, bytes) < 0) return KILN_INVALID_ARGUMENT;
  return data != nullptr ? writeStatePart<Model>(model, name, 0, data, bytes) : KILN_OK;
}

}  // namespace kn
