#include "compiler/report/entry_description.h"

#include <algorithm>
#include <cstring>

#include "codegen_templates/library/planner.h"
#include "compiler/report/signature.h"
#include "compiler/schedule/placement/placement.h"
#include "compiler/support/diagnostic.h"

namespace kiln::report {
namespace {

using kn::Slot;

/// Buffers are put in order for large dims, since that is where memory matters.
constexpr int64_t kLargeDim = 1024;
constexpr int64_t kTypicalSegment = 64;
constexpr int64_t kTypicalWorkers = 4;

std::vector<schedule::SizeCompiler::Symbol> symbolsOf(const ir::Function& function) {
  std::vector<schedule::SizeCompiler::Symbol> symbols;
  for (std::string& name : function.symbols()) {
    const int64_t typical = name == ir::kWorkersSymbol   ? kTypicalWorkers
                            : name == ir::kQuotaSymbol   ? kn::kFullQuota
                            : name == ir::kReplaysSymbol ? function.stretchCount
                            : ir::isDim(name)            ? kLargeDim
                                                         : kTypicalSegment;
    symbols.push_back({std::move(name), typical});
  }
  return symbols;
}

class EntryDescriber {
 public:
  EntryDescriber(const ir::Function& function, const schedule::EntryLayout& layout, Storage& storage)
      : function_(function), layout_(layout), storage_(storage), sizes_(symbolsOf(function)) {
    for (std::string& symbol : function.symbols()) symbols_.insert(std::move(symbol));
  }

  kiln_entry describe() {
    entry_.name = storage_.text(function_.name);
    entry_.signature = storage_.text(signatureOf(function_));
    details_.symbolCount = sizes_.slotCount();
    details_.workers = sizes_.symbol(ir::kWorkersSymbol);
    details_.quota = sizes_.symbol(ir::kQuotaSymbol);
    details_.replays = sizes_.symbol(ir::kReplaysSymbol);
    details_.lean = function_.hasLeanVariant ? sizes_.symbol(ir::kLeanSymbol) : kn::kNoSlot;
    details_.unbounded = sizes_.symbol(ir::kUnboundedSymbol);
    details_.stretchCount = function_.stretchCount;
    describeSizesOfDims();
    entry_.loop_count = function_.tapes.size();
    details_.tapes = table(function_.tapes, [&](const ir::Tape& tape) { return describeTape(tape); });
    describeWorkspace();
    describeCopies();
    describeRecomputations();
    describeKernels();
    details_.program = storage_.array(sizes_.program());
    details_.failureCount = layout_.failureSites.size();
    details_.failures = table(layout_.failureSites, [&](const auto& site) { return describeFailure(site); });
    entry_.details = storage_.object(details_);
    return entry_;
  }

 private:
  template <class Item, class Describe>
  const std::invoke_result_t<Describe, const Item&>* table(const std::vector<Item>& items,
                                                           Describe describe) {
    std::vector<std::invoke_result_t<Describe, const Item&>> rows;
    rows.reserve(items.size());
    for (const Item& item : items) rows.push_back(describe(item));
    return storage_.array(std::move(rows));
  }

  const char* placeOf(const ir::Origin& origin) {
    return storage_.text((origin.span.file != nullptr ? origin.span : function_.span).place());
  }

  /// The program's first part, which the planner does not repeat for each plan that it tries.
  void describeSizesOfDims() {
    entry_.dim_count = function_.dims.size();
    entry_.dims = table(function_.dims, [&](const ir::Dim& dim) {
      return kiln_dim{storage_.text(dim.name), dim.position, dim.fixed.value_or(-1)};
    });
    entry_.argument_count = function_.arguments.size();
    entry_.arguments =
        table(function_.arguments, [&](const ir::Port& port) { return describeArgument(port); });
    entry_.result_count = function_.results.size();
    entry_.results =
        table(function_.results, [&](const ir::Port& port) { return describeOutput(port.name, port.type); });
    entry_.layer_output_count = function_.layerOutputs.size();
    entry_.layer_outputs = table(function_.layerOutputs, [&](const std::pair<int, ir::Type>& output) {
      return kiln_layer_output{output.first, describeOutput("", output.second)};
    });
    const auto bytesOf = [&](const ir::Port& port) { return sizes_.bytes(port.type); };
    details_.argumentBytes = table(function_.arguments, bytesOf);
    details_.resultBytes = table(function_.results, bytesOf);
    entry_.slot_count = sizes_.slotCount();
  }

