#include "tests/cuda/standin/ptx/decoder.h"

#include <algorithm>
#include <stdexcept>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/instructions.h"
#include "tests/cuda/standin/ptx/lanewise.h"
#include "tests/cuda/standin/ptx/symbols.h"

namespace kiln::standin {
namespace {

constexpr uint64_t kMaxLocalBytes = 512 * 1024;
constexpr uint64_t kMaxParameterBytes = 32764;

Statement splitSuffixes(std::string_view word) {
  Statement statement = {word.substr(0, word.find('.'))};
  for (size_t dot = word.find('.'); dot != std::string_view::npos;) {
    const size_t start = dot + 1;
    dot = word.find('.', start);
    statement.suffixes.push_back(word.substr(start, dot - start));
  }
  return statement;
}

bool translate(Statement& statement, Assembler& out) {
  if (translateBits(statement, out) || translateMemory(statement, out) || translateAtomic(statement, out) ||
      translateConversion(statement, out) || translateCooperation(statement, out)) {
    return true;
  }
  const Type type = statement.takeType();
  if (type.bits < 16) return false;
  return translateComparison(statement, type, out) ||
         (type.isFloat() ? translateFloat(statement, type, out) : translateInteger(statement, type, out));
}

class KernelDecoder {
 public:
  KernelDecoder(const Module& module, Kernel& kernel)
      : module_(module), out_(kernel), symbols_(module, out_) {}

  /// Decodes what the function calls, and then the function. Returns where its code starts.
  size_t decodeFunction(std::string_view name) {
    const FunctionSource& source = module_.functions.at(name);
    Callee& function = callees_[name];
    decodeCallees(*source.body);
    symbols_.openFunction();
    for (const Declaration& parameter : source.parameters) {
      if (source.isKernel) {
        symbols_.declareKernelParameter(parameter);
      } else {
        function.parameters.push_back(symbols_.declareLocal(parameter));
      }
    }
    for (const Declaration& result : source.results)
      function.results.push_back(symbols_.declareLocal(result));
    if (!source.isKernel) function.returnTo = out_.newRegisters();
    const size_t start = out_.here();
    returnTo_ = function.returnTo;
    tokens_ = *source.body;
    decodeScope();
    emitReturn();
    resolveLabels();
    function.start = start;
    return start;
  }

 private:
  struct Callee {
    std::optional<size_t> start;  ///< Empty while it is being decoded.
    std::vector<Symbol> parameters;
    std::vector<Symbol> results;
    std::optional<Register> returnTo;
  };

  void decodeCallees(Tokens tokens) {
    for (int depth = 0; depth += (tokens.peek() == "{") - (tokens.peek() == "}"), depth > 0;) {
      if (const std::string_view word = tokens.next(); word != "call" && word != "call.uni") continue;
      if (tokens.peek() == "(") tokens.skipPast(",");
      const auto source = module_.functions.find(tokens.peek());
      if (source == module_.functions.end() || !source->second.body)
        tokens.fail("the callee is not in the module");
      if (!callees_.contains(source->first)) decodeFunction(source->first);
      if (!callees_[source->first].start) tokens.fail("recursion is not supported");
    }
  }

  void decodeScope() {
    tokens_.expect("{");
    symbols_.openScope();
    while (!tokens_.accept("}")) {
      if (tokens_.peek() == "{") {
        decodeScope();
      } else if (tokens_.peek().starts_with('.')) {
        decodeDirective();
      } else if (Tokens ahead = tokens_; ahead.next(), ahead.peek() == ":") {
        decodeLabel();
      } else {
        decodeStatement();
      }
    }
    symbols_.closeScope();
  }

  void decodeDirective() {
    if (tokens_.peek() == ".loc" || tokens_.peek() == ".pragma") return tokens_.skipLine();
    if (tokens_.accept(".reg")) {
      symbols_.declareRegisters(tokens_);
    } else if (tokens_.accept(".local") || tokens_.accept(".param")) {
      symbols_.declareLocal(readDeclaration(tokens_));
    } else if (tokens_.accept(".shared")) {
      symbols_.declareShared(readDeclaration(tokens_));
    } else {
      tokens_.fail("unknown directive");
    }
    tokens_.expect(";");
  }

  void decodeLabel() {
    const std::string_view name = tokens_.next();
    tokens_.expect(":");
    if (tokens_.accept(".branchtargets")) {
      do {
        tables_[name].push_back(tokens_.next());
      } while (tokens_.accept(","));
      tokens_.expect(";");
    } else if (!labels_.emplace(name, out_.here()).second) {
      tokens_.fail("the label before this occurs twice");
    }
  }

  void decodeStatement() {
    out_.begin(tokens_.position());
    if (!tokens_.accept("@")) return decodeInstruction();
    const bool expected = !tokens_.accept("!");
    const Register guard = symbols_.read(tokens_).value;
    if (tokens_.accept("bra") || tokens_.accept("bra.uni")) {
      emitBranch(branchIfHandler(expected), tokens_.next(), guard);
      return tokens_.expect(";");
    }
    const size_t skip = out_.here();
    out_.emit(branchIfHandler(!expected), 0, {guard});
    decodeInstruction();
    out_.kernel().code[skip].immediate = out_.here() - skip;
  }

