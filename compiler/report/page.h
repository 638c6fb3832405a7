#pragma once

#include <string>
#include <string_view>

namespace kiln::report {

/// The page of `kiln inspect --emit html`, with its styles and scripts inside it. All that it says of a model
/// is in `json`, which the scripts show only as text. page/main.js describes it.
std::string renderPage(std::string_view json);

}  // namespace kiln::report
