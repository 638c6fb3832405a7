#include "compiler/codegen/interface/c_api.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <vector>

namespace kiln::codegen {
namespace {

constexpr const char* kCTypes[] = {"bool",   "uint8_t",  "int32_t",  "int64_t", "float",
                                   "double", "uint16_t", "uint16_t", "int8_t"};

/// A function that every library has. `{0}` is the library's name, and `{1}` the type of its instances.
struct Service {
  const char* comment;
  const char* prototype;
  const char* body;
};

constexpr Service kServices[] = {
    {"`options` may be null. On failure `*model` is null, and {0}_kiln_error(NULL) says why.",
     "kiln_status {0}_kiln_open(const kiln_options *options, {1} **model)",
     "kn::kShell.open(descriptor(), options, model)"},
    {"Stops the instance's threads and frees its memory. Null is allowed.", "void {0}_kiln_close({1} *model)",
     "kn::kShell.close(model)"},
    {"Why the instance's last failed operation failed.", "const char *{0}_kiln_error(const {1} *model)",
     "kn::kShell.error(model)"},
    {"The workspace that a call of the named entry would take, with its dims in the order of its prototype.",
     "kiln_status {0}_kiln_workspace_size({1} *model, const char *entry, const int64_t *dims, int64_t "
     "*bytes)",
     "kn::workspaceSizeByName(model, entry, dims, bytes)"},
    {"Gives the workspace back. The next call takes a new one.",
     "void {0}_kiln_release_workspace({1} *model)", "kn::kShell.release_workspace(model)"},
    {"Copies a param or state out, by its dotted name. `bytes` must be its whole size.",
     "kiln_status {0}_kiln_read_state({1} *model, const char *name, void *data, size_t bytes)",
     "kn::kShell.read_state(model, name, data, bytes)"},
    {"Copies a param or state in.",
     "kiln_status {0}_kiln_write_state({1} *model, const char *name, const void *data, size_t bytes)",
     "kn::kShell.write_state(model, name, data, bytes)"},
    {"Describes the model. Its functions take an instance cast to `kiln_model *`.",
     "const kiln_descriptor *{0}_kiln_descriptor(void)", "descriptor()"},
};

constexpr const char* kHeader =
    R"(/* The model `{0}`, built by Kiln {1}. Tensors are dense, row-major, and by default in host memory. */
#ifndef KILN_MODEL_{0}_H
#define KILN_MODEL_{0}_H

#include <stdbool.h>

{2}
#ifdef __cplusplus
extern "C" {{
#endif

{3}
#ifdef __cplusplus
}}
#endif

#endif /* KILN_MODEL_{0}_H */
)";

struct Parameter {
  enum class Kind { Dim, Scalar, Tensor, Result };
  Kind kind;
  const char* name;
  kiln_dtype dtype;