  void decodeInstruction() {
    const uint32_t position = tokens_.position();
    Statement statement = splitSuffixes(tokens_.next());
    if (!decodeControl(statement)) {
      while (tokens_.peek() != ";") {
        if (!statement.operands.empty()) tokens_.expect(",");
        statement.operands.push_back(symbols_.readOperand(tokens_));
      }
      try {
        if (!translate(statement, out_))
          tokens_.failAt(position, "the stand-in does not know this instruction");
      } catch (const std::out_of_range&) {
        tokens_.failAt(position, "wrong number of operands");
      }
    }
    if (!statement.suffixes.empty()) {
      tokens_.failAt(position, fmt::format("the stand-in does not know `.{}` here", statement.suffixes[0]));
    }
    tokens_.expect(";");
  }

  bool decodeControl(Statement& statement) {
    if (statement.opcode == "bra") {
      emitBranch(branchHandler(), tokens_.next());
    } else if (statement.opcode == "brx" && statement.take("idx")) {
      decodeTableBranch();
    } else if (statement.opcode == "call") {
      decodeCall();
    } else if (statement.opcode == "ret") {
      emitReturn();
    } else if (statement.opcode == "exit" || statement.opcode == "trap") {
      out_.emit(statement.opcode == "exit" ? exitHandler() : trapHandler());
    } else {
      return false;
    }
    statement.take("uni");
    return true;
  }

  void emitBranch(Handler handler, std::string_view label, Register condition = 0) {
    branches_.emplace_back(out_.here(), label);
    out_.emit(handler, 0, {condition});
  }

  void decodeTableBranch() {
    const Register index = symbols_.readOperand(tokens_).parts[0];
    tokens_.expect(",");
    const std::vector<std::string_view>& labels = tables_[tokens_.next()];
    if (labels.empty()) tokens_.fail("unknown table");
    const Register row = out_.compute(lanewise([](uint32_t a, uint32_t count) { return std::min(a, count); }),
                                      {index, out_.constant(labels.size())});
    out_.emit(branchByHandler(), 0, {row}).immediate = 1;
    for (const std::string_view label : labels) emitBranch(branchHandler(), label);
    out_.emit(trapHandler());
  }

  std::vector<Symbol> readArguments() {
    std::vector<Symbol> arguments;
    if (!tokens_.accept("(")) return arguments;
    for (; !tokens_.accept(")"); tokens_.accept(",")) arguments.push_back(symbols_.read(tokens_));
    return arguments;
  }

  void emitCopies(const std::vector<Symbol>& to, const std::vector<Symbol>& from) {
    if (!std::ranges::equal(to, from, {}, &Symbol::bytes, &Symbol::bytes))
      tokens_.fail("the call does not match its callee");
    for (size_t i = 0; i < to.size(); ++i) {
      out_.emit(copyLocalHandler(), 0, {to[i].value, from[i].value}).immediate = to[i].bytes;
    }
  }

  void decodeCall() {
    const std::vector<Symbol> results = readArguments();
    tokens_.accept(",");
    const Callee& callee = callees_.at(tokens_.next());
    tokens_.accept(",");
    emitCopies(callee.parameters, readArguments());
    out_.move(callee.returnTo.value(), out_.constant(out_.here() + 2));
    const int64_t distance = *callee.start - out_.here();
    out_.emit(branchHandler()).immediate = distance;
    if (!results.empty()) emitCopies(results, callee.results);
  }

  void emitReturn() {
    const int64_t toFirstInstruction = -out_.here();
    out_.emit(returnTo_ ? branchByHandler() : exitHandler(), 0, {returnTo_.value_or(0)}).immediate =
        toFirstInstruction;
  }

  void resolveLabels() {
    for (const auto& [index, label] : branches_) {
      Instruction& branch = out_.kernel().code[index];
      const auto target = labels_.find(label);
      if (target == labels_.end()) tokens_.failAt(branch.position, "unknown label");
      branch.immediate = target->second - index;
    }
    branches_.clear();
    labels_.clear();
    tables_.clear();
  }

  const Module& module_;
  Assembler out_;
  Symbols symbols_;
  std::map<std::string_view, Callee> callees_;

  // Of the function in hand.
  Tokens tokens_{""};
  std::optional<Register> returnTo_;
  std::map<std::string_view, size_t> labels_;
  std::map<std::string_view, std::vector<std::string_view>> tables_;
  std::vector<std::pair<size_t, std::string_view>> branches_;
};

}  // namespace

Kernel decodeKernel(const Module& module, std::string_view name) {
  Kernel kernel = {
      .name = std::string(name), .text = module.text, .maxThreads = module.functions.at(name).maxThreads};
  kernel.entry = KernelDecoder(module, kernel).decodeFunction(name);
  for (const auto& [what, bytes, limit] : {std::tuple("local memory", kernel.localBytes, kMaxLocalBytes),
                                           {"shared memory", kernel.sharedBytes, kMaxSharedBytes},
                                           {"parameters", kernel.parameterBytes, kMaxParameterBytes}}) {
    if (bytes > limit)
      throw Failure(kInvalidPtx, "`{}` has {} bytes of {}; the limit is {}", name, bytes, what, limit);
  }
  return kernel;
}

}  // namespace kiln::standin
