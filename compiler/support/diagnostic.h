#pragma once

#include <fmt/core.h>

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "compiler/support/source.h"

namespace kiln {

/// A fault in the user's model. It is rendered when made, so it may outlive the files that it cites.
class Diagnostic : public std::exception {
 public:
  template <class... Args>
  Diagnostic(Span span, fmt::format_string<Args...> format, Args&&... args) {
    append(span, "error", fmt::format(format, std::forward<Args>(args)...));
  }

  /// Cites another place that is involved. With an empty span, it adds advice.
  template <class... Args>
  Diagnostic& note(Span span, fmt::format_string<Args...> format, Args&&... args) {
    append(span, "note", fmt::format(format, std::forward<Args>(args)...));
    return *this;
  }

  /// `file:line:column: error: …`, the source line and a caret; then the same for each note.
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  void append(Span span, std::string_view severity, const std::string& message);

  std::string text_;
};

/// A fault in how the compiler was asked to work: an unknown CPU or pass, say.
class OptionError : public std::invalid_argument {
 public:
  template <class... Args>
  explicit OptionError(fmt::format_string<Args...> format, Args&&... args)
      : std::invalid_argument(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A fault in Kiln itself.
class InternalError : public std::logic_error {
 public:
  template <class... Args>
  explicit InternalError(fmt::format_string<Args...> format, Args&&... args)
      : std::logic_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace kiln
