#include "runtime/files/npz.h"

#include <zip.h>

#include <array>

#include "runtime/error.h"
#include "runtime/files/npy.h"
#include "runtime/files/torch_checkpoint.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

using ZipHandle = std::unique_ptr<zip_t, decltype(&zip_discard)>;

bool addMember(zip_t* zip, const NamedTensor& member, std::string& header) {
  const std::span<std::byte> data = member.tensor.bytes();
  const std::array<zip_buffer_fragment_t, 2> parts = {
      {{reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
       {reinterpret_cast<zip_uint8_t*>(data.data()), data.size()}}};
  zip_source_t* source = zip_source_buffer_fragment(zip, parts.data(), parts.size(), 0);
  const std::string name = member.name + std::string(kMemberSuffix);
  const zip_int64_t index = zip_file_add(zip, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) zip_source_free(source);
  constexpr time_t kFixedDate = 946728000;  // So that equal results make equal files.
  return index >= 0 && zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_mtime(zip, index, kFixedDate, 0) == 0;
}

}  // namespace

Archive openNpz(const SharedBytes& bytes) {
  const ZipMembers members = openZip(bytes);
  if (isTorchZip(members)) return openTorchZip(bytes->name(), members);
  Archive archive{.name = bytes->name()};
  for (const auto& member : members) {
    std::string key = member.first;
    if (key.ends_with(kMemberSuffix)) key.resize(key.size() - kMemberSuffix.size());
    archive.members[key] = [open = member.second, name = memberName(archive.name, key)] {
      return openNpy(open(name));
    };
  }
  return archive;
}

void writeNpz(AtomicFile& file, std::span<const NamedTensor> tensors) {
  if (tensors.empty()) {  // libzip deletes an archive that has no members.
    file.write("PK\5\6" + std::string(18, '\0'));
    return;
  }
  std::vector<std::string> headers(tensors.size());  // libzip reads them only when it closes the archive.
  ZipHandle zip(zip_open(file.draftPath().c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!zip) throw cannotWrite(file.path());
  const auto failure = [&] { return badInput(file.path(), "cannot write: {}", zip_strerror(zip.get())); };
  for (size_t i = 0; i < tensors.size(); ++i) {
    headers[i] = npyHeader(tensors[i].tensor);
    if (!addMember(zip.get(), tensors[i], headers[i])) throw failure();
  }
  if (zip_close(zip.get()) != 0) throw failure();
  std::ignore = zip.release();  // Closing freed it.
}

}  // namespace kiln::runtime
