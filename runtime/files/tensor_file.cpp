#include "runtime/files/tensor_file.h"

#include <unistd.h>

#include "runtime/error.h"
#include "runtime/files/csv_records.h"
#include "runtime/files/csv_writer.h"
#include "runtime/files/gzip.h"
#include "runtime/files/idx.h"
#include "runtime/files/npy.h"
#include "runtime/files/npz.h"
#include "runtime/files/safetensors.h"
#include "runtime/files/torch_checkpoint.h"
#include "runtime/host_array.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

enum class Format { Npy, Npz, Safetensors, LegacyTorch, Idx, Csv, Tsv };

constexpr std::pair<std::string_view, Format> kSuffixes[] = {
    {".npy", Format::Npy}, {".npz", Format::Npz},   {".safetensors", Format::Safetensors},
    {".idx", Format::Idx}, {"-ubyte", Format::Idx}, {".csv", Format::Csv},
    {".tsv", Format::Tsv}};

/// What often arrives in place of the data that was meant.
constexpr std::pair<std::string_view, std::string_view> kImpostors[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the data with `git lfs pull`"},
    {"<!doctype html", "a web page; its download probably failed"},
    {"<html", "a web page; its download probably failed"},
    {"kiln weights\n", "a library's external weights, which only that library can read"},
    {"\x89hdf", "an HDF5 file; save its arrays as .npz"},
    {"\xd0\xcf\x11\xe0", "an Office document; export it as CSV"}};

std::optional<Format> formatByName(std::string_view path) {
  const std::string lower = toLower(path);
  for (const auto& [suffix, format] : kSuffixes) {
    if (lower.ends_with(suffix)) return format;
  }
  return std::nullopt;
}

std::optional<Format> formatBySignature(std::string_view start) {
  if (start.starts_with(kNpyMagic)) return Format::Npy;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return Format::Npz;
  if (start.starts_with(kLegacyTorchMagic)) return Format::LegacyTorch;
  if (start.size() > 8 && start[7] == '\0' && start[8] == '{') return Format::Safetensors;
  if (hasIdxSignature(start)) return Format::Idx;
  return std::nullopt;
}

struct OpenFile {
  SharedBytes bytes;
  Format format;

  bool isArchive() const {
    return format == Format::Npz || format == Format::Safetensors || format == Format::LegacyTorch;
  }
  bool isTable() const { return format == Format::Csv || format == Format::Tsv; }
  Archive archive() const {
    if (format == Format::LegacyTorch) return openLegacyTorch(bytes);
    return format == Format::Npz ? openNpz(bytes) : openSafetensors(bytes);
  }
};

/// A signature decides the format. Without one the name does, so that its reader can say what is damaged.
OpenFile openFile(const std::string& path) {
  SharedBytes bytes = openBytes(path);
  if (bytes->peek(0, 3) == "\x1f\x8b\x08") bytes = gunzip(*bytes);
  if (bytes->size() == 0) throw badInput(path, "the file is empty");
  const std::string start = bytes->peek(0, 64);
  for (const auto& [signature, description] : kImpostors) {
    if (toLower(trim(start)).starts_with(signature)) throw badInput(path, "this is {}", description);
  }
  const auto named =
      formatByName(std::string_view(path).substr(0, path.size() - (path.ends_with(".gz") ? 3 : 0)));
  const OpenFile file{bytes, formatBySignature(start).value_or(named.value_or(Format::Csv))};
  if (file.format == Format::Npz && (named == Format::Csv || path.ends_with(".xlsx"))) {
    throw badInput(path, "this is a workbook or a zip archive, not text; export the table as CSV");
  }
  return file;
}

}  // namespace

Location splitLocation(const std::string& location) {
  for (size_t end = location.size(); end != std::string::npos && end > 0;
       end = location.rfind(':', end - 1)) {
    std::string path = location.substr(0, end);
    if (access(path.c_str(), F_OK) == 0) return {path, location.substr(std::min(end + 1, location.size()))};
  }
  return {location, ""};
}

StoredArray openArray(const std::string& location, const ArrayRequest& request, const Warn& warn) {
  const auto [path, selection] = splitLocation(location);
  const OpenFile file = openFile(path);
  if (file.isArchive()) {
    const Archive archive = file.archive();
    if (!selection.empty()) return archive.open(selection);
    return archive.open(archive.members.size() == 1 ? archive.members.begin()->first : request.name);
  }
  if (file.isTable()) {
    TableRequest table{.dtype = request.dtype, .rank = request.rank};
    if (!selection.empty()) table.columns = splitCells(selection, ',');
    return openCsv(file.bytes, table, warn);
  }
  if (!selection.empty())
    throw badInput(path, "it holds one array, so there is no {} to choose", quote(selection));
  return file.format == Format::Npy ? openNpy(file.bytes) : openIdx(file.bytes);
}

Archive openArchive(const std::string& path) {
  const OpenFile file = openFile(path);
  if (!file.isArchive())
    throw badInput(path, "this is not a .npz or safetensors file of named arrays, or a PyTorch checkpoint");
  return file.archive();
}

void checkOutputFormat(const std::string& path, size_t tensorCount) {
  const std::optional<Format> format = formatByName(path);
  if (!format || format == Format::Idx) {
    throw Error(Fault::Usage, "{}: the name must end in .npz, .safetensors, .npy, .csv or .tsv", path);
  }
  if (format == Format::Npy && tensorCount != 1) {
    throw Error(Fault::Usage, "{}: a .npy file holds one array, but there are {}; use .npz", path,
                tensorCount);
  }
}

void writeTensors(AtomicFile& file, std::span<const NamedTensor> tensors) {
  checkOutputFormat(file.path(), tensors.size());
  const Format format = *formatByName(file.path());
  if (format == Format::Npz) {
    std::vector<NamedTensor> arrays;
    for (const auto& [name, tensor] : tensors) arrays.push_back({name, forNumpy(tensor)});
    writeNpz(file, arrays);
  } else if (format == Format::Safetensors) {
    writeSafetensors(file, tensors);
  } else if (format == Format::Npy) {
    const Tensor array = forNumpy(tensors[0].tensor);
    file.write(npyHeader(array));
    file.write(array.bytes());
  } else {
    writeCsv(file, tensors, format == Format::Tsv ? '\t' : ',');
  }
}

}  // namespace kiln::runtime