  std::string type() const {
    const bool isPointer = kind == Kind::Tensor || kind == Kind::Result;
    return fmt::format("{}{} {}", kind == Kind::Tensor ? "const " : "", kCTypes[dtype], isPointer ? "*" : "");
  }
};

/// Those after the instance.
std::vector<Parameter> parametersOf(const kiln_entry& entry) {
  using Kind = Parameter::Kind;
  std::vector<Parameter> parameters;
  for (const kiln_dim& dim : std::span(entry.dims, entry.dim_count))
    parameters.push_back({Kind::Dim, dim.name, KILN_I64});
  for (const kiln_tensor& argument : std::span(entry.arguments, entry.argument_count)) {
    parameters.push_back({argument.rank == 0 ? Kind::Scalar : Kind::Tensor, argument.name, argument.dtype});
  }
  for (const kiln_tensor& result : std::span(entry.results, entry.result_count)) {
    parameters.push_back({Kind::Result, result.name, result.dtype});
  }
  return parameters;
}

/// Where an entry's function takes its tensors.
enum class Memory { Host, Any };

std::vector<Memory> memoriesOf(const kiln_descriptor& model) {
  if (model.target == std::string_view("cuda")) return {Memory::Host, Memory::Any};
  return {Memory::Host};
}

/// No entry's name begins with `kiln_`, so the second kind collides with none.
std::string functionName(const kiln_descriptor& model, const kiln_entry& entry, Memory memory) {
  return memory == Memory::Host ? fmt::format("{}_{}", model.name, entry.name)
                                : fmt::format("{}_kiln_{}_on_device", model.name, entry.name);
}

std::string describe(const kiln_entry& entry, Memory memory) {
  if (memory == Memory::Any)
    return "The same, with each pointer to the host's memory or a GPU's, after the work of a cudaStream_t.";
  std::string out = entry.signature;
  for (const kiln_dim& dim : std::span(entry.dims, entry.dim_count)) {
    if (dim.fixed >= 0) out += fmt::format("\n * {} must be {}.", dim.name, dim.fixed);
  }
  return out;
}

/// Names stand in comments, since any of them might be a keyword or a macro where the header is included.
std::string declare(const kiln_descriptor& model, const kiln_entry& entry, Memory memory,
                    const std::string& instanceType) {
  std::string out = fmt::format("/* {} */\nkiln_status {}(\n    {} *model", describe(entry, memory),
                                functionName(model, entry, memory), instanceType);
  for (const Parameter& parameter : parametersOf(entry)) {
    const std::string type = parameter.type();
    out += fmt::format(",\n    {}{}/* {} */", type, type.ends_with('*') ? " " : "", parameter.name);
  }
  return out + (memory == Memory::Any ? ",\n    void * /* stream */);\n" : ");\n");
}

std::string define(const kiln_descriptor& model, int index, Memory memory) {
  const kiln_entry& entry = model.entries[index];
  std::string parameters;
  std::string dims;
  std::string arguments;
  std::string results;
  int number = 0;
  for (const Parameter& parameter : parametersOf(entry)) {
    using Kind = Parameter::Kind;
    std::string& list = parameter.kind == Kind::Dim      ? dims
                        : parameter.kind == Kind::Result ? results
                                                         : arguments;
    parameters += fmt::format(", {}p{}", parameter.type(), number);
    list += fmt::format("{}p{}, ", parameter.kind == Kind::Scalar ? "&" : "", number++);
  }
  const bool hasStream = memory == Memory::Any;
  return fmt::format(
      "kiln_status {}(kiln_model *model{}{}) {{\n"
      "  const int64_t dims[] = {{{}0}};\n"
      "  const void *const arguments[] = {{{}nullptr}};\n"
      "  void *const results[] = {{{}nullptr}};\n"
      "  return kn::callByNumber(model, {}, dims, arguments, results{});\n"
      "}}\n",
      functionName(model, entry, memory), parameters, hasStream ? ", void *stream" : "", dims, arguments,
      results, index, hasStream ? ", stream" : "");
}

}  // namespace

std::string printHeader(const kiln_descriptor& model, std::string_view abiHeader) {
  const std::span entries(model.entries, model.entry_count);
  // An entry called `model` takes the name that the typedef would have.
  const bool needsTag = std::any_of(entries.begin(), entries.end(), [](const kiln_entry& entry) {
    return entry.name == std::string_view("model");
  });
  const std::string type = fmt::format("{}{}_model", needsTag ? "struct " : "", model.name);
  std::string declarations = needsTag ? type + ";\n" : fmt::format("typedef struct {0} {0};\n", type);
  for (const kiln_entry& entry : entries) {
    for (const Memory memory : memoriesOf(model)) declarations += '\n' + declare(model, entry, memory, type);
  }
  for (const Service& service : kServices) {
    const std::string pattern = fmt::format("\n/* {} */\n{};\n", service.comment, service.prototype);
    declarations += fmt::format(fmt::runtime(pattern), model.name, type);
  }
  return fmt::format(kHeader, model.name, model.kiln_version, abiHeader, declarations);
}

std::string printExports(const kiln_descriptor& model) {
  std::string out = "\n#pragma GCC visibility push(default)\nextern \"C\" {\n\n";
  for (int i = 0; i < model.entry_count; ++i) {
    for (const Memory memory : memoriesOf(model)) out += define(model, i, memory);
  }
  for (const Service& service : kServices) {
    out += fmt::format("{} {{ return {}; }}\n",
                       fmt::format(fmt::runtime(service.prototype), model.name, "kiln_model"), service.body);
  }
  return out + "\n}\n#pragma GCC visibility pop\n";
}

}  // namespace kiln::codegen
