#include "compiler/frontend/evaluator/program.h"

#include <algorithm>
#include <set>
#include <span>

#include "compiler/frontend/evaluator/suggestions.h"
#include "compiler/frontend/limits.h"
#include "compiler/frontend/syntax/parser.h"
#include "compiler/onnx/reader.h"

namespace kiln::frontend {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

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

Address Address::below(const std::string& name, int place) const {
  Address inner{path.empty() ? name : path + "." + name, position};
  inner.position.push_back(place);
  return inner;
}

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
    : module_(module), isFrozen_(options.isFrozen) {
  addModule({name}, {}, {});
  readModule(0, parse(name, std::move(text)), options);
  for (size_t i = 1; i < modules_.size(); ++i)
    readModule(i, parse(modules_[i].file, modules_[i].importedAt), options);
  for (const EmbeddedSource& source : embeddedSources()) {
    if (!source.name.starts_with(kPreludeFolder)) continue;
    for (const ast::Declaration& declaration : parse({.embedded = &source}, {})) prelude_.add(declaration);
  }
  readDefines(options);
}

const std::vector<ast::Declaration>& Program::parse(std::string name, std::string text, bool isEmbedded) {
  if (text.size() > kMaxSourceBytes)
    throw Diagnostic({}, "{}:1: this file is too large for a model: the limit is {} MiB", name,
                     kMaxSourceBytes >> 20);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  module_.sources.push_back(std::make_shared<const SourceFile>(std::move(name), std::move(text), isEmbedded));
  return files_.emplace_back(parseFile(*module_.sources.back()));
}

const std::vector<ast::Declaration>& Program::parse(const ImportedFile& file, Span importedAt) {
  return file.embedded ? parse(file.identity(), std::string(file.embedded->text), true)
                       : parse(file.path, readSource(file.path, importedAt));
}

int Program::addModule(const ImportedFile& file, Span importedAt, Address address) {
  const auto [found, isNew] = modulesByFile_.emplace(file.identity(), modules_.size());
  if (isNew) modules_.push_back({file, importedAt, std::move(address)});
  return found->second;
}

void Program::readModule(int index, std::span<const ast::Declaration> declarations, const Options& options) {
  Module& module = modules_[index];
  std::set<std::string> seen{module.file.identity()};
  for (std::vector unread{declarations}; !unread.empty();) {
    if (unread.back().empty()) {
      unread.pop_back();
      continue;
    }
    const ast::Declaration& declaration = unread.back().front();
    const ast::Name& name = declaration.name;
    unread.back() = unread.back().subspan(1);
    if (!declaration.as<ast::Import>()) {
      declare(module, declaration, options);
    } else if (onnx::isModelPath(name.text)) {
      throw Diagnostic(name.span, "an ONNX model is imported as a layer: write `import \"{}\" as Name`",
                       name.text);
    } else if (const ImportedFile file = findImport(name, options); file.embedded) {
      module.opened.push_back(addModule(file, name.span, {}));
    } else if (seen.insert(file.identity()).second) {
      unread.emplace_back(parse(file, name.span));
    }
  }
}

void Program::declare(Module& module, const ast::Declaration& declaration, const Options& options) {
  const std::string& name = declaration.name.text;
  const std::vector<const ast::Declaration*>& earlier = module.declarations.inOrder();
  if (const auto* import = declaration.as<ast::Module>()) {
    imported_[&declaration] = addModule(findImport(import->file, options), import->file.span,
                                        module.address.below(name, earlier.size()));
    // Files that do not know of each other may well import one module under one name.
    const int place = module.declarations.find(name);
    if (place >= 0 && earlier[place]->as<ast::Module>() && moduleOf(*earlier[place]) == moduleOf(declaration))
      return;
  }
  module.declarations.add(declaration);
  if (const auto* layer = declaration.as<ast::Layer>(); layer && layer->file) importModel(*layer, options);
  if (declaration.as<ast::Device>() && std::ranges::count(module_.devices, name) == 0)
    module_.devices.push_back(name);
}

void Program::importModel(const ast::Layer& layer, const Options& options) {
  const std::filesystem::path path = findImport(*layer.file, options).path;
  try {
    models_.emplace(&layer, onnx::readModel(path));
  } catch (Diagnostic& error) {
    throw error.note(layer.file->span, "it is imported here");
  }
  for (auto& source : modelOf(layer).sources()) module_.sources.push_back(std::move(source));
}

void Program::readDefines(const Options& options) {
  for (const auto& [name, text] : options.defines) {
    const auto* written = constNamed(globals(), name).value->as<ast::Literal>();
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
  tensor.frozen = tensor.trainable && isFrozen_ && isFrozen_(tensor.name);
  module_.stored.push_back(std::move(tensor));
  return index;
}

std::vector<int> Program::params() const {
  std::vector<int> indices;
  indices.reserve(params_.size());
  for (const auto& [position, index] : params_) indices.push_back(index);
  return indices;
}

}  // namespace kiln::frontend
