#pragma once

#include <filesystem>

#include "compiler/frontend/embedded.h"
#include "compiler/frontend/frontend.h"
#include "compiler/frontend/syntax/ast.h"

/// Finding and reading the files of a model.
namespace kiln::frontend {

/// What an import names: a file on disk, or one of Kiln's own.
struct ImportedFile {
  std::filesystem::path path;
  const EmbeddedSource* embedded = nullptr;

  /// One name for a file, however it is reached.
  std::string identity() const;
};

/// Looks beside the importing file, then in the `-I` folders, and then in Kiln's library. The library's own
/// imports stay inside it.
ImportedFile findImport(const ast::Name& import, const Options& options);

const EmbeddedSource* findEmbedded(std::string_view name);

/// A file's text. `wantedAt` is the import that names it, if any.
std::string readSource(const std::string& path, Span wantedAt);

}  // namespace kiln::frontend
