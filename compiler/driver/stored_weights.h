#pragma once

#include "compiler/driver/compile.h"
#include "compiler/ir/module.h"
#include "compiler/report/description.h"
#include "runtime/files/atomic_file.h"

namespace kiln::driver {

/// The initial values that a library keeps, as one run of bytes. They are streamed from where they lie, and
/// are never in memory together. The module and the options must outlive this.
class StoredWeights {
 public:
  StoredWeights(const ir::Module& module, const LibraryOptions& options);

  const report::WeightLayout& layout() const { return layout_; }

  void write(const ByteSink& sink) const;
  /// Writes them as a file of external weights, which the layout then names.
  void writeExternal(runtime::AtomicFile& file);

 private:
  struct Part {
    std::string_view name;
    report::WeightLayout::Range range;
    WeightSource source;
  };

  report::WeightLayout::Range add(std::string_view name, int64_t bytes, WeightSource source);

  std::vector<Part> parts_;
  report::WeightLayout layout_;
};

}  // namespace kiln::driver
