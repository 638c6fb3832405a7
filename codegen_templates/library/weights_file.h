#pragma once

#include "codegen_templates/library/file_pages.h"
#include "codegen_templates/library/validation.h"

// Finding, checking and mapping a library's weights, if they are external.

namespace kn {
namespace {

/// The one mapping that a library's instances use, with their count. Both lie in one atomic word, since a
/// lock might be held at a `fork`.
class SharedMapping {
 public:
  /// Takes over a new mapping, and gives the one to use.
  const u8* join(void* mapping, i64 bytes) {
    const u64 fresh = reinterpret_cast<u64>(mapping) << kShift;
    const u64 before = update([&](u64 word) { return (word != 0 ? word : fresh) + 1; });
    if (before == 0) return static_cast<const u8*>(mapping);
    libc::unmap(mapping, bytes);
    return addressIn(before);
  }

  void leave(i64 bytes) {
    const u64 before = update([](u64 word) { return (word & kCount) > 1 ? word - 1 : 0; });
    if ((before & kCount) == 1) libc::unmap(addressIn(before), bytes);
  }

 private:
  // A page's address has 12 zeros at either end.
  static constexpr u32 kShift = 12;
  static constexpr u64 kCount = (u64{1} << 2 * kShift) - 1;

  static u8* addressIn(u64 word) {
    return reinterpret_cast<u8*>((word & ~kCount) >> kShift);  // NOLINT(performance-no-int-to-ptr)
  }

  /// Returns the word as it was.
  template <class Change>
  u64 update(const Change& change) {
    u64 word = __atomic_load_n(&word_, __ATOMIC_RELAXED);
    while (
        !__atomic_compare_exchange_n(&word_, &word, change(word), true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
    return word;
  }

  u64 word_ = 0;
};

}  // namespace

static SharedMapping sharedWeights;

/// Beside the file that holds the library's code: its own, or the program's if it was linked statically.
static inline bool findWeightsFile(const kiln_descriptor& descriptor, Path& path) {
  if (!findMappedFile(descriptor.weights_file, path)) return false;
  __builtin_strrchr(path, '/')[1] = '\0';
  Text::atEndOf(path) << descriptor.weights_file;
  return true;
}

static inline bool holdsText(int file, i64 offset, const char* text) {
  char found[128];
  const i64 length = static_cast<i64>(__builtin_strlen(text));
  return libc::seekInFile(file, offset, libc::kFromStart) == offset &&
         libc::readFile(file, found, length) == length && __builtin_memcmp(found, text, length) == 0;
}

/// If it is not the file that was built with the library, finishes a message about it.
static inline bool checkWeightsFile(int file, const ModelDetails& details, Text& text) {
  const i64 bytes = libc::seekInFile(file, 0, libc::kFromEnd);
  const i64 digestStart = details.weightBytes - static_cast<i64>(__builtin_strlen(details.weightsDigest));
  if (!holdsText(file, 0, kWeightsSignature)) {
    text << "this is not a file that `kiln build --external-weights` wrote";
  } else if (bytes != details.weightBytes) {
    text << "it has " << bytes << " bytes, not " << details.weightBytes << ", so it is "
         << (bytes < details.weightBytes ? "cut short" : "damaged") << " or from another build";
  } else if (!holdsText(file, digestStart, details.weightsDigest)) {
    text << "it is from another build, or damaged; a library and its weights must be replaced together";
  } else {
    return true;
  }
  return false;
}

/// Each instance checks the file, even if another has mapped it. `path` may be null.
static inline kiln_status mapWeights(const kiln_descriptor& descriptor, const char* path, Weights& weights,
                                     Message& message) {
  constexpr const char* kAdvice = "; keep that file beside the library, or give its path as `weights_file`";
  const ModelDetails& details = detailsOf(descriptor);
  Text text(message);
  text << "cannot load the weights of `" << descriptor.name << "` from ";
  Path beside;
  if (path == nullptr && !findWeightsFile(descriptor, beside)) {
    text << descriptor.weights_file << ": without /proc, its path must be given as `weights_file`";
    return KILN_INVALID_ARGUMENT;
  }
  if (path == nullptr) path = beside;
  text << path << ": ";
  // Opening a pipe would wait for its writer.
  const int file = libc::openFile(path, libc::kReadOnlyCloseOnExec | libc::kNonBlocking);
  if (file < 0) {
    text << libc::describeError(*libc::errorNumber()) << kAdvice;
    return KILN_INVALID_ARGUMENT;
  }
  kiln_status status = KILN_INVALID_ARGUMENT;
  if (checkWeightsFile(file, details, text)) {
    void* mapping = libc::mapFile(nullptr, details.weightBytes, libc::kReadable, libc::kMapPrivate, file, 0);
    if (reinterpret_cast<i64>(mapping) != -1) {
      weights = {sharedWeights.join(mapping, details.weightBytes), true};
      status = KILN_OK;
    } else {
      if (*libc::errorNumber() == libc::kOutOfMemory) status = KILN_OUT_OF_MEMORY;
      text << "cannot map " << Bytes{details.weightBytes} << ": "
           << libc::describeError(*libc::errorNumber());
    }
  }
  libc::closeFile(file);
  return status;
}

static inline kiln_status acquireWeights(const kiln_descriptor& descriptor, const char* path,
                                         Weights& weights, Message& message) {
  if (descriptor.weights_file != nullptr) return mapWeights(descriptor, path, weights, message);
  const ModelDetails& details = detailsOf(descriptor);
  Path file;
  weights = {details.weights, details.weightBytes >= kHugePageBytes && findMappedFile(details.weights, file)};
  if (path == nullptr) return KILN_OK;
  Text(message) << '`' << descriptor.name
                << "` takes no `weights_file`, since it was built without `--external-weights`";
  return KILN_INVALID_ARGUMENT;
}

static inline void releaseWeights(const kiln_descriptor& descriptor, Weights& weights) {
  if (weights.data != nullptr && descriptor.weights_file != nullptr)
    sharedWeights.leave(detailsOf(descriptor).weightBytes);
  weights = {};
}

}  // namespace kn
