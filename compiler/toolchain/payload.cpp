#include "compiler/toolchain/payload.h"

#include <ar.h>
#include <elf.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "compiler/support/diagnostic.h"

namespace kiln::toolchain {
namespace {

/// An ELF file that starts somewhere in another, and ends where that does.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path)
      : path_(path), file_(path, std::ios::in | std::ios::out | std::ios::binary) {
    check();
  }

  void setStart(int64_t start) { start_ = start; }
  int64_t size() { return file_.seekg(0, std::ios::end).tellg() - start_; }

  template <class T>
  T read(int64_t offset) {
    T value{};
    file_.seekg(start_ + offset).read(reinterpret_cast<char*>(&value), sizeof value);
    check();
    return value;
  }

  template <class T>
  void write(int64_t offset, const T& value) {
    file_.seekp(start_ + offset).write(reinterpret_cast<const char*>(&value), sizeof value).flush();
    check();
  }

  /// Moves the placeholder's section to the end, at a multiple of `alignment`, and fills it.
  Elf64_Shdr append(const Payload& payload, int64_t alignment) {
    const int64_t place = findPlaceholder();
    auto section = read<Elf64_Shdr>(place);
    section.sh_offset = (size() + alignment - 1) / alignment * alignment;
    section.sh_size = 0;
    file_.seekp(start_ + static_cast<int64_t>(section.sh_offset));
    payload.write([&](std::string_view piece) {
      file_.write(piece.data(), std::ssize(piece));
      check();
      section.sh_size += piece.size();
    });
    write(place, section);
    return section;
  }

 private:
  /// The offset of its section's header.
  int64_t findPlaceholder() {
    const auto header = read<Elf64_Ehdr>(0);
    const auto placeOf = [&](int section) { return header.e_shoff + section * sizeof(Elf64_Shdr); };
    const uint64_t names = read<Elf64_Shdr>(placeOf(header.e_shstrndx)).sh_offset;
    for (int i = header.e_shnum - 1; i >= 0; --i) {
      const auto name =
          read<std::array<char, Payload::kSection.size()>>(names + read<Elf64_Shdr>(placeOf(i)).sh_name);
      if (std::string_view(name.data(), name.size()) == Payload::kSection) return placeOf(i);
    }
    throw InternalError("the linker left out the section {}", Payload::kSection);
  }

  void check() const {
    if (!file_)
      throw std::filesystem::filesystem_error("cannot write", path_, {errno, std::generic_category()});
  }

  std::string path_;
  std::fstream file_;
  int64_t start_ = 0;
};

}  // namespace

std::string payloadSection(Architecture architecture) {
  // The flag `l` has any linker for x86-64 keep a section out of the way.
  return fmt::format(R"({}, "{}")", Payload::kSection, architecture == Architecture::AArch64 ? "a" : "al");
}

std::string payloadLinkerScript() {
  return fmt::format("SECTIONS {{ {0} ALIGN({1}) : {{ *({0}) }} }} INSERT AFTER .bss;", Payload::kSection,
                     Payload::kAlignment);
}

void appendToSharedLibrary(const std::string& path, const Payload& payload) {
  ElfFile library(path);
  const Elf64_Shdr section = library.append(payload, Payload::kAlignment);
  const auto header = library.read<Elf64_Ehdr>(0);
  for (int i = header.e_phnum - 1; i >= 0; --i) {
    const int64_t place = header.e_phoff + i * sizeof(Elf64_Phdr);
    auto segment = library.read<Elf64_Phdr>(place);
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_vaddr != section.sh_addr) break;
    segment.p_offset = section.sh_offset;
    segment.p_filesz = segment.p_memsz = section.sh_size;
    segment.p_align = Payload::kAlignment;
    library.write(place, segment);
    return;
  }
  throw InternalError("the section {} is not the library's last segment", Payload::kSection);
}

void appendToArchive(const std::string& path, const Payload& payload) {
  ElfFile archive(path);
  // The object follows the table of symbols.
  constexpr int64_t kHeaderBytes = sizeof(ar_hdr);
  const auto symbols = archive.read<ar_hdr>(SARMAG);
  const int64_t symbolBytes = std::stoll(std::string(symbols.ar_size, sizeof symbols.ar_size));
  archive.setStart(SARMAG + kHeaderBytes + symbolBytes + symbolBytes % 2 + kHeaderBytes);
  archive.append(payload, alignof(std::max_align_t));
  if (archive.size() % 2 != 0) archive.write(archive.size(), '\0');

  auto member = archive.read<ar_hdr>(-kHeaderBytes);
  const std::string size = fmt::format("{:<{}}", archive.size(), sizeof member.ar_size);
  if (size.size() > sizeof member.ar_size)
    throw OptionError("a static library cannot hold 10 GB; build it with external weights");
  size.copy(member.ar_size, size.size());
  archive.write(-kHeaderBytes, member);
}

}  // namespace kiln::toolchain
