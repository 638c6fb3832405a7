#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "compiler/frontend/evaluator/value.h"
#include "compiler/frontend/frontend.h"
#include "compiler/onnx/model.h"

namespace kiln::frontend {

/// The declarations of a model with its imports, of the prelude, or of a layer.
class Declarations {
 public:
  /// Throws if the name is taken.
  void add(const ast::Declaration& declaration);
  const std::vector<const ast::Declaration*>& inOrder() const { return ordered_; }
  /// The place in `inOrder`, or -1.
  int find(std::string_view name) const;

 private:
  std::vector<const ast::Declaration*> ordered_;
  std::unordered_map<std::string_view, int> places_;
};

/// The place of a param or an instance in declaration order: one number for each level of layers and lists.
using Position = std::vector<int>;

/// A parsed model, and what all of its exported functions share.
class Program {
 public:
  /// Adds the model's file, its imports and the prelude to the module's sources.
  Program(ir::Module& module, const std::string& name, std::string text, const Options& options);

  ir::Module& module() const { return module_; }
  const Declarations& globals() const { return globals_; }
  const Declarations& prelude() const { return prelude_; }
  const Declarations& membersOf(const ast::Layer& layer);
  /// For a layer that is imported from a file.
  const onnx::Model& modelOf(const ast::Layer& layer) const { return models_.at(&layer); }
  bool inPrelude(Span span) const { return span.file == preludeFile_; }

  /// What `-D` gave a top-level const, or null.
  const Value* define(const std::string& name) const;

  // Each function meets the same declarations, so only the first to do so adds them to the module.
  int addLayer(ir::Layer layer);
  std::optional<int> findStored(const std::string& name) const;
  int addStored(ir::StoredTensor tensor, Position position);

  /// In declaration order.
  std::vector<int> params() const;

 private:
  const std::vector<ast::Declaration>& parse(std::string name, std::string text);
  void addWithImports(const std::string& name, std::string text, const Options& options);
  void importModel(const ast::Layer& layer, const Options& options);
  void readDefines(const Options& options);

  ir::Module& module_;
  std::deque<std::vector<ast::Declaration>> files_;
  Declarations globals_;
  Declarations prelude_;
  const SourceFile* preludeFile_ = nullptr;
  std::map<const ast::Layer*, Declarations> members_;
  std::map<const ast::Layer*, onnx::Model> models_;
  std::map<std::string, Value> defines_;
  std::unordered_map<std::string, int> layers_;
  std::unordered_map<std::string, int> stored_;
  std::map<Position, int> params_;
};

/// A file's text. `wantedAt` is the import that names it, if any.
std::string readSource(const std::string& path, Span wantedAt);

}  // namespace kiln::frontend
