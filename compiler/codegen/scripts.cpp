#include "compiler/codegen/scripts.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "codegen_templates/common/types.h"
#include "compiler/codegen/repeats.h"
#include "compiler/codegen/step_cuts.h"
#include "compiler/schedule/loop_ir/workspace.h"
#include "compiler/support/setting.h"

namespace kiln::codegen {
namespace {

using namespace schedule;

/// The blocks that are too long to be code, and those around them.
class LongBlocks {
 public:
  LongBlocks(const Block& body, const Thresholds& thresholds) : thresholds_(thresholds) { measure(body); }

  bool contains(const Block* block) const { return blocks_.contains(block); }
  bool anyIn(const Statement& statement) const {
    return std::ranges::any_of(blocksOf(statement), [&](const Block* inner) { return contains(inner); });
  }

 private:
  /// In statements. What a kernel does is not part of the function that launches it.
  int64_t measure(const Block& block) {
    int64_t length = 0;
    for (const Statement& statement : block) {
      const auto* launch = std::get_if<Launch>(&statement);
      length += launch ? thresholds_.statementsPerLaunch : 1;
      if (launch && !mayBeScript(*launch)) continue;
      for (const Block* inner : blocksOf(statement)) {
        const int64_t innerLength = measure(*inner);
        if (!launch || contains(inner)) length += innerLength;
      }
    }
    if (length <= thresholds_.mostStatementsInFunction) return length;
    blocks_.insert(&block);
    if (!hasOwnVariables(block)) forget(block);
    return length;
  }

  static bool mayBeScript(const Launch& launch) {
    return !std::holds_alternative<Grid>(launch.sharing) && !launch.runsPieces();
  }

  void forget(const Block& block) {
    blocks_.erase(&block);
    for (const Statement& statement : block) {
      for (const Block* inner : blocksOf(statement)) forget(*inner);
    }
  }

  const Thresholds& thresholds_;
  std::unordered_set<const Block*> blocks_;
};

Statement tell(const char* function) { return Evaluate{call(function, {Frame{}})}; }

class ScriptWriter {
 public:
  ScriptWriter(const Block& body, const Thresholds& thresholds, Scripts& scripts)
      : thresholds_(thresholds), long_(body, thresholds), scripts_(scripts) {}

  void writeFunction(Script& script, Block& body, const ir::Origin& origin, const SharedTasks* tasks) {
    const Setting<Script*> inScript(script_, &script);
    const Setting<int> deeper(depth_, depth_ + 1);
    const Buffer* task = newSlot();
    if (tasks) slots_[atomOf(tasks->task)] = task;
    writeBlock(body, origin);
  }

 private:
  /// Where a buffer that several steps use is declared.
  struct Home {
    int depth;   // Of the script.
    int number;  // Its index in the workspace, or its offset among the locals.
  };

  static ir::Size::AtomPtr atomOf(const std::string& symbol) {
    return ir::Size::symbol(symbol).terms().front().factors.front();
  }

  /// Empties the block, and gives its number.
  int writeBlock(Block& block, const ir::Origin& origin) {
    const int number = script_->blocks.size();
    std::vector<Step>& steps = script_->blocks.emplace_back();
    std::vector<Captures> uses;
    std::unordered_map<const Buffer*, size_t> lastUse;
    for (size_t i = 0; i < block.size(); ++i) {
      if (!block[i].origin.span.file) block[i].origin = origin;
      for (const auto& use : uses.emplace_back(capturesOf({&block[i], 1})).buffers) lastUse[use.buffer] = i;
    }

    const size_t outerFormulas = formulas_.size();
    size_t begin = 0;
    for (const size_t end : joinRepeats(block, cutIntoSteps(block, uses, thresholds_), thresholds_)) {
      const std::span statements(&block[begin], end - begin);
      const bool runsOthers =
          std::ranges::any_of(statements, [&](const auto& it) { return long_.anyIn(it); });
      const ir::Origin stepOrigin = statements.back().origin;
      Block body;
      for (Statement& statement : statements) {
        const auto* allocate = std::get_if<Allocate>(&statement);
        if (allocate && (!allocate->buffer->isOnStack() || runsOthers || lastUse[allocate->buffer] >= end)) {
          share(*allocate->buffer, body);
        } else {
          append(statement, body);
        }
      }
      if (!body.empty()) addStep(std::move(body), stepOrigin, steps);
      begin = end;
    }
    for (; formulas_.size() > outerFormulas; formulas_.pop_back()) slots_.erase(formulas_.back());
    block.clear();
    return number;
  }

  void append(Statement& statement, Block& body) {
    const bool runsOthers = long_.anyIn(statement);
    if (auto* launch = std::get_if<Launch>(&statement); launch && runsOthers) {
      writeFunction(scripts_.kernels[launch->number], launch->body, launch->origin,
                    std::get_if<SharedTasks>(&launch->sharing));
    }
    std::optional<Statement> after;
    if (const auto* bind = std::get_if<Bind>(&statement)) after = keep(bind->symbol);
    if (runsOthers && !std::holds_alternative<Launch>(statement))
      after = If{call("hasJumped", {Frame{}}), {Jump::Return}};
    adaptControl(statement, body, /*inLoop=*/false);
    if (after) body.push_back(std::move(*after));
  }

