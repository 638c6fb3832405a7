#pragma once

#include <gmock/gmock.h>

#include <cstdio>
#include <initializer_list>
#include <string>
#include <vector>

#include "compiler/driver/compile.h"
#include "runtime/model/library.h"
#include "runtime/model/signature.h"
#include "tests/support/scratch_folder.h"

namespace kiln {

/// Builds `text` as `model.kiln`, and returns the library's path.
inline std::string build(const std::string& text, const std::string& path, const CompileOptions& options = {},
                         const LibraryOptions& library = {}) {
  CompiledModel({"model.kiln", text}, options).writeLibrary(path, library);
  return path;
}

inline runtime::Library buildAndLoad(const std::string& text, const CompileOptions& options = {},
                                     const LibraryOptions& library = {}) {
  return runtime::Library(build(text, ScratchFolder() / "libm.so", options, library));
}

/// An instance that is used through the C ABI alone, so that tests see its statuses.
class Model {
 public:
  explicit Model(runtime::Library library, kiln_options options = {}) : library_(std::move(library)) {
    options.size = sizeof options;
    opened = functions().open(&descriptor(), &options, &handle);
  }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() { functions().close(handle); }

  const kiln_descriptor& descriptor() const { return library_.descriptor(); }
  const kiln_functions& functions() const { return *descriptor().functions; }
  std::string error() const { return functions().error(handle); }

  /// Calls the first entry.
  kiln_status call(std::initializer_list<int64_t> dims, std::initializer_list<const void*> arguments,
                   std::initializer_list<void*> results) const {
    return functions().call(handle, descriptor().entries, dims.begin(), arguments.begin(), results.begin());
  }

  kiln_stats stats() const {
    kiln_stats stats = {.size = sizeof stats};
    functions().stats(handle, &stats);
    return stats;
  }

  template <class T>
  std::vector<T> state(const char* name, size_t count = 1) const {
    std::vector<T> values(count);
    EXPECT_EQ(functions().read_state(handle, name, values.data(), count * sizeof(T)), KILN_OK) << error();
    return values;
  }

  kiln_status opened;
  kiln_model* handle = nullptr;

 private:
  runtime::Library library_;
};

/// What a shell command prints, followed by "failed" if it does.
inline std::string outputOf(const std::string& command) {
  FILE* pipe = popen(("(" + command + ") 2>&1").c_str(), "r");
  std::string output;
  for (int character = 0; (character = fgetc(pipe)) != EOF;) output += static_cast<char>(character);
  return pclose(pipe) == 0 ? output : output + "failed";
}

}  // namespace kiln
