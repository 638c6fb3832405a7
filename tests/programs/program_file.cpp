#include "tests/programs/program_file.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace kiln::programs {
namespace {

std::vector<std::string> linesOf(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::optional<std::string> textAfter(const std::string& line, const std::string& marker) {
  const size_t at = line.find(marker);
  return at == std::string::npos ? std::nullopt : std::optional(line.substr(at + marker.size()));
}

/// Reads up to a `->`.
Words readWords(std::istream& text) {
  Words words;
  for (std::string word; text >> word && word != "->";)
    words[word.substr(0, word.find('='))] = textAfter(word, "=").value();
  return words;
}

Expectation readExpectation(const std::string& line, int number) {
  Expectation expectation{.line = number, .nativeOnly = line.starts_with("# expect native:")};
  std::istringstream text(textAfter(line, ":").value());
  text >> expectation.entry;
  expectation.arguments = readWords(text);
  expectation.failure = textAfter(line, "-> fails: ");
  if (!expectation.failure) expectation.results = readWords(text);
  return expectation;
}

}  // namespace

Numbers readNumbers(const std::string& text) {
  Numbers numbers;
  std::vector<int64_t> counts;  // Of the items so far in each open bracket.
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ',') continue;
    if (text[at] == ']') {
      numbers.shape.resize(std::max(numbers.shape.size(), counts.size()));
      numbers.shape[counts.size() - 1] = counts.back();
      counts.pop_back();
      continue;
    }
    if (!counts.empty()) ++counts.back();
    if (text[at] == '[') {
      counts.push_back(0);
      continue;
    }
    const std::string word = text.substr(at, text.find_first_of(",]", at) - at);
    numbers.elements.push_back(word == "true" ? 1 : word == "false" ? 0 : std::stold(word));
    at += word.size() - 1;
  }
  return numbers;
}

ProgramFile::ProgramFile(std::string file) : path(std::move(file)) {
  int number = 0;
  for (const std::string& line : linesOf(path)) {
    ++number;
    if (line.starts_with("# expect")) expectations.push_back(readExpectation(line, number));
    if (line.ends_with("# fails")) failingLines.push_back(number);
    if (const std::optional<std::string> fixed = textAfter(line, "# dim: ")) {
      std::istringstream text(*fixed);
      for (const auto& [name, value] : readWords(text)) dims[name] = std::stoll(value);
    }
  }
}

std::vector<RefusedProgram> readRefusedPrograms(const std::string& path) {
  const std::vector<std::string> lines = linesOf(path);
  std::vector<RefusedProgram> paragraphs(1);
  std::vector<size_t> paragraphOfLine;
  for (const std::string& line : lines) {
    if (line.empty()) paragraphs.emplace_back();
    paragraphOfLine.push_back(paragraphs.size() - 1);
    for (const std::string severity : {"error", "note"})
      if (const std::optional<std::string> pattern = textAfter(line, "# " + severity + ": "))
        paragraphs.back().messages.push_back({static_cast<int>(paragraphOfLine.size()), severity, *pattern});
  }

  for (size_t own = 0; own < paragraphs.size(); ++own) {
    for (size_t i = 0; i < lines.size(); ++i) {
      // Without its comment, so that no pattern can match itself in the quoted source.
      if (paragraphOfLine[i] == own || paragraphs[paragraphOfLine[i]].messages.empty())
        paragraphs[own].text += lines[i].substr(0, lines[i].find("  # "));
      paragraphs[own].text += '\n';
    }
  }
  std::erase_if(paragraphs, [](const RefusedProgram& paragraph) { return paragraph.messages.empty(); });
  return paragraphs;
}

std::vector<std::string> programsIn(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(folder))
    if (file.path().extension() == ".kiln") names.push_back(file.path().stem());
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace kiln::programs
