#include "runtime/files/retained_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "runtime/files/descriptor.h"
#include "runtime/text.h"

namespace kiln::runtime {

RetainedFile::RetainedFile(const std::string& path) : path_(path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0)
    throw badInput(path, "cannot open: {}", systemMessage(errno));
  size_ = status.st_size;
  mapping_ = mmap(nullptr, mappedBytes_, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (mapping_ == MAP_FAILED) throw Error(Fault::Memory, "{}: out of memory while loading it", path);
}

RetainedFile::~RetainedFile() { munmap(mapping_, mappedBytes_); }

std::span<const std::byte> RetainedFile::bytes() {
  const std::scoped_lock lock(mutex_);
  if (mappedBytes_ < size_) {
    void* whole = mremap(mapping_, mappedBytes_, size_, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED) throw Error(Fault::Memory, "{}: out of memory while mapping it", path_);
    mapping_ = whole;
    mappedBytes_ = size_;
  }
  return {static_cast<const std::byte*>(mapping_), size_};
}

}  // namespace kiln::runtime
