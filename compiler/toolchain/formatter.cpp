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
  style.StatementMacros = {"KN_ROLLED", "KN_UNROLLED"};
  return style;
}

/// The printer has indented every line, so only those that are too long need work.
std::vector<clang::tooling::Range> longLines(llvm::StringRef code) {
  std::vector<clang::tooling::Range> ranges;
  for (const llvm::StringRef line : llvm::split(code, '\n')) {
    const bool isCode = !line.starts_with("#") && !line.ltrim().starts_with("//");
    if (isCode && line.size() > kColumns && line.size() <= kLongestFormatted)
      ranges.emplace_back(line.data() - code.data(), line.size());
  }
  return ranges;
}

}  // namespace

std::string formatCode(const std::string& code) {
  const std::vector<clang::tooling::Range> ranges = longLines(code);
  if (ranges.empty()) return code;
  auto formatted =
      clang::tooling::applyAllReplacements(code, clang::format::reformat(generatedStyle(), code, ranges));
  if (!formatted) throw InternalError("the formatter failed: {}", llvm::toString(formatted.takeError()));
  return std::move(*formatted);
}

}  // namespace kiln::toolchain