  kiln_axis describeAxis(const ir::Size& size, Slot slot) {
    const std::string* dim = size.asSymbol();
    return {storage_.text(size.str()), size.asConstant().value_or(-1),
            dim != nullptr ? sizes_.symbol(*dim) : -1, slot};
  }

  kiln_tensor describeArgument(const ir::Port& port) {
    const kiln_axis* axes = table(
        port.type.shape, [&](const ir::Size& size) { return describeAxis(size, sizes_.compile(size)); });
    kiln_tensor tensor = {storage_.text(port.name), toAbi(port.type.dtype), port.type.rank(), axes, nullptr};
    if (port.defaultValue) {
      uint64_t bits = 0;
      std::memcpy(&bits, port.defaultValue->bytes().data(), ir::bytesOf(port.type.dtype));
      tensor.default_value = storage_.object(bits);
    }
    return tensor;
  }

  /// The entry's own checks refuse a negative size, and can name its line.
  kiln_tensor describeOutput(const std::string& name, const ir::Type& type) {
    const kiln_axis* axes =
        table(type.shape, [&](const ir::Size& size) { return describeAxis(size, sizes_.extent(size)); });
    return {storage_.text(name), toAbi(type.dtype), type.rank(), axes, nullptr};
  }

  void requireKnownBeforeScheduling(const ir::Size& steps) const {
    std::set<std::string> symbols;
    ir::collectSymbols(steps, symbols);
    for (const std::string& symbol : symbols) {
      if (sizes_.symbol(symbol) < entry_.dim_count || symbol == ir::kQuotaSymbol ||
          symbol == ir::kLeanSymbol || symbol == ir::kUnboundedSymbol)
        continue;
      throw InternalError("the length of a checkpointed loop depends on `{}`", symbol);
    }
  }

  kn::TapeDetails describeTape(const ir::Tape& tape) {
    const bool stores = !tape.segment.empty();
    if (stores) requireKnownBeforeScheduling(tape.steps);
    return {.source = placeOf(tape.origin),
            .steps = sizes_.extent(tape.steps),
            .stepBytes = sizes_.extent(tape.stepBytes),
            .snapshotBytes = sizes_.extent(tape.snapshotBytes),
            .segment = stores ? sizes_.symbol(tape.segment) : kn::kNoSlot,
            .snapshots = stores ? sizes_.symbol(tape.slots) : kn::kNoSlot,
            .pinnedSegment = tape.pin.every,
            .pinnedSnapshots = tape.pin.slots,
            .firstReaders = sizes_.extent(tape.firstReaders),
            .laterReaders = sizes_.extent(tape.laterReaders)};
  }

  void describeWorkspace() {
    const schedule::Placement placement = placeBuffers(layout_.workspace, sizes_);
    std::vector<kn::BufferDetails> buffers;
    for (const schedule::WorkspaceBuffer& buffer : layout_.workspace.buffers) {
      kn::BufferDetails& row = buffers.emplace_back(describeBuffer(buffer));
      row.bytes = placement.totalBytes[buffers.size() - 1];
      row.offset = placement.offsets[buffers.size() - 1];
      row.born = buffer.lifetime.first;
      row.dies = buffer.lifetime.last;
      row.arena = buffer.arena;
      row.device = layout_.workspace.deviceOf(buffer.arena);
    }
    entry_.buffer_count = buffers.size();
    details_.buffers = storage_.array(std::move(buffers));
    details_.arenaCount = placement.arenaBytes.size();
    details_.arenaBytes = storage_.array(placement.arenaBytes);
    details_.deviceCount = layout_.workspace.deviceCount();
    details_.workspaceBytes = placement.arenaBytes.front();
    for (int device = 1; device < details_.deviceCount; ++device)
      details_.workspaceBytes =
          sizes_.apply(kn::SizeOp::Add, details_.workspaceBytes, placement.arenaBytes[device]);
    details_.planSlotCount = sizes_.slotCount();
  }

