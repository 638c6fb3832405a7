#include "compiler/include/kiln/compiler.h"

#include "compiler/api/failure.h"
#include "compiler/cache/temporary_library.h"
#include "compiler/driver/compile.h"
#include "compiler/support/fork_guard.h"
#include "compiler/support/headroom.h"

namespace kiln {

Model compile(const ModelSource& source, const CompileOptions& options, const OpenOptions& open) try {
  const ForkGuard guard;
  requireHeadroom(kMebibyte);  // For the clean-up, which must not fail.
  return Model(cache::TemporaryLibrary(source, options).path(), open);
} catch (const std::exception&) {
  throw explainFailure();
}

void buildLibrary(const ModelSource& source, const std::string& libraryPath,
                  const CompileOptions& options) try {
  const ForkGuard guard;
  CompiledModel(source, options).writeLibrary(libraryPath);
} catch (const std::exception&) {
  throw explainFailure();
}

}  // namespace kiln
