#pragma once

#include "codegen_templates/library/size_program.h"

namespace kn {

/// Is written as "1536 bytes (1.5 KiB)".
struct Bytes {
  i64 count;
};

namespace {

/// Writes into a fixed buffer, and drops what does not fit.
class Text {
 public:
  template <i64 kSize>
  explicit Text(char (&buffer)[kSize]) : next_(buffer), last_(buffer + kSize - 1) {
    *last_ = *next_ = '\0';
  }

  /// Adds to what the buffer holds.
  template <i64 kSize>
  static Text atEndOf(char (&buffer)[kSize]) {
    return {buffer + __builtin_strlen(buffer), buffer + kSize - 1};
  }

  Text& operator<<(char character) {
    if (next_ != last_) *next_++ = character;
    *next_ = '\0';
    return *this;
  }

  [[gnu::noinline]] Text& operator<<(const char* text) {
    while (*text != '\0') *this << *text++;
    return *this;
  }

  [[gnu::noinline]] Text& operator<<(i64 number) {
    if (number < 0) *this << '-';
    const u64 magnitude = number < 0 ? 0 - static_cast<u64>(number) : number;
    u64 place = 1;
    while (magnitude / place >= 10) place *= 10;
    for (; place > 0; place /= 10) *this << static_cast<char>('0' + magnitude / place % 10);
    return *this;
  }

  [[gnu::noinline]] Text& operator<<(Bytes bytes) {
    if (bytes.count == kTooLarge) return *this << "more than 2^63 bytes";
    *this << bytes.count << " bytes";
    if (bytes.count < 1024) return *this;
    const char* prefix = "KMGTPE";
    i64 smallerUnits = bytes.count;
    for (; smallerUnits >= 1024 * 1024; smallerUnits /= 1024) ++prefix;
    const i64 tenths = (smallerUnits * 10 + 512) / 1024;
    return *this << " (" << tenths / 10 << '.' << tenths % 10 << ' ' << *prefix << "iB)";
  }

 private:
  Text(char* next, char* last) : next_(next), last_(last) {}

  char* next_;
  char* last_;
};

}  // namespace
}  // namespace kn
