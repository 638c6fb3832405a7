#include "compiler/onnx/model.h"

#include <string_view>

#include "compiler/onnx/names.h"

namespace kiln::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<ir::DType> dtype;
};

/// By ONNX's numbers, which go further than those of the library that Kiln is built with.
constexpr ElementType kElementTypes[] = {{"undefined"},
                                         {"float", ir::DType::F32},
                                         {"uint8", ir::DType::U8},
                                         {"int8"},
                                         {"uint16"},
                                         {"int16"},
                                         {"int32", ir::DType::I32},
                                         {"int64", ir::DType::I64},
                                         {"string"},
                                         {"bool", ir::DType::Bool},
                                         {"float16"},
                                         {"double", ir::DType::F64},
                                         {"uint32"},
                                         {"uint64"},
                                         {"complex64"},
                                         {"complex128"},
                                         {"bfloat16"},
                                         {"float8e4m3fn"},
                                         {"float8e4m3fnuz"},
                                         {"float8e5m2"},
                                         {"float8e5m2fnuz"},
                                         {"uint4"},
                                         {"int4"}};

bool isListed(int64_t elementType) { return elementType >= 0 && elementType < std::ssize(kElementTypes); }

}  // namespace

std::optional<ir::DType> dtypeOf(int64_t elementType) {
  return isListed(elementType) ? kElementTypes[elementType].dtype : std::nullopt;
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
