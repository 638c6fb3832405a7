#include "compiler/cache/build_id.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <span>

/// The linker defines this as the start of the object that it is linking.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];

namespace kiln::cache {

std::string_view buildId() {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(__ehdr_start);
  const std::span segments(reinterpret_cast<const Elf64_Phdr*>(__ehdr_start + header.e_phoff),
                           header.e_phnum);
  const uint64_t base = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type)->p_vaddr;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const char* notes = __ehdr_start + (segment.p_vaddr - base);
    const auto align = [&](uint64_t offset) { return (offset + segment.p_align - 1) & -segment.p_align; };
    for (uint64_t offset = 0; offset < segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(notes + offset);
      const std::string_view owner = notes + offset + sizeof note;
      const uint64_t contents = align(offset + sizeof note + note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID && owner == ELF_NOTE_GNU) return {notes + contents, note.n_descsz};
      offset = align(contents + note.n_descsz);
    }
  }
  return {};
}

}  // namespace kiln::cache
