#include "compiler/frontend/evaluator/program.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <span>

#include "compiler/frontend/evaluator/suggestions.h"
#include "compiler/frontend/limits.h"
#include "compiler/frontend/syntax/parser.h"
#include "compiler/onnx/reader.h"

namespace kiln::frontend {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// One name for a file, however it is reached.
fs::path identityOf(const fs::path& path) {
  std::error_code fault;
  fs::path canonical = fs::weakly_canonical(path, fault);
  return fault ? path : canonical;
}

fs::path findImport(const ast::Name& import, const Options& options) {
  std::vector<fs::path> folders{fs::path(import.span.file->name()).parent_path()};
  folders.insert(folders.end(), options.includeFolders.begin(), options.includeFolders.end());
  std::string tried;
  for (const fs::path& folder : folders) {
    if (std::error_code ignored; fs::is_regular_file(folder / import.text, ignored))
      return folder / import.text;
    tried += fmt::format("{}`{}`", tried.empty() ? "" : ", ", folder.empty() ? "." : folder.string());
  }
  throw Diagnostic(import.span, "cannot find \"{}\"", import.text)
      .note({}, "it is not in {}; `-I DIR` adds a folder", tried);
}

const ast::Const& constNamed(const Declarations& globals, const std::string& name) {
  NearestName nearest(name);
  for (const ast::Declaration* declaration : globals.inOrder()) {
    if (!declaration->as<ast::Const>()) continue;
    if (declaration->name.text == name) return *declaration->as<ast::Const>();
    nearest.consider(declaration->name.text);
  }
  throw OptionError("-D {}: the model has no const of that name{}", name, nearest.hint());
}

}  // namespace

void Declarations::add(const ast::Declaration& declaration) {
  const auto [first, isNew] = places_.emplace(declaration.name.text, ordered_.size());
  if (isNew) return ordered_.push_back(&declaration);
  // Files that do not know of each other may well both have a `dim B`.
  const ast::Declaration& earlier = *ordered_[first->second];
  if (declaration.as<ast::Dim>() && earlier.as<ast::Dim>() &&
      declaration.name.span.file != earlier.name.span.file)
    return;
  throw Diagnostic(declaration.name.span, "`{}` is declared twice", declaration.name.text)
      .note(earlier.name.span, "it is first declared here");
}

int Declarations::find(std::string_view name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? -1 : found->second;
}

Program::Program(ir::Module& module, const std::string& name, std::string text, const Options& options)
    : module_(module) {
  addWithImports(name, std::move(text), options);
  for (const ast::Declaration& declaration : parse("<prelude>", std::string(kPrelude)))
    prelude_.add(declaration);
  preludeFile_ = module.sources.back().get();
  for (const ast::Declaration* declaration : globals_.inOrder())
    if (declaration->as<ast::Device>()) module.devices.push_back(declaration->name.text);
  readDefines(options);
}

const std::vector<ast::Declaration>& Program::parse(std::string name, std::string text) {
  if (text.size() > kMaxSourceBytes)
    throw Diagnostic({}, "{}:1: this file is too large for a model: the limit is {} MiB", name,
                     kMaxSourceBytes >> 20);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  module_.sources.push_back(std::make_shared<const SourceFile>(std::move(name), std::move(text)));
  return files_.emplace_back(parseFile(*module_.sources.back()));
}

void Program::addWithImports(const std::string& name, std::string text, const Options& options) {
  std::set<fs::path> seen{identityOf(name)};
  std::vector<std::span<const ast::Declaration>> unread{parse(name, std::move(text))};
  while (!unread.empty()) {
    if (unread.back().empty()) {
      unread.pop_back();
      continue;
    }
    const ast::Declaration& declaration = unread.back().front();
    unread.back() = unread.back().subspan(1);
    if (!declaration.as<ast::Import>()) {
      globals_.add(declaration);
      if (const auto* layer = declaration.as<ast::Layer>(); layer && layer->file)
        importModel(*layer, options);
    } else if (onnx::isModelPath(declaration.name.text)) {
      throw Diagnostic(declaration.name.span,
                       "an ONNX model is imported as a layer: write `import \"{}\" as Name`",
                       declaration.name.text);
    } else if (const fs::path path = findImport(declaration.name, options);
               seen.insert(identityOf(path)).second) {
      unread.emplace_back(parse(path.string(), readSource(path.string(), declaration.name.span)));
    }
  }
}

void Program::importModel(const ast::Layer& layer, const Options& options) {
  if (!onnx::isModelPath(layer.file->text))
    throw Diagnostic(layer.file->span,
                     "only an .onnx file is imported with `as`; a .kiln file's names need no prefix");
  const fs::path path = findImport(*layer.file, options);
  try {
    models_.emplace(&layer, onnx::readModel(path));
  } catch (Diagnostic& error) {
    throw error.note(layer.file->span, "it is imported here");
  }
  for (auto& source : modelOf(layer).sources()) module_.sources.push_back(std::move(source));
}

void Program::readDefines(const Options& options) {
  for (const auto& [name, text] : options.defines) {
    const auto* written = constNamed(globals_, name).value->as<ast::Literal>();
    std::optional<Value> value = readConstant(text);
    if (!value)
      throw OptionError("-D {}={}: the value must be a number, `true`, `false` or a dtype", name, text);
    // `-D rate=1` must not turn a float into an integer.
    if (written && std::holds_alternative<double>(written->value) && value->array() && value->array()->size())
      value = Array::ofFloat(static_cast<double>(value->array()->size()->constantTerm()));
    defines_.emplace(name, std::move(*value));
  }
}

const Declarations& Program::membersOf(const ast::Layer& layer) {
  const auto [members, isNew] = members_.try_emplace(&layer);
  if (isNew)
    for (const ast::Declaration& member : layer.members) members->second.add(member);
  return members->second;
}

const Value* Program::define(const std::string& name) const {
  const auto found = defines_.find(name);
  return found == defines_.end() ? nullptr : &found->second;
}

int Program::addLayer(ir::Layer layer) {
  const auto [found, isNew] = layers_.emplace(layer.name, module_.layers.size());
  if (isNew) module_.layers.push_back(std::move(layer));
  return found->second;
}

std::optional<int> Program::findStored(const std::string& name) const {
  const auto found = stored_.find(name);
  return found == stored_.end() ? std::nullopt : std::optional(found->second);
}

int Program::addStored(ir::StoredTensor tensor, Position position) {
  const int index = module_.stored.size();
  stored_.emplace(tensor.name, index);
  if (tensor.trainable) params_.emplace(std::move(position), index);
  module_.stored.push_back(std::move(tensor));
  return index;
}

std::vector<int> Program::params() const {
  std::vector<int> indices;
  indices.reserve(params_.size());
  for (const auto& [position, index] : params_) indices.push_back(index);
  return indices;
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
