#include "compiler/codegen/interface/descriptor.h"

#include <fmt/format.h>

#include <bit>
#include <span>
#include <type_traits>

#include "codegen_templates/library/tables.h"
#include "compiler/codegen/interface/literals.h"

namespace kiln::codegen {
namespace {

/// Text that is already C++.
struct Code {
  std::string text;
};

/// Prints structs as initialisers. What one points to becomes a table, which is defined before it.
class TablePrinter {
 public:
  TablePrinter(std::string& out, TablePool& pool) : out_(out), pool_(pool) {}

  /// Returns the descriptor's address.
  Code print(const Variant& variant) {
    variant_ = &variant;
    return table("kiln_descriptor", variant.descriptor, 1);
  }

  template <class T>
  Code table(std::string_view type, const T* items, int64_t count) {
    if (items == nullptr || count == 0) return {"nullptr"};
    std::string rows;
    for (const T& item : std::span(items, count)) rows += "    " + spell(item) + ",\n";
    const std::string name = fmt::format("kTable{}", tableCount_++);
    out_ += fmt::format("{} const {}[] = {{\n{}}};\n", type, name, rows);
    return {name};
  }

 private:
  /// For rows without pointers. Those of a large model are data, which Clang need not parse.
  template <class T>
  Code numbers(std::string_view type, const T* items, int64_t count) {
    static_assert(std::has_unique_object_representations_v<T>);
    constexpr int64_t kMostRowsSpelled = 1000;
    if (count <= kMostRowsSpelled) return table(type, items, count);
    return {fmt::format("reinterpret_cast<const {}*>(kiln_tables + {})", type,
                        pool_.offsetOf(std::as_bytes(std::span(items, count))))};
  }

  template <class... Fields>
  std::string braces(const Fields&... fields) {
    const std::string words[] = {spell(fields)...};
    return fmt::format("{{{}}}", fmt::join(words, ", "));
  }

  template <class T>
  Code list(const T* items, int count) {
    std::vector<std::string> words;
    for (const T& item : std::span(items, count)) words.push_back(spell(item));
    return {fmt::format("{{{}}}", fmt::join(words, ", "))};
  }

  template <class Enum>
  static Code enumerator(std::string_view type, Enum value) {
    return {fmt::format("{}({})", type, static_cast<int>(value))};
  }

  static std::string spell(const Code& code) { return code.text; }
  static std::string spell(const char* text) { return text != nullptr ? stringLiteral(text) : "nullptr"; }
  static std::string spell(std::signed_integral auto number) { return fmt::to_string(number); }
  static std::string spell(std::unsigned_integral auto number) {
    return fmt::format("{}U", uint64_t{number});
  }
  static std::string spell(kiln_dtype dtype) { return enumerator("kiln_dtype", dtype).text; }
  static std::string spell(double number) {
    return fmt::format("__builtin_bit_cast(double, {:#x}UL)", std::bit_cast<uint64_t>(number));
  }

  std::string spell(const kiln_dim& dim) { return braces(dim.name, dim.position, dim.fixed); }
  std::string spell(const kiln_axis& axis) { return braces(axis.text, axis.constant, axis.dim, axis.slot); }
  std::string spell(const kiln_kernel& kernel) { return braces(kernel.name, kernel.source); }
  std::string spell(const kiln_buffer_use& use) {
    return braces(use.layer, use.first, use.last, use.continues);
  }
  std::string spell(const kiln_layer_output& output) { return braces(output.layer, output.tensor); }

  std::string spell(const kiln_tensor& tensor) {
    return braces(tensor.name, tensor.dtype, tensor.rank, table("kiln_axis", tensor.axes, tensor.rank),
                  table("kn::u64", static_cast<const uint64_t*>(tensor.default_value), 1));
  }

  std::string spell(const kiln_state& state) {
    return braces(state.name, state.dtype, state.rank, list(state.shape, state.rank), state.bytes,
                  state.trainable, state.layer, state.device);
  }

  std::string spell(const kiln_layer& layer) {
    return braces(layer.name, layer.kind, layer.device, layer.parent, layer.parameters,
                  layer.parameter_bytes);
  }

  std::string spell(const kn::SizeStep& step) {
    return braces(enumerator("kn::SizeOp", step.op), step.left, step.right);
  }

  std::string spell(const kn::BufferDetails& buffer) {
    return braces(buffer.source, buffer.name, buffer.dtype, buffer.rank, list(buffer.shape, buffer.rank),
                  buffer.bytes, buffer.offset, buffer.arena, buffer.device, buffer.born, buffer.dies);
  }

  std::string spell(const kn::TapeDetails& tape) {
    return braces(tape.source, tape.steps, tape.stepBytes, tape.snapshotBytes, tape.segment, tape.snapshots,
                  tape.pinnedSegment, tape.pinnedSnapshots, tape.firstReaders, tape.laterReaders);
  }

  std::string spell(const kn::RecomputationDetails& line) {
    return braces(line.source, line.bytes, line.work);
  }

  std::string spell(const kn::Upload& upload) { return braces(upload.argument, upload.device); }
  std::string spell(const kn::WorkDetails& work) { return braces(work.flops, work.bytes); }

