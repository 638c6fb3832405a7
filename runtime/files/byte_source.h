#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/files/descriptor.h"

namespace kiln::runtime {

/// How much is moved at a time where data is streamed.
inline constexpr size_t kChunkBytes = size_t{1} << 18;

/// Bytes that can be read in any order, by one thread at a time.
class ByteSource {
 public:
  ByteSource(std::string name, uint64_t size) : name_(std::move(name)), size_(size) {}
  virtual ~ByteSource() = default;

  /// What messages call it.
  const std::string& name() const { return name_; }
  uint64_t size() const { return size_; }

  /// Throws unless the source holds this whole range. Every size that a file claims passes through here.
  void require(uint64_t offset, uint64_t count, std::string_view what) const;

  /// Fills `out` from a range that the source holds.
  virtual void read(uint64_t offset, std::span<std::byte> out) const = 0;
  /// A private mapping of a range, or null where the source cannot give one.
  virtual std::shared_ptr<std::byte> map(uint64_t /*offset*/, uint64_t /*count*/) const { return nullptr; }

  /// Up to `count` bytes: fewer if the source ends first.
  std::string peek(uint64_t offset, uint64_t count) const;
  std::string readText(uint64_t offset, uint64_t count, std::string_view what) const;
  uint64_t readLittleEndian(uint64_t offset, size_t count, std::string_view what) const;

 private:
  std::string name_;
  uint64_t size_;
};

using SharedBytes = std::shared_ptr<const ByteSource>;

bool isFolder(const std::string& path);

/// Opens a file or drains a pipe.
SharedBytes openBytes(const std::string& path);

/// Turns a stream into a ByteSource: in memory while it is small, and then in a nameless temporary file.
class Spool {
 public:
  explicit Spool(std::string name) : name_(std::move(name)) {}

  void append(std::span<const std::byte> bytes);
  SharedBytes finish() &&;

 private:
  void spill();

  std::string name_;
  uint64_t size_ = 0;
  std::vector<std::byte> pending_;
  Descriptor file_;
};

/// Spools what `produce` puts into the buffer that it is given, until it returns a count of 0.
SharedBytes spoolStream(std::string name, const std::function<size_t(std::span<std::byte>)>& produce);

}  // namespace kiln::runtime
