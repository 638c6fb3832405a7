#include "runtime/files/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <cstdio>

#include "runtime/error.h"

namespace kiln::runtime {
namespace {

using MemberHandle = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

/// An open zip archive, which libzip reads through a ByteSource.
class ZipReader {
 public:
  explicit ZipReader(SharedBytes bytes) : bytes_(std::move(bytes)) {
    zip_error_init(&error_);
    zip_source_t* source = zip_source_function_create(serve, this, &error_);
    if (source) zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error_));
    if (zip_) return;
    zip_source_free(source);
    const std::string reason = zip_error_strerror(&error_);
    zip_error_fini(&error_);
    throw badInput(bytes_->name(), "cut short, damaged or not a .npz file or a PyTorch checkpoint ({})",
                   reason);
  }
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;

  zip_t* zip() const { return zip_.get(); }

 private:
  static zip_int64_t serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& reader = *static_cast<ZipReader*>(self);
    try {
      return reader.obey(command, data, length);
    } catch (const std::exception&) {  // It must not unwind through C.
      zip_error_set(&reader.error_, ZIP_ER_READ, 0);
      return -1;
    }
  }

  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN: position_ = 0; return 0;
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, length);
      case ZIP_SOURCE_READ: {
        const uint64_t count = std::min<uint64_t>(length, bytes_->size() - position_);
        bytes_->read(position_, {static_cast<std::byte*>(data), count});
        position_ += count;
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(position_, bytes_->size(), data, length, &error_);
        if (to < 0) return -1;
        position_ = to;
        return 0;
      }
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->size = bytes_->size();
        status->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      default: return 0;
    }
  }

  SharedBytes bytes_;
  uint64_t position_ = 0;
  zip_error_t error_{};
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
};

MemberHandle openMember(zip_t* zip, zip_uint64_t index, std::string_view name) {
  MemberHandle member(zip_fopen_index(zip, index, 0), zip_fclose);
  if (!member) throw badInput(name, "cannot be read ({})", zip_strerror(zip));
  return member;
}

/// libzip compares the checksum when a read reaches the member's end.
size_t readSome(zip_file_t* member, std::span<std::byte> out, std::string_view name) {
  const zip_int64_t count = zip_fread(member, out.data(), out.size());
  if (count < 0) throw badInput(name, "damaged ({})", zip_file_strerror(member));
  return count;
}

/// A member that is not compressed, read where it lies.
class PlainMember final : public ByteSource {
 public:
  PlainMember(std::string name, uint64_t size, std::shared_ptr<ZipReader> reader, MemberHandle member)
      : ByteSource(std::move(name), size), reader_(std::move(reader)), member_(std::move(member)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    if (zip_fseek(member_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0 ||
        readSome(member_.get(), out, name()) != out.size()) {
      throw badInput(name(), "cannot be read ({})", zip_file_strerror(member_.get()));
    }
  }

 private:
  std::shared_ptr<ZipReader> reader_;
  MemberHandle member_;
};

/// Either way the member is read through once, so its size is a fact and its checksum has been verified.
SharedBytes verifiedMember(const std::shared_ptr<ZipReader>& reader, zip_uint64_t index,
                           const std::string& name) {
  const MemberHandle member = openMember(reader->zip(), index, name);
  const auto produce = [&](std::span<std::byte> out) { return readSome(member.get(), out, name); };
  zip_stat_t status{};
  if (zip_stat_index(reader->zip(), index, 0, &status) != 0 || status.comp_method != ZIP_CM_STORE) {
    return spoolStream(name, produce);
  }
  uint64_t size = 0;
  std::vector<std::byte> buffer(std::min<uint64_t>(kChunkBytes - 1, status.size) + 1);
  while (const size_t count = produce(buffer)) size += count;
  return std::make_shared<PlainMember>(name, size, reader, openMember(reader->zip(), index, name));
}

}  // namespace

ZipMembers openZip(const SharedBytes& bytes) {
  const auto reader = std::make_shared<ZipReader>(bytes);
  ZipMembers members;
  for (zip_int64_t index = 0; index < zip_get_num_entries(reader->zip(), 0); ++index) {
    const char* path = zip_get_name(reader->zip(), index, 0);
    if (!path) throw badInput(bytes->name(), "damaged ({})", zip_strerror(reader->zip()));
    members[path] = [reader, index](const std::string& name) { return verifiedMember(reader, index, name); };
  }
  return members;
}

}  // namespace kiln::runtime