  std::string spell(const kn::FailureDetails& failure) {
    return braces(list(failure.pieces, std::size(failure.pieces)));
  }

  std::string spell(const kn::InitialValue& value) {
    return braces(enumerator("kn::Fill", value.fill), value.isShared, value.patternStart, value.patternBytes,
                  value.offset, value.scale);
  }

  Code detailsOf(const kiln_entry& entry) {
    const kn::EntryDetails& details = kn::detailsOf(entry);
    const Code row = {
        braces(Code{variant_->entrySymbols[&entry - variant_->descriptor->entries]}, details.symbolCount,
               details.planSlotCount, details.workSlotCount, details.workers, details.quota, details.replays,
               details.lean, details.unbounded, details.callWork, details.workspaceBytes, details.deviceCount,
               details.arenaCount, details.failureCount, details.uploadCount, details.stretchCount,
               details.recomputationCount,
               numbers("kn::SizeStep", details.program, details.workSlotCount - details.symbolCount),
               table("kn::Slot", details.argumentBytes, entry.argument_count),
               table("kn::Slot", details.resultBytes, entry.result_count),
               table("kn::Slot", details.arenaBytes, details.arenaCount),
               table("kn::BufferDetails", details.buffers, entry.buffer_count),
               table("kn::TapeDetails", details.tapes, entry.loop_count),
               table("kn::RecomputationDetails", details.recomputations, details.recomputationCount),
               table("kn::FailureDetails", details.failures, details.failureCount),
               numbers("kn::WorkDetails", details.work, entry.kernel_count),
               table("kn::Upload", details.uploads, details.uploadCount),
               table("kn::i32", details.resultDevices, entry.result_count), details.mailboxCount,
               details.threadedDevices)};
    return table("kn::EntryDetails", &row, 1);
  }

  std::string spell(const kiln_entry& entry) {
    return braces(entry.name, entry.signature, entry.dim_count, entry.argument_count, entry.result_count,
                  entry.layer_output_count, entry.kernel_count, entry.buffer_count, entry.loop_count,
                  entry.slot_count, table("kiln_dim", entry.dims, entry.dim_count),
                  table("kiln_tensor", entry.arguments, entry.argument_count),
                  table("kiln_tensor", entry.results, entry.result_count),
                  table("kiln_layer_output", entry.layer_outputs, entry.layer_output_count),
                  table("kiln_kernel", entry.kernels, entry.kernel_count), detailsOf(entry));
  }

  Code detailsOf(const kiln_descriptor& model) {
    const kn::ModelDetails& details = kn::detailsOf(model);
    const Code row = {braces(details.cpuLevel, details.gpuCount, details.stateBytes,
                             table("kn::InitialValue", details.initialValues, model.state_count),
                             Code{model.weights_file != nullptr ? "nullptr" : "kiln_weights"},
                             details.weightBytes, details.weightsDigest, details.flushesSubnormals)};
    return table("kn::ModelDetails", &row, 1);
  }

  Code attributionsOf(const kiln_descriptor& model) {
    std::vector<Code> rows;
    for (int i = 0; i < model.entry_count; ++i) {
      const auto& [kernelLayers, bufferUses] = model.attributions[i];
      rows.push_back({braces(numbers("kn::i32", kernelLayers, model.entries[i].kernel_count),
                             numbers("kiln_buffer_use", bufferUses, model.entries[i].buffer_count))});
    }
    return table("kiln_attribution", rows.data(), model.entry_count);
  }

  std::string spell(const kiln_descriptor& model) {
    return braces(Code{"KILN_ABI_VERSION"}, Code{"sizeof(kiln_descriptor)"}, model.name, model.target,
                  model.cpu, model.kiln_version, model.entry_count, model.state_count, model.layer_count,
                  model.device_count, table("kiln_entry", model.entries, model.entry_count),
                  table("kiln_state", model.states, model.state_count),
                  table("kiln_layer", model.layers, model.layer_count),
                  table("const char*", model.devices, model.device_count), Code{"&kn::kShell"},
                  detailsOf(model), table("kn::u32", model.state_flags, model.state_count),
                  model.weights_file, attributionsOf(model));
  }

  std::string& out_;
  TablePool& pool_;
  const Variant* variant_ = nullptr;
  int tableCount_ = 0;
};

}  // namespace

std::string printDescriptors(const std::vector<Variant>& variants, TablePool& tables) {
  std::string out;
  for (const Variant& variant : variants) {
    for (const std::string& symbol : variant.entrySymbols)
      out += fmt::format("KN_SHARED void {}(kn::Call&);\n", symbol);
  }
  out += "\nnamespace {\n\n";
  TablePrinter printer(out, tables);
  std::vector<Code> descriptors;
  descriptors.reserve(variants.size());
  for (const Variant& variant : variants) descriptors.push_back(printer.print(variant));
  const Code choices = printer.table("const kiln_descriptor*", descriptors.data(), descriptors.size());
  out += fmt::format("\nconst kiln_descriptor* descriptor() {{ return kn::chooseDescriptor({}, {}); }}\n",
                     choices.text, variants.size());
  return out + "\n}  // namespace\n";
}

}  // namespace kiln::codegen
