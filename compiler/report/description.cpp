#include "compiler/report/description.h"

#include "codegen_templates/library/memory_report.h"
#include "compiler/report/entry_description.h"

namespace kiln::report {
namespace {

constexpr kiln_functions kWithoutInstance = {
    .size = sizeof(kiln_functions), .evaluate_sizes = kn::evaluateSizes, .plan_memory = kn::planMemory};

const char* deviceName(const ir::Module& module, int device, Storage& storage) {
  return storage.text(module.devices.empty() ? "" : module.devices[device]);
}

std::vector<kiln_state> describeStates(const ir::Module& module, Storage& storage) {
  std::vector<kiln_state> states;
  for (const ir::StoredTensor& tensor : module.stored) {
    kiln_state& state =
        states.emplace_back(kiln_state{.name = storage.text(tensor.name),
                                       .dtype = toAbi(tensor.type.dtype),
                                       .bytes = ir::bytesOf(tensor.type.dtype),
                                       .trainable = tensor.trainable ? 1 : 0,
                                       .layer = tensor.origin.layer,
                                       .device = deviceName(module, tensor.origin.device, storage)});
    for (const ir::Size& size : tensor.type.shape) {
      state.shape[state.rank++] = size.constantTerm();
      state.bytes = kn::multiplySizes(state.bytes, size.constantTerm());
    }
  }
  return states;
}

std::vector<kiln_layer> describeLayers(const ir::Module& module, const std::vector<kiln_state>& states,
                                       Storage& storage) {
  std::vector<kiln_layer> layers;
  layers.reserve(module.layers.size());
  for (const ir::Layer& layer : module.layers) {
    layers.push_back({storage.text(layer.name), storage.text(layer.kind),
                      deviceName(module, layer.device, storage), layer.parent});
  }
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i].trainable == 0 || states[i].layer < 0) continue;
    kiln_layer& layer = layers[states[i].layer];
    layer.parameters =
        kn::addSizes(layer.parameters, states[i].bytes / ir::bytesOf(module.stored[i].type.dtype));
    layer.parameter_bytes = kn::addSizes(layer.parameter_bytes, states[i].bytes);
  }
  return layers;
}

std::vector<uint32_t> describeStateFlags(const ir::Module& module) {
  std::vector<uint32_t> flags;
  flags.reserve(module.stored.size());
  for (const ir::StoredTensor& tensor : module.stored) flags.push_back(tensor.frozen ? KILN_STATE_FROZEN : 0);
  for (const ir::Function& function : module.functions) {
    for (const int written : function.writes) flags[written] |= KILN_STATE_UPDATED;
  }
  return flags;
}

kn::InitialValue drawnValueOf(const ir::Initializer& initializer) {
  using Kind = ir::Initializer::Kind;
  if (initializer.kind == Kind::Seed) return {kn::Fill::Seed};
  return {.fill = initializer.kind == Kind::Normal ? kn::Fill::Normal : kn::Fill::Uniform,
          .offset = initializer.offset,
          .scale = initializer.scale};
}

std::vector<kn::InitialValue> initialValuesOf(const ir::Module& module, const std::vector<kiln_state>& states,
                                              const std::vector<uint32_t>& flags,
                                              const WeightLayout& weights) {
  // Less than a page is not worth an allocation of its own when the host writes it.
  constexpr int64_t kLeastSharedBytes = 4096;
  std::vector<kn::InitialValue> values;
  for (size_t i = 0; i < weights.ranges.size(); ++i) {
    if (const std::optional<WeightLayout::Range>& range = weights.ranges[i]) {
      const bool isShared = range->bytes == states[i].bytes && range->bytes >= kLeastSharedBytes &&
                            (flags[i] & KILN_STATE_UPDATED) == 0;
      values.push_back({kn::Fill::Repeat, isShared, range->start, range->bytes});
    } else {
      values.push_back(drawnValueOf(module.stored[i].initializer));
    }
  }
  return values;
}

kiln_attribution describeAttribution(const schedule::EntryLayout& layout, Storage& storage) {
  std::vector<int32_t> kernelLayers;
  kernelLayers.reserve(layout.profileSites.size());
  for (const schedule::ProfileSite& site : layout.profileSites) kernelLayers.push_back(site.origin.layer);
  std::vector<kiln_buffer_use> uses;
  uses.reserve(layout.workspace.buffers.size());
  for (const schedule::WorkspaceBuffer& buffer : layout.workspace.buffers) {
    uses.push_back({buffer.origin.layer, buffer.lifetime.first, buffer.lifetime.last,
                    buffer.continues ? buffer.continues->buffer : -1});
  }
  return {storage.array(std::move(kernelLayers)), storage.array(std::move(uses))};
}

}  // namespace

std::string_view kilnVersion() { return KILN_VERSION; }

Description::Description(const ir::Module& module, const std::vector<const schedule::EntryLayout*>& layouts,
                         const BuildFacts& facts) {
  std::vector<kiln_entry> entries;
  entries.reserve(layouts.size());
  std::vector<kiln_attribution> attributions;
  attributions.reserve(layouts.size());
  for (size_t i = 0; i < layouts.size(); ++i) {
    entries.push_back(describeEntry(module.functions[i], *layouts[i], storage_));
    attributions.push_back(describeAttribution(*layouts[i], storage_));
  }
  std::vector<const char*> devices;
  devices.reserve(module.devices.size());
  for (const std::string& device : module.devices) devices.push_back(storage_.text(device));

  const std::vector<kiln_state> states = describeStates(module, storage_);
  const std::vector<uint32_t> flags = describeStateFlags(module);
  const bool isExternal = !facts.weights.file.empty();
  kn::ModelDetails details = {
      .cpuLevel = facts.cpuLevel,
      .gpuCount = facts.target == TargetKind::Cuda ? std::max<int>(devices.size(), 1) : 0,
      .initialValues = storage_.array(initialValuesOf(module, states, flags, facts.weights)),
      .weightBytes = facts.weights.bytes,
      .weightsDigest = storage_.text(facts.weights.digest),
      .flushesSubnormals = facts.flushesSubnormals};
  for (const kiln_state& state : states) details.stateBytes = kn::addSizes(details.stateBytes, state.bytes);

  descriptor_ = storage_.object(
      kiln_descriptor{.abi_version = KILN_ABI_VERSION,
                      .size = sizeof(kiln_descriptor),
                      .name = storage_.text(facts.name),
                      .target = nameOf(facts.target),
                      .cpu = storage_.text(facts.cpu),
                      .kiln_version = KILN_VERSION,
                      .entry_count = static_cast<int32_t>(entries.size()),
                      .state_count = static_cast<int32_t>(states.size()),
                      .layer_count = static_cast<int32_t>(module.layers.size()),
                      .device_count = static_cast<int32_t>(devices.size()),
                      .entries = storage_.array(entries),
                      .states = storage_.array(states),
                      .layers = storage_.array(describeLayers(module, states, storage_)),
                      .devices = storage_.array(devices),
                      .functions = &kWithoutInstance,
                      .details = storage_.object(details),
                      .state_flags = storage_.array(flags),
                      .weights_file = isExternal ? storage_.text(facts.weights.file) : nullptr,
                      .attributions = storage_.array(attributions)});
}

}  // namespace kiln::report
