#include "compiler/report/listings.h"

#include <fmt/format.h>

#include <iomanip>
#include <map>
#include <sstream>

#include "compiler/codegen/citations.h"
#include "compiler/ir/printer.h"
#include "compiler/report/kernel_list.h"

namespace kiln::report {
namespace {

/// As the assembler spells it in a string.
std::string escapedName(std::string_view name) {
  std::string escaped;
  for (const unsigned char c : name) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c > '~' ? fmt::format("\\{:03o}", c) : std::string(1, static_cast<char>(c));
  }
  return escaped;
}

/// The model's file that a `.file` directive names, or "". Clang may split the name into a folder and the
/// rest.
std::string fileNamedBy(std::string directive, const ir::Module& module) {
  if (const size_t split = directive.find("\" \""); split != std::string::npos)
    directive.replace(split, 3, "/");
  std::string longest;
  for (const auto& source : module.sources) {
    if (directive.ends_with(escapedName(source->name()) + '"') && source->name().size() > longest.size())
      longest = source->name();
  }
  return longest;
}

}  // namespace

Listing citeSource(const SourceFile& file) {
  Listing listing{file.name(), "kiln"};
  const int count = file.lineAt(file.text().size() - (file.text().ends_with('\n') ? 1 : 0));
  for (int line = 1; line <= count; ++line)
    listing.lines.push_back({std::string(file.lineText(line)), {file.name(), line}});
  return listing;
}

std::vector<CitedLine> citeIr(const ir::Module& module) {
  std::vector<CitedLine> lines;
  for (const ir::Function& function : module.functions) {
    if (!lines.empty()) lines.emplace_back();
    for (const auto& [text, origin] : ir::printLines(function)) {
      lines.push_back({text.substr(0, text.rfind("  # line ")), placeOf(origin)});
    }
  }
  return lines;
}

std::vector<CitedLine> citeCode(std::string_view code) {
  std::vector<CitedLine> lines;
  Place place;
  std::istringstream stream{std::string(code)};
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("#line ")) {
      std::istringstream(line.substr(line.find(' '))) >> place.line >> std::quoted(place.file);
      place.derivative = line.ends_with(codegen::kDerivativeMark);
      continue;
    }
    if (line.empty() || line.starts_with('}')) place = {};
    lines.push_back({std::move(line), place});
  }
  return lines;
}

std::vector<CitedLine> citeAssembly(std::string_view assembly, const ir::Module& module) {
  std::vector<CitedLine> lines;
  std::map<int, std::string> files;
  Place place;
  bool isInFunction = false;
  std::istringstream stream{std::string(assembly)};
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    std::string first;
    int file = 0;
    words >> first;
    if (first == ".file" && words >> file) {
      files[file] = fileNamedBy(line, module);
    } else if (first == ".loc" && words >> file >> place.line) {
      place = files[file].empty() || place.line == 0 ? Place{} : Place{files[file], place.line};
    } else if (first == ".type" && line.ends_with("function")) {
      if (!lines.empty()) lines.emplace_back();
      isInFunction = true;
    } else if (first.starts_with(".Lfunc_end")) {
      isInFunction = false;
    } else if (isInFunction && first.ends_with(':') && (first.starts_with(".LBB") || first[0] != '.')) {
      lines.push_back({first});
    } else if (isInFunction && !first.empty() && first.find_first_of(".#/") != 0) {
      std::string operands;
      std::getline(words >> std::ws, operands);
      lines.push_back({fmt::format("  {:<12} {}", first, operands.substr(0, operands.find(" # "))), place});
    }
  }
  return lines;
}

}  // namespace kiln::report
