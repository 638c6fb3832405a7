#include "runtime/files/pickle.h"

#include <map>

#include "runtime/error.h"

namespace kiln::runtime {

/// The stack machine of Python's `pickletools`, for protocols 2 to 5.
class Unpickler::Machine {
 public:
  explicit Machine(Unpickler& input) : input_(input) {}

  const PickledValue& run() {
    for (int opcode = 0; (opcode = static_cast<int>(readUnsigned(1))) != kStop;) step(opcode);
    return top();
  }

 private:
  using Kind = PickledValue::Kind;
  using Values = std::vector<const PickledValue*>;

  enum Opcode : uint8_t {
    kMark = '(',
    kEmptyTuple = ')',
    kStop = '.',
    kBytes = 'B',
    kShortBytes = 'C',
    kFloat = 'G',
    kInt4 = 'J',
    kInt1 = 'K',
    kInt2 = 'M',
    kNone = 'N',
    kPersistentId = 'Q',
    kReduce = 'R',
    kString = 'T',
    kShortString = 'U',
    kUnicode = 'X',
    kEmptyList = ']',
    kAppend = 'a',
    kBuild = 'b',
    kGlobal = 'c',
    kAppends = 'e',
    kGet = 'h',
    kLongGet = 'j',
    kPut = 'q',
    kLongPut = 'r',
    kSetItem = 's',
    kTuple = 't',
    kSetItems = 'u',
    kEmptyDict = '}',
    kProtocol = 0x80,
    kNewObject,
    kTuple1 = 0x85,
    kTuple2,
    kTuple3,
    kTrue,
    kFalse,
    kLong,
    kShortUnicode = 0x8c,
    kEmptySet = 0x8f,
    kAddItems,
    kFrozenSet,
    kStackGlobal = 0x93,
    kMemoize,
    kFrame,
  };

  void step(int opcode) {
    switch (opcode) {
      case kProtocol: read(1); break;
      case kFrame: read(8); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kNone:
      case kTrue:
      case kFalse: push({}); break;
      case kFloat: push({.text = read(8)}); break;
      case kInt1: push({Kind::Integer, readUnsigned(1)}); break;
      case kInt2: push({Kind::Integer, readUnsigned(2)}); break;
      case kInt4: pushSigned(read(4)); break;
      case kLong: pushSigned(read(readUnsigned(1))); break;
      case kShortUnicode:
      case kShortString:
      case kShortBytes: push({Kind::Text, 0, read(readUnsigned(1))}); break;
      case kUnicode:
      case kString:
      case kBytes: push({Kind::Text, 0, read(readUnsigned(4))}); break;
      case kGlobal:
        readLine();
        push({Kind::Global, 0, readLine()});
        break;
      case kStackGlobal: push({Kind::Global, 0, pop(2).back()->text}); break;
      case kEmptyDict: push({Kind::Dict}); break;
      case kEmptyTuple:
      case kEmptyList:
      case kEmptySet: push({Kind::Sequence}); break;
      case kTuple1:
      case kTuple2:
      case kTuple3: push({.kind = Kind::Sequence, .items = pop(opcode - kTuple1 + 1)}); break;
      case kTuple:
      case kFrozenSet: push({.kind = Kind::Sequence, .items = popToMark()}); break;
      case kAppend: extend(pop(1)); break;
      case kSetItem: extend(pop(2)); break;
      case kAppends:
      case kSetItems:
      case kAddItems: extend(popToMark()); break;
      case kReduce:
      case kNewObject: push({.kind = Kind::Call, .parts = pop(2)}); break;
      case kPersistentId: push({.kind = Kind::PersistentId, .parts = pop(1)}); break;
      case kBuild: pop(1); break;
      case kMemoize: remember(std::ssize(memo_)); break;
      case kPut: remember(readUnsigned(1)); break;
      case kLongPut: remember(readUnsigned(4)); break;
      case kGet: recall(readUnsigned(1)); break;
      case kLongGet: recall(readUnsigned(4)); break;
      default: throw damaged(fmt::format("has the opcode {:#x}", opcode));
    }
  }

  std::string_view read(size_t count) {
    if (count > input_.text_.size() - input_.position_) throw damaged("ends");
    input_.position_ += count;
    return input_.text_.substr(input_.position_ - count, count);
  }

  std::string_view readLine() {
    const std::string_view line = read(input_.text_.substr(input_.position_).find('\n'));
    read(1);
    return line;
  }

  /// `high` has the bits above those that are given.
  static int64_t littleEndian(std::string_view bytes, uint64_t high) {
    for (size_t i = bytes.size(); i-- > 0;) high = high << 8 | static_cast<uint8_t>(bytes[i]);
    return static_cast<int64_t>(high);
  }

  int64_t readUnsigned(size_t bytes) { return littleEndian(read(bytes), 0); }

  void pushSigned(std::string_view bytes) {
    const bool isNegative = !bytes.empty() && (bytes.back() & 0x80) != 0;
    push({bytes.size() <= sizeof(int64_t) ? Kind::Integer : Kind::Other,
          littleEndian(bytes, isNegative ? UINT64_MAX : 0)});
  }

  void push(PickledValue value) { stack_.push_back(&input_.values_.emplace_back(std::move(value))); }

  PickledValue& top() {
    if (stack_.empty()) throw damaged("lacks an operand");
    return *stack_.back();
  }

  Values pop(size_t count) {
    if (count > stack_.size()) throw damaged("lacks an operand");
    Values values(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  Values popToMark() {
    if (marks_.empty()) throw damaged("lacks a mark");
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  void extend(const Values& items) { top().items.insert(top().items.end(), items.begin(), items.end()); }
  void remember(int64_t key) { memo_[key] = &top(); }

  void recall(int64_t key) {
    if (!memo_.contains(key)) throw damaged("refers to nothing");
    stack_.push_back(memo_[key]);
  }

  Error damaged(std::string_view fault) const {
    return badInput(input_.name_, "cut short or damaged: its pickle {} at byte {}", fault, input_.position_);
  }

  Unpickler& input_;
  std::vector<PickledValue*> stack_;
  std::vector<size_t> marks_;
  std::map<int64_t, PickledValue*> memo_;
};

const PickledValue& Unpickler::next() { return Machine(*this).run(); }

}  // namespace kiln::runtime
