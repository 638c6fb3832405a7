#include "compiler/toolchain/formatter.h"

#include <clang/Format/Format.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/diagnostic.h"

namespace kiln::toolchain {
namespace {

constexpr int kColumns = 100;
/// The formatter searches for the best breaks, which in a longer line can take minutes.
constexpr size_t kLongestFormatted = 1500;

clang::format::FormatStyle generatedStyle() {
  clang::format::FormatStyle style = clang::format::getGoogleStyle(clang::format::FormatStyle::LK_Cpp);
  style.ColumnLimit = kColumns;
  style.DerivePointerAlignment = false;
  style.ReflowComments = false;
  style.BreakStringLiterals = false;
  style.AllowShortFunctionsOnASingleLine = clang::format::FormatStyle::SFS_None;
  style.AttributeMacros.emplace_back("KN_KERNEL");
  return style;
}

/// A statement, or the line that opens a block, inside as many blocks as its indentation says. Given a whole
/// file with many ranges, the formatter takes quadratic time.
std::string brokenUp(llvm::StringRef line, const clang::format::FormatStyle& style) {
  std::string opening;
  for (size_t indent = 0; indent < line.find_first_not_of(' '); indent += style.IndentWidth)
    opening += indent == 0 ? "void f() {\n" : std::string(indent, ' ') + "{\n";
  const std::string code = opening + line.str();
  const clang::tooling::Range range(opening.size(), line.size());
  auto formatted = clang::tooling::applyAllReplacements(code, clang::format::reformat(style, code, range));
  if (!formatted) throw InternalError("the formatter failed: {}", llvm::toString(formatted.takeError()));
  return formatted->starts_with(opening) ? formatted->substr(opening.size()) : line.str();
}

}  // namespace

/// The printer has indented every line, so only those that are too long need work.
std::string formatCode(const std::string& code) {
  const clang::format::FormatStyle style = generatedStyle();
  std::vector<std::string> lines;
  for (const llvm::StringRef line : llvm::split(code, '\n')) {
    const bool isCode = !line.starts_with("#") && !line.ltrim().starts_with("//");
    const bool isWhole = line.ends_with(";") || line.ends_with("{") || line.ends_with("}");
    const bool needsBreaks = isCode && isWhole && line.size() > kColumns && line.size() <= kLongestFormatted;
    lines.push_back(needsBreaks ? brokenUp(line, style) : line.str());
  }
  return llvm::join(lines, "\n");
}

}  // namespace kiln::toolchain
