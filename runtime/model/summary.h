#pragma once

#include "runtime/json.h"
#include "runtime/model/signature.h"

namespace kiln::runtime {

/// A model's layers and parameters.
struct Summary {
  /// One size of a layer's output: a number where the dims that were given decide it, or else its formula.
  struct OutputSize {
    int64_t value;
    const char* formula;
  };

  /// A layer, or a param outside any layer.
  struct Row {
    std::string name;
    std::string kind;
    std::string device;
    int parent = -1;  ///< Its row, which comes earlier.
    int64_t parameters = 0;
    int64_t bytes = 0;
    int64_t parametersInside = 0;  ///< With those of the layers in it.
    int64_t stateBytes = 0;
    int64_t stateBytesInside = 0;
    std::optional<std::vector<OutputSize>> output;

    /// "[B, 10]", or "".
    std::string outputText() const;
  };

  struct Totals {
    int64_t parameters = 0;
    int64_t parameterBytes = 0;
    int64_t stateBytes = 0;
    int64_t frozenParameters = 0;  ///< They count among `parameters` too.

    int64_t trainableParameters() const { return parameters - frozenParameters; }
    void add(const kiln_descriptor& model, const kiln_state& state);
  };

  explicit Summary(const kiln_descriptor& model);

  /// Gives each layer that has no output yet the first that it has in this entry.
  void addOutputs(const kiln_descriptor& model, const kiln_entry& entry, const DimBinder& binder);

  std::vector<Row> rows;
  Totals totals;
  std::map<std::string, Totals> devices;
};

Json toJson(const Summary& summary);

}  // namespace kiln::runtime
