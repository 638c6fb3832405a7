#include "runtime/files/byte_source.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr size_t kMostSpooledInMemory = size_t{8} << 20;

class MemoryBytes final : public ByteSource {
 public:
  MemoryBytes(std::string name, std::vector<std::byte> bytes)
      : ByteSource(std::move(name), bytes.size()), bytes_(std::move(bytes)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    std::copy_n(bytes_.data() + offset, out.size(), out.data());
  }

 private:
  std::vector<std::byte> bytes_;
};

class FileBytes final : public ByteSource {
 public:
  FileBytes(std::string name, uint64_t size, Descriptor file)
      : ByteSource(std::move(name), size), file_(std::move(file)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const ssize_t count = pread(file_.number(), out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) throw badInput(name(), "cannot read: {}", systemMessage(errno));
      if (count == 0) throw badInput(name(), "the file became shorter while it was being read");
      offset += count;
      out = out.subspan(count);
    }
  }

  std::shared_ptr<std::byte> map(uint64_t offset, uint64_t count) const override {
    const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
    const size_t length = lead + count;
    void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file_.number(),
                       static_cast<off_t>(offset - lead));
    if (start == MAP_FAILED) return nullptr;
    return {static_cast<std::byte*>(start) + lead, [=](std::byte*) { munmap(start, length); }};
  }

 private:
  Descriptor file_;
};

/// The default is not /tmp, because that is often kept in memory.
std::string temporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen && *chosen) return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

}  // namespace

void ByteSource::require(uint64_t offset, uint64_t count, std::string_view what) const {
  if (offset <= size_ && count <= size_ - offset) return;
  throw badInput(name_, "cut short or damaged: {} needs {} bytes from byte {}, but there are only {} in all",
                 what, count, offset, size_);
}

std::string ByteSource::peek(uint64_t offset, uint64_t count) const {
  if (offset >= size_) return "";
  std::string text(std::min(count, size_ - offset), '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::string ByteSource::readText(uint64_t offset, uint64_t count, std::string_view what) const {
  require(offset, count, what);
  return peek(offset, count);
}

uint64_t ByteSource::readLittleEndian(uint64_t offset, size_t count, std::string_view what) const {
  const std::string bytes = readText(offset, count, what);
  uint64_t value = 0;
  for (size_t i = count; i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

bool isFolder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

SharedBytes openBytes(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0)
    throw badInput(path, "cannot open: {}", systemMessage(errno));
  if (S_ISREG(status.st_mode)) return std::make_shared<FileBytes>(path, status.st_size, std::move(file));
  if (!S_ISFIFO(status.st_mode)) {
    throw badInput(path, "this is a {}, not a file", S_ISDIR(status.st_mode) ? "folder" : "device");
  }
  return spoolStream(path, [&](std::span<std::byte> buffer) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.number(), buffer.data(), buffer.size()));
    if (count < 0) throw badInput(path, "cannot read: {}", systemMessage(errno));
    return count;
  });
}

void Spool::append(std::span<const std::byte> bytes) {
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  size_ += bytes.size();
  if (pending_.size() >= (file_ ? kChunkBytes : kMostSpooledInMemory)) spill();
}

SharedBytes Spool::finish() && {
  if (!file_) return std::make_shared<MemoryBytes>(name_, std::move(pending_));
  spill();
  return std::make_shared<FileBytes>(name_, size_, std::move(file_));
}

void Spool::spill() {
  const std::string folder = temporaryFolder();
  const std::string place =
      fmt::format("{}: writing a temporary file in {} (set TMPDIR to change that)", name_, folder);
  if (!file_) {
    std::string path = folder + "/kiln-XXXXXX";
    file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
    if (!file_) throw cannotWrite(place);
    unlink(path.c_str());
  }
  file_.write(pending_, place);
  pending_.clear();
}

SharedBytes spoolStream(std::string name, const std::function<size_t(std::span<std::byte>)>& produce) {
  Spool spool(std::move(name));
  std::vector<std::byte> buffer(kChunkBytes);
  while (const size_t count = produce(buffer)) spool.append(std::span(buffer).first(count));
  return std::move(spool).finish();
}

}  // namespace kiln::runtime
