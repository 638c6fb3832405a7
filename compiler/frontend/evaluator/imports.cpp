#include "compiler/frontend/evaluator/imports.h"

#include <algorithm>
#include <fstream>

#include "compiler/frontend/limits.h"
#include "compiler/support/diagnostic.h"

namespace kiln::frontend {
namespace {

namespace fs = std::filesystem;

/// The files that are meant to be imported, and not their parts.
std::string listLibrary() {
  std::string names;
  for (const EmbeddedSource& source : embeddedSources())
    if (!source.module().empty()) names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", source.name);
  return names;
}

}  // namespace

std::string ImportedFile::identity() const {
  if (embedded) return fmt::format("<{}>", embedded->name);
  std::error_code fault;
  const fs::path canonical = fs::weakly_canonical(path, fault);
  return fault ? path : canonical;
}

ImportedFile findImport(const ast::Name& import, const Options& options) {
  std::vector<fs::path> folders{fs::path(import.span.file->name()).parent_path()};
  folders.insert(folders.end(), options.includeFolders.begin(), options.includeFolders.end());
  if (import.span.file->isEmbedded()) folders.clear();
  std::string tried;
  for (const fs::path& folder : folders) {
    if (std::error_code ignored; fs::is_regular_file(folder / import.text, ignored))
      return {folder / import.text};
    tried += fmt::format("{}`{}`", tried.empty() ? "" : ", ", folder.empty() ? "." : folder.string());
  }
  const bool namesLibrary = import.text.starts_with(kLibraryFolder);
  if (namesLibrary && findEmbedded(import.text)) return {.embedded = findEmbedded(import.text)};
  Diagnostic error(import.span, "cannot find \"{}\"", import.text);
  error.note({}, "it is not in {}; `-I DIR` adds a folder", tried);
  if (namesLibrary) error.note({}, "Kiln's library has {}", listLibrary());
  throw error;
}

const EmbeddedSource* findEmbedded(std::string_view name) {
  const auto found = std::ranges::find(embeddedSources(), name, &EmbeddedSource::name);
  return found == embeddedSources().end() ? nullptr : &*found;
}

std::string readSource(const std::string& path, Span wantedAt) {
  const auto unreadable = [&](std::error_code fault) {
    return Diagnostic(wantedAt, "cannot read {}: {}", path, fault.message());
  };
  std::ifstream file(path, std::ios::binary);
  if (!file) throw unreadable({errno, std::generic_category()});
  std::string text;
  // In pieces, so that a pipe can be read and an endless one ends.
  for (char piece[1 << 14]; file && text.size() <= kMaxSourceBytes;)
    text.append(piece, file.read(piece, sizeof piece).gcount());
  if (file.bad()) throw unreadable({errno, std::generic_category()});
  return text;
}

}  // namespace kiln::frontend
