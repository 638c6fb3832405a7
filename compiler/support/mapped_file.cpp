#include "compiler/support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace kiln {

MappedFile::MappedFile(const std::string& path) : size_(std::filesystem::file_size(path)) {
  if (size_ == 0) return;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start = file < 0 ? MAP_FAILED : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
  const int error = errno;
  if (file >= 0) close(file);
  if (start == MAP_FAILED)
    throw std::filesystem::filesystem_error("cannot map", path, {error, std::generic_category()});
  data_.reset(static_cast<const char*>(start), [start, size = size_](const char*) { munmap(start, size); });
}

void MappedFile::dropAllPages() const { dropPages(contents()); }

void dropPages(std::string_view part) {
  const size_t lead = reinterpret_cast<uintptr_t>(part.data()) % sysconf(_SC_PAGESIZE);
  if (!part.empty()) madvise(const_cast<char*>(part.data()) - lead, lead + part.size(), MADV_DONTNEED);
}

}  // namespace kiln
