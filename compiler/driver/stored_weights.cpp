#include "compiler/driver/stored_weights.h"

#include <algorithm>
#include <filesystem>

#include "codegen_templates/library/tables.h"
#include "compiler/support/mapped_file.h"
#include "compiler/toolchain/digest.h"
#include "compiler/toolchain/payload.h"

namespace kiln::driver {
namespace {

/// Whole huge pages are written at a time, so that the kernel caches them as such.
constexpr size_t kBlockBytes = toolchain::Payload::kAlignment;

WeightSource sourceOf(const ir::Literal& literal) {
  return [&literal](const ByteSink& sink) {
    const std::string_view bytes(reinterpret_cast<const char*>(literal.bytes().data()),
                                 literal.bytes().size());
    for (size_t done = 0; done < bytes.size(); done += kBlockBytes) {
      sink(bytes.substr(done, kBlockBytes));
      if (literal.isMapped()) dropPages(bytes.substr(0, done + kBlockBytes));
    }
  };
}

}  // namespace

StoredWeights::StoredWeights(const ir::Module& module, const LibraryOptions& options) {
  if (options.externalWeights) {
    constexpr std::string_view kSignature = kn::kWeightsSignature;
    add("", kSignature.size(), [=](const ByteSink& sink) { sink(kSignature); });
  }
  std::map<std::string, WeightSource> given = options.weights;
  for (const ir::StoredTensor& tensor : module.stored) {
    std::optional<report::WeightLayout::Range>& range = layout_.ranges.emplace_back();
    if (auto found = given.extract(tensor.name)) {
      range = add(tensor.name, tensor.type.bytes().constantTerm(), std::move(found.mapped()));
    } else if (const ir::Initializer& initial = tensor.initializer;
               initial.kind == ir::Initializer::Kind::Repeat) {
      range = add(tensor.name, std::ssize(initial.pattern.bytes()), sourceOf(initial.pattern));
    }
  }
  if (!given.empty()) throw OptionError("the model has no param or state `{}`", given.begin()->first);
}

report::WeightLayout::Range StoredWeights::add(std::string_view name, int64_t bytes, WeightSource source) {
  const int64_t start = kn::ceilDiv(layout_.bytes, int64_t{KILN_ALIGNMENT}) * KILN_ALIGNMENT;
  layout_.bytes = start + bytes;
  return parts_.emplace_back(Part{name, {start, bytes}, std::move(source)}).range;
}

void StoredWeights::write(const ByteSink& sink) const {
  std::string block;
  block.reserve(std::min<size_t>(kBlockBytes, layout_.bytes));
  int64_t written = 0;
  const ByteSink append = [&](std::string_view piece) {
    written += std::ssize(piece);
    while (!piece.empty()) {
      const std::string_view taken = piece.substr(0, kBlockBytes - block.size());
      block += taken;
      piece.remove_prefix(taken.size());
      if (block.size() < kBlockBytes) break;
      sink(block);
      block.clear();
    }
  };
  for (const auto& [name, range, source] : parts_) {
    append(std::string(range.start - written, '\0'));
    source(append);
    if (written != range.start + range.bytes)
      throw OptionError("`{}` has {} bytes, not {}", name, range.bytes, written - range.start);
  }
  sink(block);
}

/// The digest comes last, so a file that was given its length before its contents lacks it.
void StoredWeights::writeExternal(runtime::AtomicFile& file) {
  toolchain::Digest digest;
  write([&](std::string_view block) {
    digest.add(block);
    file.write(block);
  });
  layout_.file = std::filesystem::path(file.path()).filename();
  layout_.digest = digest.text();
  layout_.bytes += std::ssize(layout_.digest);
  file.write(layout_.digest);
}

}  // namespace kiln::driver
