#include "compiler/include/kiln/compiler.h"

#include "compiler/api/failure.h"
#include "compiler/cache/temporary_library.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/given_weights.h"
#include "compiler/support/fork_guard.h"
#include "compiler/support/headroom.h"
#include "runtime/model/weights.h"

namespace kiln {

Model compile(const ModelSource& source, const CompileOptions& options, const OpenOptions& open) try {
  const ForkGuard guard;
  requireHeadroom(kMebibyte);  // For the clean-up, which must not fail.
  return Model(cache::TemporaryLibrary(source, options).path(), open);
} catch (const std::exception&) {
  throw explainFailure();
}

void buildLibrary(const ModelSource& source, const std::string& libraryPath, const CompileOptions& options,
                  const BuildOptions& build) try {
  const ForkGuard guard;
  CompiledModel model(source, options);
  LibraryOptions library{.externalWeights = build.externalWeights};
  if (!build.weights.empty()) {
    using runtime::WeightMatch;
    const runtime::Archive archive =
        runtime::openWeights(build.weights, build.loading.renames, model.descriptor());
    library.weights = initialValuesFrom(runtime::matchWeights(
        model.descriptor(), archive, build.loading.partial ? WeightMatch::Partial : WeightMatch::Complete));
  }
  model.writeLibrary(libraryPath, library);
} catch (const std::exception&) {
  throw explainFailure();
}

}  // namespace kiln
