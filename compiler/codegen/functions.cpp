#include "compiler/codegen/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "compiler/codegen/function_printer.h"
#include "compiler/codegen/kernels.h"
#include "compiler/codegen/script_printer.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

/// A part of merged kernels that is used so often is compiled once, rather than inlined.
constexpr size_t kFewestUsesToCall = 8;

/// What may become a function: an entry, a kernel, a part of one or a step.
struct Candidate {
  const Launch* launch = nullptr;
  const Step* step = nullptr;
  const Script* script = nullptr;  // Of a long kernel or entry.
  const Block* body = nullptr;
  ir::Origin origin;
  const Captures* enclosing = nullptr;  // Those of the GPU's kernel that it is a part of.

  Callee callee;
  size_t uses = 0;
  std::optional<Variation> variation;  // Only the first of a family has it, and is printed.

  bool isEntry() const { return !launch && !step; }
  bool isGrid() const { return launch && std::holds_alternative<Grid>(launch->sharing); }
  bool isOnGpu() const { return isGrid() || enclosing; }
};

class ProgramPrinter {
 public:
  ProgramPrinter(const Program& program, const std::string& prefix, Citations citations, TablePool& tables)
      : thresholds_(program.target.thresholds), prefix_(prefix), citations_(citations), tables_(tables) {
    for (size_t i = 0; i < program.entries.size(); ++i) addEntry(program.entries[i], i);
  }

  Functions print() {
    for (const std::vector<Candidate*>& level : levels_) merge(level);
    Functions functions;
    for (const Candidate& candidate : candidates_) {
      if (candidate.launch) functions.symbols[candidate.launch->number] = candidate.callee.symbol;
      if (!candidate.variation) continue;
      FunctionPrinter printer = newPrinter(&*candidate.variation);
      (candidate.isOnGpu() ? functions.onGpu : functions.onHost).push_back(define(candidate, printer));
    }
    return functions;
  }

 private:
  void addEntry(const Entry& entry, int index) {
    Candidate candidate{.body = &entry.body, .origin = entry.origin, .variation = Variation{}};
    candidate.callee.symbol = fmt::format("{}entry_{}", prefix_, index);
    Block& symbols = entrySymbols_[candidate.callee.symbol];
    for (size_t i = 0; i < entry.symbols.size(); ++i) {
      symbols.emplace_back(Bind{entry.symbols[i], call("symbol", {Frame{}, static_cast<int64_t>(i)})})
          .origin = entry.origin;
    }
    if (needsScripts(entry.body, thresholds_)) {
      Block body = std::move(symbols);
      body.insert(body.end(), entry.body.begin(), entry.body.end());
      candidate.script =
          &scripts_.emplace_back(makeScripts(std::move(body), entry.origin, thresholds_)).entry;
    }
    add(std::move(candidate));
  }

  /// Adds a candidate after all that it calls. Its level is above theirs, unless its text is its own anyway.
  int add(Candidate candidate) {
    int level = 0;
    if (candidate.isGrid()) {
      Block& body = bodies_.emplace_back(*candidate.body);
      candidate.body = &body;
      level = addParts(body, enclosing_.emplace_back(capturesOf(*candidate.launch)));
    } else if (candidate.script) {
      for (const std::vector<Step>& block : candidate.script->blocks) {
        for (const Step& step : block) add({.step = &step, .body = &step.body, .origin = step.origin});
      }
    } else {
      level = addKernels(*candidate.body);
    }
    Candidate& added = candidates_.emplace_back(std::move(candidate));
    if (added.step) steps_[added.step] = &added.callee;
    if (added.launch) {
      kernels_[added.launch->number] = &added.callee;
      added.callee.captures = capturesOf(*added.launch);
    }
    if (added.enclosing) shareWrites(added.callee.captures, *added.enclosing);
    if (added.launch && added.script) {
      added.callee.symbol = prefix_ + kernelName(*added.launch);
      added.callee.captures.frame = true;
      added.variation.emplace();
    }
    if (added.variation) return 0;
    if (level >= std::ssize(levels_)) levels_.resize(level + 1);
    levels_[level].push_back(&added);
    return level + 1;
  }

  /// Gives the lowest level that a function with this block can have.
  int addKernels(const Block& block) {
    int level = 0;
    for (const Statement& statement : block) {
      if (const auto* launch = std::get_if<Launch>(&statement)) {
        level = std::max(level, add({launch, nullptr, scriptOf(*launch), &launch->body, launch->origin}));
      } else {
        for (const Block* inner : blocksOf(statement)) level = std::max(level, addKernels(*inner));
      }
    }
    return level;
  }

  /// Turns the parts of a merged kernel into calls, and gives its lowest level.
  int addParts(Block& block, const Captures& kernel) {
    int level = 0;
    for (Statement& statement : block) {
      if (auto* branch = std::get_if<If>(&statement); branch && branch->isMergedPart) {
        const Launch& part = statement.emplace<Launch>(
            Launch{.origin = statement.origin, .body = std::move(branch->then), .number = --partNumber_});
        level = std::max(
            level, add({.launch = &part, .body = &part.body, .origin = part.origin, .enclosing = &kernel}));
      } else {
        for (Block* inner : blocksOf(statement)) level = std::max(level, addParts(*inner, kernel));
      }
    }
    return level;
  }

