#include "runtime/files/csv_cells.h"

#include <algorithm>

#include "runtime/text.h"

namespace kiln::runtime {
namespace {

constexpr std::string_view kPlaceholders[] = {"null", "none", "nil",     "n.a.",    "n.d.",    "n/a",
                                              "n/d",  "\\n",  "missing", "pending", "unknown", "undefined",
                                              "tbd",  "nat",  "blank",   "empty"};

constexpr std::string_view kUnits[] = {
    "m",   "km",  "cm", "mm",  "µm",  "um",  "nm",  "in", "ft",  "s",   "sec", "ms",  "µs", "us",
    "ns",  "min", "h",  "kg",  "g",   "mg",  "lb",  "l",  "ml",  "mol", "k",   "°c",  "°f", "°",
    "deg", "rad", "hz", "khz", "mhz", "v",   "mv",  "a",  "ma",  "w",   "kw",  "kwh", "j",  "kj",
    "n",   "kn",  "pa", "hpa", "kpa", "mpa", "bar", "db", "rpm", "ppm", "%",   "$",   "€",  "£"};

bool isAsciiDigit(char c) { return c >= '0' && c <= '9'; }

/// The text from its first letter or digit on. Beyond ASCII, signs, currencies and dashes are in the UTF-8
/// sequences that start with C2 and E2; any other character counts as a letter.
std::string_view withoutLeadingSymbols(std::string_view text) {
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    const size_t length = byte == 0xc2 ? 2 : byte == 0xe2 ? 3 : 1;
    if (length == 1 && (byte >= 0x80 || std::isalnum(byte))) break;
    text.remove_prefix(std::min(length, text.size()));
  }
  return text;
}

/// `#DIV/0!`, `#NAME?` and their translations, and LibreOffice's `Err:502`.
bool isSpreadsheetError(std::string_view text) {
  return text.starts_with("err:") ||
         (text.starts_with('#') && !text.starts_with("# ") && (text.ends_with('!') || text.ends_with('?')));
}

/// A known unit, or a quotient of powers of them.
bool isKnownUnit(std::string_view text) {
  const std::vector<std::string> factors = splitCells(text, '/');
  return std::ranges::all_of(factors, [](std::string_view factor) {
    return std::ranges::count(kUnits, factor.substr(0, factor.find_last_not_of("^-23") + 1)) > 0;
  });
}

}  // namespace

CellKind kindOfCell(std::string_view cell, const Dialect& dialect) {
  if (cell.empty()) return CellKind::Empty;
  if (dialect.isValue(cell)) return CellKind::Value;
  std::string text = toLower(cell);
  const bool isBracketed =
      (text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']'));
  if (isBracketed) text = text.substr(1, text.size() - 2);
  if (std::ranges::count(kPlaceholders, text) > 0 || isSpreadsheetError(text)) return CellKind::Placeholder;
  if (isKnownUnit(text)) return CellKind::Unit;
  if (text == "#" || text.starts_with('\'')) return CellKind::Word;  // An apostrophe marks text as such.
  const std::string_view rest = withoutLeadingSymbols(text);
  if (!rest.empty() && isAsciiDigit(rest[0])) return CellKind::Numeral;
  if (isBracketed) return CellKind::Unit;
  return rest.empty() || text.starts_with('<') ? CellKind::Placeholder : CellKind::Word;
}

}  // namespace kiln::runtime
