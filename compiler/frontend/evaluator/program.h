#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "compiler/frontend/evaluator/imports.h"
#include "compiler/frontend/evaluator/value.h"
#include "compiler/onnx/model.h"

namespace kiln::frontend {

/// The declarations of a module, of the prelude, or of a layer.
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

/// Where a declaration puts what it makes.
struct Address {
  std::string path;  // Dotted; empty at the top level.
  Position position;

  Address below(const std::string& name, int place) const;
};

/// The model's file or one that is imported with `as`, together with the user's files that it imports
/// without.
struct Module {
  ImportedFile file;
  Span importedAt;  // First.
  Address address;
  Declarations declarations;
  /// The modules of Kiln's library that it imports without `as`. Its own names hide theirs, as they do the
  /// prelude's.
  std::vector<int> opened;
};

/// A parsed model, and what all of its exported functions share.
class Program {
 public:
  /// Adds the model's file, its imports and the prelude to the module's sources.
  Program(ir::Module& module, const std::string& name, std::string text, const Options& options);

  ir::Module& module() const { return module_; }
  /// The model's own comes first.
  const std::deque<Module>& modules() const { return modules_; }
  /// The place there of what an `ast::Module` names.
  int moduleOf(const ast::Declaration& import) const { return imported_.at(&import); }
  const Declarations& globals() const { return modules_.front().declarations; }
  const Declarations& prelude() const { return prelude_; }
  const Declarations& membersOf(const ast::Layer& layer);
  /// For a layer that is imported from a file.
  const onnx::Model& modelOf(const ast::Layer& layer) const { return models_.at(&layer); }

  /// What `-D` gave a top-level const, or null.
  const Value* define(const std::string& name) const;

  // Each function meets the same declarations, so only the first to do so adds them to the module.
  int addLayer(ir::Layer layer);
  std::optional<int> findStored(const std::string& name) const;
  int addStored(ir::StoredTensor tensor, Position position);

  /// In declaration order.
  std::vector<int> params() const;

 private:
  const std::vector<ast::Declaration>& parse(std::string name, std::string text, bool isEmbedded = false);
  const std::vector<ast::Declaration>& parse(const ImportedFile& file, Span importedAt);
  /// Gives the file's module, which is read later if it is new.
  int addModule(const ImportedFile& file, Span importedAt, Address address);
  void readModule(int index, std::span<const ast::Declaration> declarations, const Options& options);
  void declare(Module& module, const ast::Declaration& declaration, const Options& options);
  void importModel(const ast::Layer& layer, const Options& options);
  void readDefines(const Options& options);

  ir::Module& module_;
  std::deque<std::vector<ast::Declaration>> files_;
  std::deque<Module> modules_;
  std::unordered_map<std::string, int> modulesByFile_;
  std::unordered_map<const ast::Declaration*, int> imported_;
  Declarations prelude_;
  std::map<const ast::Layer*, Declarations> members_;
  std::map<const ast::Layer*, onnx::Model> models_;
  std::map<std::string, Value> defines_;
  std::unordered_map<std::string, int> layers_;
  std::unordered_map<std::string, int> stored_;
  std::map<Position, int> params_;
  std::function<bool(std::string_view)> isFrozen_;
};

}  // namespace kiln::frontend
