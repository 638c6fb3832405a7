#include "compiler/include/kiln/compiler.h"

#include "compiler/api/failure.h"
#include "compiler/cache/temporary_library.h"
#include "compiler/driver/compile.h"

namespace kiln {

Model compile(const ModelSource& source, const CompileOptions& options, const OpenOptions& open) try {
  return Model(cache::TemporaryLibrary(source, options).path(), open);
} catch (const std::exception&) {
  throw explainFailure();
}

void buildLibrary(const ModelSource& source, const std::string& libraryPath,
                  const CompileOptions& options) try {
  CompiledModel(source, options).writeLibrary(libraryPath);
} catch (const std::exception&) {
  throw explainFailure();
}

}  // namespace kiln