  void describeCopies() {
    details_.mailboxCount = layout_.mailboxCount;
    details_.threadedDevices = layout_.threadedDevices;
    details_.uploadCount = layout_.uploads.size();
    details_.uploads = table(layout_.uploads, [](const schedule::Upload& upload) {
      return kn::Upload{upload.argument, upload.device};
    });
    details_.resultDevices = layout_.resultDevices.empty() ? nullptr : storage_.array(layout_.resultDevices);
  }

  /// Work that has no bound before the call runs counts as none.
  Slot describeWork(const ir::Size& amount) {
    std::set<std::string> symbols;
    ir::collectSymbols(amount, symbols);
    const auto isKnown = [&](const std::string& symbol) { return symbols_.contains(symbol); };
    return sizes_.extent(std::ranges::all_of(symbols, isKnown) ? amount : ir::Size());
  }

  /// This and the kernels' work are the program's last part, which no call runs.
  void describeRecomputations() {
    details_.callWork = describeWork(function_.work);
    details_.recomputationCount = function_.recomputations.size();
    details_.recomputations = table(function_.recomputations, [&](const ir::Recomputation& line) {
      return kn::RecomputationDetails{storage_.text(line.place), describeWork(line.bytes),
                                      describeWork(line.work)};
    });
  }

  void describeKernels() {
    entry_.kernel_count = layout_.profileSites.size();
    entry_.kernels = table(layout_.profileSites, [&](const schedule::ProfileSite& site) {
      return kiln_kernel{storage_.text(site.name), placeOf(site.origin)};
    });
    details_.work = table(layout_.profileSites, [&](const schedule::ProfileSite& site) {
      return kn::WorkDetails{describeWork(site.flops), describeWork(site.bytes)};
    });
    details_.workSlotCount = sizes_.slotCount();
  }

  /// Axes past the last that a report can show are folded into that one.
  kn::BufferDetails describeBuffer(const schedule::WorkspaceBuffer& buffer) {
    kn::BufferDetails row = {placeOf(buffer.origin), storage_.text(buffer.name), toAbi(buffer.type.dtype)};
    ir::Shape shape = buffer.type.shape;
    // Where it only continues another buffer, it takes no room of its own.
    if (buffer.continues && !shape.empty()) shape.front() *= 1 - buffer.continues->isSame;
    for (const ir::Size& size : shape) {
      if (row.rank < KILN_MAX_RANK) {
        row.shape[row.rank++] = sizes_.extent(size);
      } else {
        row.shape[row.rank - 1] =
            sizes_.apply(kn::SizeOp::Multiply, row.shape[row.rank - 1], sizes_.extent(size));
      }
    }
    return row;
  }

  kn::FailureDetails describeFailure(const schedule::FailureSite& site) {
    const std::vector<std::string>& pieces = site.message.pieces;
    kn::FailureDetails failure{};
    if (pieces.empty() || pieces.size() > std::size(failure.pieces)) {
      throw InternalError("a check's message has {} pieces", pieces.size());
    }
    failure.pieces[0] = storage_.text(fmt::format("{}: {}", placeOf({site.span}), pieces[0]));
    for (size_t i = 1; i < pieces.size(); ++i) failure.pieces[i] = storage_.text(pieces[i]);
    return failure;
  }

  const ir::Function& function_;
  const schedule::EntryLayout& layout_;
  Storage& storage_;
  schedule::SizeCompiler sizes_;
  std::set<std::string> symbols_;
  kiln_entry entry_{};
  kn::EntryDetails details_{};
};

}  // namespace

kiln_dtype toAbi(ir::DType dtype) {
#define KN_ABI(dtype, name, abi, ...) abi,
  constexpr kiln_dtype kDTypes[] = {KN_DTYPE_TABLE(KN_ABI)};
#undef KN_ABI
  return kDTypes[static_cast<int>(dtype)];
}

kiln_entry describeEntry(const ir::Function& function, const schedule::EntryLayout& layout,
                         Storage& storage) {
  return EntryDescriber(function, layout, storage).describe();
}

}  // namespace kiln::report
