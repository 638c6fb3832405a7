#include "compiler/report/page.h"

#include "compiler/toolchain/embedded.h"

namespace kiln::report {
namespace {

/// Without a `<`, nothing in it can end its element or open a comment.
std::string safeInScript(std::string_view json) {
  std::string safe;
  safe.reserve(json.size());
  for (const char c : json) c == '<' ? safe += "\\u003c" : safe += c;
  return safe;
}

}  // namespace

/// In page.html, `{{data}}` stands for the JSON and `{{name}}` for the file of that name.
std::string renderPage(std::string_view json) {
  const auto contentsOf = [](std::string_view name) {
    return toolchain::findFile(toolchain::pageFiles(), name).value();
  };
  std::string page;
  std::string_view rest = contentsOf("page.html");
  for (size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    const size_t close = rest.find("}}", open);
    const std::string_view name = rest.substr(open + 2, close - open - 2);
    page += rest.substr(0, open);
    page += name == "data" ? safeInScript(json) : std::string(contentsOf(name));
    rest.remove_prefix(close + 2);
  }
  return page.append(rest);
}

}  // namespace kiln::report