  /// Moves a statement to `out`. A jump out of the step is passed on to the script, and a long block is run
  /// by it. `inLoop` says whether a loop in the step encloses the statement.
  void adaptControl(Statement& statement, Block& out, bool inLoop) {
    if (auto* jump = std::get_if<Jump>(&statement); jump && (*jump == Jump::Return || !inLoop)) {
      out.push_back(tell(*jump == Jump::Return ? "returnFromScript" : "breakFromBlock"));
      *jump = Jump::Return;
    }
    const auto* loop = std::get_if<For>(&statement);
    for (Block* inner :
         std::holds_alternative<Launch>(statement) ? std::vector<Block*>{} : blocksOf(statement)) {
      Block adapted;
      if (long_.contains(inner)) {
        if (loop) adapted.push_back(keep(loop->symbol));
        adapted.emplace_back(
            Evaluate{call("runBlock", {Frame{}, Ordinal{writeBlock(*inner, statement.origin)}})});
        if (loop) adapted.emplace_back(If{call("hasLeftLoop", {Frame{}}), {Jump::Break}});
      } else {
        for (Statement& nested : *inner) adaptControl(nested, adapted, inLoop || loop);
      }
      *inner = std::move(adapted);
    }
    out.push_back(std::move(statement));
  }

  void addStep(Block body, const ir::Origin& origin, std::vector<Step>& steps) {
    const Captures captures = capturesOf(body);
    Step step{.origin = origin};
    auto use = captures.buffers.begin();
    for (size_t i = 0; i < body.size(); ++i) {
      for (; use != captures.buffers.end() && use->statement == i; ++use) {
        if (homes_.contains(use->buffer)) step.buffers.emplace(use->buffer, addressOf(*use->buffer));
        if (use->buffer->place != Buffer::Place::Table) step.body.emplace_back(Allocate{use->buffer});
      }
      step.body.push_back(std::move(body[i]));
    }
    for (const ir::Size::AtomPtr& atom : captures.sizes) {
      if (!slots_.contains(atom)) addFormula(atom, origin, steps);
      step.sizes.emplace_back(atom, addressOf(*slots_.at(atom)));
    }
    steps.push_back(std::move(step));
  }

  /// A step of its own works a formula out, for the rest of the block.
  void addFormula(const ir::Size::AtomPtr& formula, const ir::Origin& origin, std::vector<Step>& steps) {
    const Buffer* slot = newSlot();
    addStep({Assign{Element{slot, 0}, call(functionOf(*formula), {formula->left, formula->right})}}, origin,
            steps);
    slots_[formulas_.emplace_back(formula)] = slot;
  }

  /// What stores a symbol for other steps.
  Statement keep(const std::string& symbol) {
    return Assign{Element{slots_[atomOf(symbol)] = newSlot(), 0}, ir::Size::symbol(symbol)};
  }

  const Buffer* newSlot() {
    const Buffer* slot = scripts_.declarations.add(Buffer{Buffer::Place::Scalar, ir::DType::I64, "kept"});
    homes_[slot] = {depth_, reserve(sizeof(int64_t), sizeof(int64_t))};
    return slot;
  }

  /// Arguments, results and state need no home, since every frame has them.
  void share(const Buffer& buffer, Block& body) {
    if (buffer.place == Buffer::Place::Workspace) homes_[&buffer] = {depth_, buffer.index};
    if (!buffer.isOnStack()) return;
    const int bytes = ir::bytesOf(buffer.dtype);
    const int alignment = buffer.place == Buffer::Place::Scalar ? bytes : kWorkspaceAlignment;
    homes_[&buffer] = {depth_, reserve(buffer.capacity * bytes, alignment)};
    if (buffer.hasPadding())
      body.emplace_back(Evaluate{call("clearLocal", {Pointer{&buffer, 0, true}, buffer.capacity})});
  }

  int reserve(int64_t bytes, int64_t alignment) {
    const int64_t offset = kn::roundUp(script_->localBytes, alignment);
    script_->localBytes = offset + bytes;
    return offset;
  }

  Expr addressOf(const Buffer& buffer) const {
    const Home& home = homes_.at(&buffer);
    Expr frame = Frame{};
    for (int depth = depth_; depth > home.depth; --depth) frame = call("outerFrame", {std::move(frame)});
    return call(fmt::format("{}<{}>", buffer.isOnStack() ? "localAt" : "bufferAt", typeName(buffer.dtype)),
                {std::move(frame), Ordinal{home.number}});
  }

  const Thresholds& thresholds_;
  LongBlocks long_;
  Scripts& scripts_;
  Script* script_ = nullptr;
  int depth_ = 0;
  std::unordered_map<const Buffer*, Home> homes_;
  std::map<ir::Size::AtomPtr, const Buffer*, AtomLess> slots_;  // The locals that hold symbols and formulas.
  std::vector<ir::Size::AtomPtr> formulas_;                     // Those of the open blocks.
};

}  // namespace

bool needsScripts(const Block& body, const Thresholds& thresholds) {
  return LongBlocks(body, thresholds).contains(&body);
}

Scripts makeScripts(Block body, const ir::Origin& origin, const Thresholds& thresholds) {
  Scripts scripts;
  ScriptWriter(body, thresholds, scripts).writeFunction(scripts.entry, body, origin, nullptr);
  return scripts;
}

}  // namespace kiln::codegen