  /// What another part writes must not be read as if it could not change.
  static void shareWrites(Captures& part, const Captures& kernel) {
    for (Captures::BufferUse& use : part.buffers)
      use.writes = std::ranges::find(kernel.buffers, use.buffer, &Captures::BufferUse::buffer)->writes;
  }

  std::string nameFor(const Candidate& candidate) {
    if (candidate.enclosing) return fmt::format("part_{}", ++partCount_);
    return candidate.launch ? kernelName(*candidate.launch) : fmt::format("step_{}", ++stepCount_);
  }

  const Script* scriptOf(const Launch& launch) const {
    if (scripts_.empty()) return nullptr;
    const auto found = scripts_.back().kernels.find(launch.number);
    return found == scripts_.back().kernels.end() ? nullptr : &found->second;
  }

  /// Decides which function each candidate of a level runs. That is known by now for all that they call.
  void merge(const std::vector<Candidate*>& level) {
    struct Alike {
      std::vector<Candidate*> candidates;
      std::vector<Numbers> numbers;
    };
    std::deque<Alike> groups;
    std::unordered_map<std::string, Alike*> groupsByText;
    for (Candidate* candidate : level) {
      FunctionPrinter printer = newPrinter(nullptr);
      const Function outline = define(*candidate, printer);
      Alike*& group = groupsByText[outline.signature + outline.body];
      if (!group) group = &groups.emplace_back();
      group->candidates.push_back(candidate);
      group->numbers.push_back(printer.expressions().numbers());
    }
    for (const Alike& group : groups) {
      // A step reads a number from its row as cheaply as from the code's own constants.
      const int64_t mostConstants =
          group.candidates.front()->step ? INT64_MAX : thresholds_.mostVaryingConstants;
      for (Family& family : familiesOf(group.numbers, thresholds_.fewestMergedVariants, mostConstants)) {
        Candidate& first = *group.candidates[family.members.front()];
        const std::string symbol = prefix_ + nameFor(first);
        first.uses = family.members.size();
        for (const size_t member : family.members) {
          group.candidates[member]->callee.symbol = symbol;
          group.candidates[member]->callee.numbers = family.variation.argumentsFor(group.numbers[member]);
        }
        first.variation = std::move(family.variation);
      }
    }
  }

  FunctionPrinter newPrinter(const Variation* variation) {
    return {[this](const Launch& launch) -> const Callee& { return *kernels_.at(launch.number); }, tables_,
            variation, citations_};
  }

  Function define(const Candidate& candidate, FunctionPrinter& printer) const {
    const Callee& callee = candidate.callee;
    Function function{callee.symbol, printer.heading(candidate.origin)};
    std::string prefix = "KN_KERNEL";
    std::string parameters;
    if (candidate.isEntry()) {
      prefix = "KN_SHARED";
      parameters = "Call& call";
      printer.line("const Frame frame(call);");
      printer.print(entrySymbols_.at(callee.symbol));
    } else if (candidate.step) {
      parameters = printer.stepParameters(*candidate.step, callee.numbers);
    } else {
      if (candidate.enclosing) prefix = candidate.uses < kFewestUsesToCall ? "KN_INLINE" : "KN_CALLED";
      function.isLaunched = candidate.isGrid();
      if (candidate.isGrid())
        prefix += fmt::format("({})", std::get<Grid>(candidate.launch->sharing).threads);
      parameters = printer.parameters(callee, candidate.isOnGpu());
    }
    function.signature = fmt::format("{} void {}({})", prefix, callee.symbol, parameters);
    if (candidate.script) {
      printScript(printer, *candidate.script, callee.captures,
                  [&](const Step& step) -> const Callee& { return *steps_.at(&step); });
    } else {
      printer.print(*candidate.body);
    }
    function.body = printer.text();
    return function;
  }

  const Thresholds& thresholds_;
  const std::string& prefix_;
  Citations citations_;
  TablePool& tables_;
  std::unordered_map<std::string, Block> entrySymbols_;  // What binds them, by the entry's own symbol.
  std::deque<Scripts> scripts_;
  std::deque<Candidate> candidates_;
  std::vector<std::vector<Candidate*>> levels_;
  std::unordered_map<int, const Callee*> kernels_;
  std::unordered_map<const Step*, const Callee*> steps_;
  std::deque<Block> bodies_;  // Of a GPU's kernels, with calls for their parts.
  std::deque<Captures> enclosing_;
  int stepCount_ = 0;
  int partCount_ = 0;
  int partNumber_ = 0;  // They count down, unlike those of the program's own launches.
};

}  // namespace

std::string Function::text() const { return fmt::format("\n{}{} {{\n{}}}\n", comment, signature, body); }

Functions printFunctions(const Program& program, const std::string& prefix, Citations citations,
                         TablePool& tables) {
  return ProgramPrinter(program, prefix, citations, tables).print();
}

}  // namespace kiln::codegen
