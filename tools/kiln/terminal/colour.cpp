#include "tools/kiln/terminal/colour.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "compiler/support/source.h"

namespace kiln::cli {
namespace {

/// Only the terminal's own eight colours, which suit its background.
constexpr const char* kStyleCodes[] = {"1", "2", "1;31", "1;35", "1;36", "32", "34", "36"};

constexpr std::pair<std::string_view, Style> kSeverities[] = {
    {"error: ", Style::Error}, {"warning: ", Style::Warning}, {"note: ", Style::Note}};

constexpr std::string_view kCodeKeywords =
    " auto break carry collect const constexpr define each else fn for if join loop next param return state "
    "static"
    " tile using void yield ";

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return value ? value : "";
}

bool wantsColour(std::FILE* stream) {
  if (!setting("NO_COLOR").empty()) return false;
  if (!setting("CLICOLOR_FORCE").empty() && setting("CLICOLOR_FORCE") != "0") return true;
  return isatty(fileno(stream)) != 0 && setting("TERM") != "dumb";
}

bool continuesToken(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '%'; }

}  // namespace

Painter::Painter(std::FILE* stream) : usesColour_(wantsColour(stream)) {}

std::string Painter::operator()(Style style, std::string_view text) const {
  if (!usesColour_ || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kStyleCodes[static_cast<int>(style)], text);
}

std::string Painter::diagnostic(std::string_view text) const {
  std::string painted;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    painted += diagnosticLine(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return painted + diagnosticLine(text);
}

std::string Painter::diagnosticLine(std::string_view line) const {
  if (const size_t bar = line.find_first_not_of(" 0123456789");
      bar > 0 && bar < line.size() && line[bar] == '|') {
    const std::string_view shown = line.substr(bar + 1);
    const bool isCaret = shown.find_first_not_of(" ^~") == std::string_view::npos;
    return (*this)(Style::Faint, line.substr(0, bar + 1)) +
           (isCaret ? (*this)(Style::Good, shown) : std::string(shown));
  }
  const auto placeOf = [&](const auto& severity) { return line.find(severity.first); };
  const auto& [word, style] = *std::ranges::min_element(kSeverities, {}, placeOf);
  const size_t at = line.find(word);
  if (at == std::string_view::npos) return std::string(line);
  return (*this)(Style::Strong, line.substr(0, at)) + (*this)(style, word) +
         std::string(line.substr(at + word.size()));
}

std::string Painter::code(std::string_view text, std::string_view comment) const {
  if (!usesColour_) return std::string(text);
  std::string painted;
  while (!text.empty()) {
    const size_t word = std::find_if_not(text.begin(), text.end(), continuesToken) - text.begin();
    const std::string_view token =
        text.substr(0, text.starts_with(comment) ? text.find('\n') : std::max<size_t>(word, 1));
    if (token.starts_with(comment)) {
      painted += (*this)(Style::Faint, token);
    } else if (std::isdigit(static_cast<unsigned char>(token[0])) != 0) {
      painted += (*this)(Style::Number, token);
    } else {
      const bool isKeyword =
          word > 0 && kCodeKeywords.find(fmt::format(" {} ", token)) != std::string_view::npos;
      painted += isKeyword ? (*this)(Style::Keyword, token) : std::string(token);
    }
    text.remove_prefix(token.size());
  }
  return painted;
}

int widthOf(std::string_view text) {
  int width = countCharacters(text);
  for (size_t at = text.find('\x1b'); at != std::string_view::npos; at = text.find('\x1b', at + 1)) {
    if (const size_t end = text.find('m', at); end != std::string_view::npos)
      width -= static_cast<int>(end + 1 - at);
  }
  return std::max(width, 0);
}

}  // namespace kiln::cli
