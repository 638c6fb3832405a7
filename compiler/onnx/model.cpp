#include "compiler/onnx/model.h"

#include <algorithm>
#include <string_view>

#include "compiler/onnx/names.h"

namespace kiln::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<ir::DType> dtype;
  std::optional<CodeType> codes;
};

/// By ONNX's numbers, which go further than those of the library that Kiln is built with.
constexpr ElementType kElementTypes[] = {{"undefined"},
                                         {"float", ir::DType::F32},
                                         {"uint8", ir::DType::U8, CodeType{8, false}},
                                         {"int8", ir::DType::I8, CodeType{8, true}},
                                         {"uint16", {}, CodeType{16, false}},
                                         {"int16", {}, CodeType{16, true}},
                                         {"int32", ir::DType::I32},
                                         {"int64", ir::DType::I64},
                                         {"string"},
                                         {"bool", ir::DType::Bool},
                                         {"float16", ir::DType::F16},
                                         {"double", ir::DType::F64},
                                         {"uint32"},
                                         {"uint64"},
                                         {"complex64"},
                                         {"complex128"},
                                         {"bfloat16", ir::DType::BF16},
                                         {"float8e4m3fn"},
                                         {"float8e4m3fnuz"},
                                         {"float8e5m2"},
                                         {"float8e5m2fnuz"},
                                         {"uint4", {}, CodeType{4, false}},
                                         {"int4", {}, CodeType{4, true}},
                                         {"float4e2m1"},
                                         {"float8e8m0"},
                                         {"uint2", {}, CodeType{2, false}},
                                         {"int2", {}, CodeType{2, true}}};

bool isListed(int64_t elementType) { return elementType >= 0 && elementType < std::ssize(kElementTypes); }

}  // namespace

std::optional<ir::DType> dtypeOf(int64_t elementType) {
  return isListed(elementType) ? kElementTypes[elementType].dtype : std::nullopt;
}

int64_t elementTypeOf(ir::DType dtype) {
  return std::ranges::find(kElementTypes, std::optional(dtype), &ElementType::dtype) - kElementTypes;
}

std::optional<CodeType> codeTypeOf(int64_t elementType) {
  return isListed(elementType) ? kElementTypes[elementType].codes : std::nullopt;
}

std::string nameOfElementType(int64_t elementType) {
  return isListed(elementType) ? std::string(kElementTypes[elementType].name)
                               : "element type " + std::to_string(elementType);
}

Span Model::spanOf(const Node& node) const {
  return {listing.get(), node.listedAt, static_cast<uint32_t>(node.listedAt + printable(node.name).size())};
}

std::vector<std::shared_ptr<const SourceFile>> Model::sources() const {
  std::vector<std::shared_ptr<const SourceFile>> files{listing};
  for (const std::string& path : dataFiles) files.push_back(std::make_shared<const SourceFile>(path, ""));
  return files;
}

std::vector<const Graph*> subgraphsOf(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes)
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute))
      graphs.push_back(graph->get());
  return graphs;
}

}  // namespace kiln::onnx
