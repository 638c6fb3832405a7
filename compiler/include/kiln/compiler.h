#pragma once

// Compiles models in this process, from any number of threads. Failures are thrown as kiln::Exception.

#include <kiln/runtime.h>

#include <string>

#include "compile_options.h"

namespace kiln {

/// Compiles a model, or takes it from the cache, and opens it.
Model compile(const ModelSource& source, const CompileOptions& options = {}, const OpenOptions& open = {});

struct BuildOptions {
  std::string weights;           ///< What `Model::loadWeights` reads, as the library's initial values.
  LoadOptions loading;           ///< How it reads them.
  bool externalWeights = false;  ///< Keeps all initial values in `rnn.weights`, beside `librnn.so`.
};

/// Writes a library, static if `libraryPath` ends in `.a`, and its C header beside it.
void buildLibrary(const ModelSource& source, const std::string& libraryPath,
                  const CompileOptions& options = {}, const BuildOptions& build = {});

}  // namespace kiln
