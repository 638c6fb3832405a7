#pragma once

#include <string>
#include <vector>

#include "compiler/support/diagnostic.h"

namespace kiln::onnx {

/// All that is wrong with a model, to be told once for each cause.
class Faults {
 public:
  /// `at` is a node's place, or empty for an input of the graph. Two faults have one cause if they differ
  /// only in which of their `tensors` they name.
  void add(const Diagnostic& fault, Span at, const std::vector<std::string>& tensors);

  size_t size() const { return faults_.size(); }
  void keepFirst(size_t count) { faults_.resize(count); }

  /// The first fault of each cause, with a count of the others.
  std::string str() const;

 private:
  struct Fault {
    std::string text;
    std::string cause;
    int line = 0;
  };

  static std::string describeGroup(const std::vector<const Fault*>& group);

  std::vector<Fault> faults_;
};

}  // namespace kiln::onnx
