#pragma once

#include <memory>

#include "compiler/driver/compile.h"
#include "compiler/report/anatomy.h"

namespace kiln {

struct PassReport {
  std::string name;
  double seconds;
  int64_t operations;  ///< In the IR that it leaves.
};

/// A model that is compiled to be looked at. It throws as the functions of compile.h do.
class Inspection {
 public:
  Inspection(const ModelSource& source, const CompileOptions& options);
  ~Inspection();

  /// As for a CompiledModel.
  const kiln_descriptor& descriptor() const;

  /// Those that ran, from the frontend to scheduling.
  const std::vector<PassReport>& passes() const;

  /// The model's files.
  std::vector<report::Listing> sources() const;
  /// The IR as written, differentiated and optimized.
  const std::vector<report::Listing>& stages() const;
  /// The generated code and its assembly, or a GPU's code and its host's, as `-g` builds them.
  std::vector<report::Listing> products() const;

  /// For a call with these dims, and the budget and threads of `plan`.
  report::EntryAnatomy anatomy(int entry, const std::vector<int64_t>& dims,
                               const kiln_memory_report& plan) const;

  /// The code in any form but Form::Ir; all of it, or the kernels that have this name.
  std::string code(Form form, const std::string& kernel) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace kiln
