#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/graph.h"

// How generated code points back at the model. Nothing in a file's name or text can escape into the code.

namespace kiln::codegen {

enum class Citations : uint8_t {
  Comments,    // For people.
  Directives,  // Comments, and a `#line` before every line: for debuggers, profilers and the report.
};

/// The start of the line on which a span begins, without its indentation.
std::string excerptOf(const Span& span);

/// `// model.kiln:12: y = exp(x)`, or without the source's text; "" for nowhere.
std::string commentFor(const ir::Origin& origin, bool withText = true);

/// `#line 12 "model.kiln"` and a newline; "" for nowhere.
std::string directiveFor(const ir::Origin& origin);

/// What ends the directive of a derivative's code.
inline constexpr std::string_view kDerivativeMark = "  // derivative";

}  // namespace kiln::codegen
