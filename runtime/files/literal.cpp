#include "runtime/files/literal.h"

#include "runtime/error.h"
#include "runtime/files/number.h"
#include "runtime/text.h"

namespace kiln::runtime {
namespace {

class LiteralParser {
 public:
  LiteralParser(const std::string& name, std::string_view text, DType dtype)
      : name_(name), rest_(text), dtype_(dtype), spool_(name) {}

  StoredArray parse() && {
    Shape shape = parseValue(0);
    if (!rest_.empty()) throw badInput(name_, "unexpected {}", quote(rest_));
    return {name_, std::move(spool_).finish(), {.encoding = encodingOf(dtype_), .shape = std::move(shape)}};
  }

 private:
  static constexpr int kDeepest = 32;

  bool accept(char token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Shape parseValue(int depth) {
    if (depth == kDeepest || !accept('[')) return parseElement();
    Shape itemShape;
    int64_t count = 0;
    for (; !accept(']'); ++count) {
      if (count > 0 && !accept(',')) throw badInput(name_, "expected `,` or `]` at {}", quote(rest_));
      const Shape shape = parseValue(depth + 1);
      if (count > 0 && shape != itemShape) throw badInput(name_, "the lists have different lengths");
      itemShape = shape;
    }
    itemShape.insert(itemShape.begin(), count);
    return itemShape;
  }

  Shape parseElement() {
    const std::string_view text = rest_.substr(0, rest_.find_first_of(",]"));
    rest_.remove_prefix(text.size());
    alignas(double) std::byte element[sizeof(double)];
    const Parsed parsed = parseNumber(trim(text), dtype_, element);
    if (parsed == Parsed::NotANumber) throw badInput(name_, "{} is not a number", quote(text));
    if (parsed != Parsed::Fits)
      throw badInput(name_, "{} {}", quote(trim(text)), describeMisfit(parsed == Parsed::Overflows, dtype_));
    spool_.append({element, sizeOf(dtype_)});
    return {};
  }

  const std::string& name_;
  std::string_view rest_;
  DType dtype_;
  Spool spool_;
};

}  // namespace

bool isLiteral(std::string_view text) {
  return isNumber(text) || (text.starts_with('[') && text.ends_with(']'));
}

StoredArray parseLiteral(const std::string& name, std::string_view text, DType dtype) {
  return LiteralParser(name, text, dtype).parse();
}

}  // namespace kiln::runtime
