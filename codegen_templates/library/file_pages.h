#pragma once

#include "codegen_templates/library/libc.h"
#include "codegen_templates/library/text.h"

// Read-only memory that is mapped from a file: a library's own, or that of its weights.

namespace kn {

using Path = char[4096];

/// The most that one fault maps.
constexpr i64 kHugePageBytes = i64{2} << 20;

/// Reads a line of `/proc/self/maps`: "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
static inline bool describesMappingOf(const char* line, const void* address) {
  char* rest = nullptr;
  const i64 start = libc::parseInteger(line, &rest, 16);
  const i64 end = *rest == '-' ? libc::parseInteger(rest + 1, &rest, 16) : 0;
  return start <= reinterpret_cast<i64>(address) && reinterpret_cast<i64>(address) < end;
}

/// Finds the absolute path of the file that is mapped at an address, if there is one. Unlike the loader, the
/// kernel knows it in a static program, and after the folder has been renamed.
static inline bool findMappedFile(const void* address, Path& path) {
  const int maps = libc::openFile("/proc/self/maps", libc::kReadOnlyCloseOnExec);
  if (maps < 0) return false;
  Path line;
  Text text(line);
  char block[1024];
  bool isFound = false;
  for (i64 count = 0; !isFound && (count = libc::readFile(maps, block, sizeof block)) > 0;) {
    for (i64 i = 0; i < count && !isFound; ++i) {
      if (block[i] != '\n') {
        text << block[i];
      } else if (isFound = describesMappingOf(line, address); !isFound) {
        text = Text(line);
      }
    }
  }
  libc::closeFile(maps);
  const char* file = isFound ? __builtin_strchr(line, '/') : nullptr;
  if (file != nullptr) Text(path) << file;
  return file != nullptr;
}

/// The bytes from which an instance's tensors start.
struct Weights {
  const u8* data;
  /// Whether pages may be dropped. A packed program is unpacked into anonymous ones, which would come back as
  /// zeros.
  bool isFromFile;

  /// Takes the pages of a part out of the process, so that it and a copy of it are not both resident. They
  /// come back when next read. Reading the part may have mapped earlier ones too.
  void drop(const u8* part, i64 bytes) const {
    if (!isFromFile) return;
    const u8* first = part - minimum(reinterpret_cast<i64>(part) % kHugePageBytes, part - data);
    first -= reinterpret_cast<i64>(first) % libc::setting(libc::kPageSizeSetting);
    libc::advise(const_cast<u8*>(first), part + bytes - first, libc::kAdviseNotNeeded);
  }

  /// Calls `read(offset, bytes)` for each piece of a part in turn, and then drops it.
  template <class Read>
  void stream(const u8* part, i64 bytes, const Read& read) const {
    for (i64 done = 0; done < bytes;) {
      const i64 count =
          minimum(bytes - done, kHugePageBytes - reinterpret_cast<i64>(part + done) % kHugePageBytes);
      read(done, count);
      drop(part + done, count);
      done += count;
    }
  }

  void copy(u8* to, const u8* part, i64 bytes) const {
    stream(part, bytes, [&](i64 offset, i64 count) { __builtin_memcpy(to + offset, part + offset, count); });
  }
};

}  // namespace kn
