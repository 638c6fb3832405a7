#include "compiler/include/kiln/compiler.h"

#include "compiler/api/failure.h"
#include "compiler/cache/temporary_library.h"
#include "compiler/driver/compile.h"
#include "runtime/model/names.h"

namespace kiln {

Model compile(const ModelSource& source, const CompileOptions& options, const OpenOptions& open) try {
  Model model(cache::TemporaryLibrary(source, options).path(), open);
  for (const auto& [name, size] : options.dims) runtime::checkDimName(model.descriptor(), name);
  return model;
} catch (const std::exception&) {
  throw explainFailure();
}

void buildLibrary(const ModelSource& source, const std::string& libraryPath,
                  const CompileOptions& options) try {
  CompiledModel model(source, options);
  for (const auto& [name, size] : options.dims) runtime::checkDimName(model.descriptor(), name);
  model.writeLibrary(libraryPath);
} catch (const std::exception&) {
  throw explainFailure();
}

}  // namespace kiln
