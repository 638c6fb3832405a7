#include "runtime/model/library.h"

#include <ar.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <filesystem>

#include "runtime/error.h"
#include "runtime/files/byte_source.h"
#include "runtime/files/descriptor.h"

namespace kiln::runtime {
namespace {

template <class T>
std::vector<T> readTable(const ByteSource& file, uint64_t offset, uint64_t count, std::string_view what) {
  file.require(offset, count * sizeof(T), what);
  std::vector<T> table(count);
  file.read(offset, std::as_writable_bytes(std::span(table)));
  return table;
}

/// Reading the file first also keeps foreign libraries, and cut ones that would crash it, from the loader.
std::string findDescriptorSymbol(const ByteSource& file) {
  if (file.peek(0, SELFMAG) != ELFMAG) throw badInput(file.name(), "this is not a shared library");
  const Elf64_Ehdr header = readTable<Elf64_Ehdr>(file, 0, 1, "the header")[0];
  for (const auto& segment :
       readTable<Elf64_Phdr>(file, header.e_phoff, header.e_phnum, "the segment table")) {
    file.require(segment.p_offset, segment.p_filesz, "a segment");
  }
  const auto sections = readTable<Elf64_Shdr>(file, header.e_shoff, header.e_shnum, "the section table");
  std::string shortest;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[section.sh_link];
    const std::string names = file.readText(strings.sh_offset, strings.sh_size, "the symbols' names");
    const uint64_t count = section.sh_size / sizeof(Elf64_Sym);
    for (const auto& symbol : readTable<Elf64_Sym>(file, section.sh_offset, count, "the symbol table")) {
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size()) continue;
      const std::string_view name = names.c_str() + symbol.st_name;
      if (name.ends_with(KILN_DESCRIPTOR_SUFFIX) && (shortest.empty() || name.size() < shortest.size())) {
        shortest = name;
      }
    }
  }
  if (shortest.empty()) throw badInput(file.name(), "this library was not built by Kiln");
  return shortest;
}

/// Given a name that it has loaded before, the loader returns the old code even if the file has been rebuilt.
/// So each file gets a spelling of its own, whose redundant slashes are the bits of its inode number.
std::string uniqueSpelling(const std::string& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  const size_t nameStart = path.rfind('/') + 1;
  std::string spelling = path.substr(0, nameStart) + "./";
  for (ino_t bits = status.st_ino; bits != 0; bits >>= 1) spelling += bits & 1 ? ".//" : "./";
  return spelling + path.substr(nameStart);
}

bool isMountedNoexec(const std::string& path) {
  struct statvfs mount{};
  return statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

/// The loader cannot map code from a `noexec` mount, as /tmp often is on clusters, but can from memory.
Descriptor copyToMemory(const ByteSource& file) {
  constexpr uint64_t kChunkBytes = uint64_t{1} << 20;
  const std::string name =
      file.name() + ": its folder is mounted `noexec`, so it is loaded from a copy in memory";
  Descriptor copy(memfd_create("kiln-model", MFD_CLOEXEC));
  if (!copy) throw cannotWrite(name);
  for (uint64_t offset = 0; offset < file.size(); offset += kChunkBytes)
    copy.write(asBytes(file.peek(offset, kChunkBytes)), name);
  return copy;
}

/// By the process's number, since a debugger would take `/proc/self` to mean itself.
std::string pathOf(const Descriptor& file) {
  return std::filesystem::canonical("/proc/self/fd") / std::to_string(file.number());
}

}  // namespace

Library::Library(const std::string& path) {
  const SharedBytes file = openBytes(path);
  const std::string symbol = findDescriptorSymbol(*file);
  const Descriptor copy = isMountedNoexec(path) ? copyToMemory(*file) : Descriptor();
  const std::string spelling = uniqueSpelling(copy ? pathOf(copy) : path);
  void* handle = dlopen(spelling.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle) handle_.reset(handle, dlclose);
  void* describe = handle ? dlsym(handle, symbol.c_str()) : nullptr;
  if (!describe) {
    std::string_view reason = dlerror();
    if (reason.starts_with(spelling + ": ")) reason.remove_prefix(spelling.size() + 2);
    throw badInput(
        path, "cannot be loaded on this machine: {}{}", reason,
        copy ? "; its folder is mounted `noexec`, so move it, or set TMPDIR if Kiln chose the folder" : "");
  }
  descriptor_ = reinterpret_cast<const kiln_descriptor* (*)()>(describe)();
  if (descriptor_->abi_version != KILN_ABI_VERSION) {
    throw badInput(path, "it has version {} of Kiln's ABI, and this Kiln has version {}; build it again",
                   descriptor_->abi_version, KILN_ABI_VERSION);
  }
  file_ = std::make_shared<RetainedFile>(path);
  // The library cannot find them itself if it was loaded from a copy.
  if (descriptor_->size > offsetof(kiln_descriptor, weights_file) && descriptor_->weights_file)
    weightsPath_ = std::filesystem::canonical(path).replace_filename(descriptor_->weights_file);
}

bool isLibrary(const std::string& path) {
  if (path.ends_with(".so")) return true;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const std::string start = openBytes(path)->peek(0, SARMAG);
  return start.starts_with(ELFMAG) || start == ARMAG;
}

}  // namespace kiln::runtime
