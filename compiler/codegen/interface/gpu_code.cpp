#include "compiler/codegen/interface/gpu_code.h"

#include <fmt/format.h>

#include "compiler/codegen/interface/literals.h"

namespace kiln::codegen {

std::string printGpuCode(const GpuCode& code) {
  std::string out = "#include \"codegen_templates/cuda/host/gpu_call.h\"\n\n";
  out += "extern \"C\" KN_SHARED const kn::u8 kiln_tables[];\n\n";
  std::string images;
  for (size_t i = 0; i < code.imagePaths.size(); ++i) {
    const std::string symbol = fmt::format("kiln_image_{}", i);
    out += includedFile(symbol, code.imagePaths[i]);
    images += symbol + ", ";
  }
  std::string kernels;
  for (const std::string& kernel : code.kernels) kernels += fmt::format("    {},\n", stringLiteral(kernel));
  return out +
         fmt::format(
             "static const void* const kImages[] = {{{}nullptr}};\n"
             "static const char* const kKernels[] = {{\n{}    nullptr}};\n\n"
             "const kn::GpuCode kn::kGpuCode = {{{}, {}, kImages, {}, kKernels, {}, {}, kiln_tables, {}}};\n",
             images, kernels, stringLiteral(fmt::to_string(fmt::join(code.architectures, ", "))),
             code.imagePaths.size(), code.kernels.size(), code.vendorLibraries, code.allowsTf32,
             code.tableBytes);
}

}  // namespace kiln::codegen
