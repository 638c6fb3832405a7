#pragma once

#include <string>

#include "compiler/include/kiln/compile_options.h"

namespace kiln::cache {

/// A model's library, from the cache or else compiled, in a file that lasts as long as this does. Since it is
/// a private copy, nothing that happens to the cache can harm whoever loads it. For CUDA it is
/// built for this machine's GPUs, unless the options name others.
class TemporaryLibrary {
 public:
  TemporaryLibrary(const ModelSource& source, const CompileOptions& given);

  std::string path() const { return folder_.path + "/libmodel.so"; }

 private:
  struct Folder {
    Folder();
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    std::string path;
  };

  Folder folder_;
};

}  // namespace kiln::cache
