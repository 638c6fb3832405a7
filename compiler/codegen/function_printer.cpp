#include "compiler/codegen/function_printer.h"

#include <fmt/format.h>

#include "compiler/support/overloaded.h"

namespace kiln::codegen {

using namespace schedule;

std::string FunctionPrinter::parameters(const Callee& kernel, bool isOnGpu) {
  const Captures& captures = kernel.captures;
  std::vector<std::string> list;
  if (captures.frame) list.emplace_back(isOnGpu ? "KernelFrame frame" : "const Frame& frame");
  for (const auto& [buffer, writes, statement] : captures.buffers) {
    const std::string type = typeName(buffer->dtype);
    const std::string& name = expressions_.receive(buffer);
    if (buffer->place == Buffer::Place::Scalar) {
      list.push_back(fmt::format("{}{} {}", type, writes ? "& __restrict" : "", name));
    } else if (writes && isOnGpu) {
      // `__restrict` would let its loads and stores move across barriers.
      list.push_back(fmt::format("{}* {}", type, name));
    } else {
      list.push_back(fmt::format("{}{}* __restrict {}", writes ? "" : "const ", type, name));
    }
  }
  for (const ir::Size::AtomPtr& atom : captures.sizes) list.push_back("i64 " + expressions_.receive(atom));
  for (const Number& number : kernel.numbers)
    list.push_back(typeName(number.dtype) + " " + expressions_.receive(number));
  return fmt::format("{}", fmt::join(list, ", "));
}

std::string FunctionPrinter::stepParameters(const Step& step, const Numbers& numbers) {
  step_ = &step;
  const std::string row = expressions_.newName("row");
  int word = 0;
  for (const Number& number : numbers) {
    expressions_.receiveAs(number.dtype == ir::DType::I32
                               ? fmt::format("{}[{}]", row, word)
                               : fmt::format("numberAt<{}>({} + {})", typeName(number.dtype), row, word));
    word += number.words();
  }
  for (const auto& [atom, address] : step.sizes)
    line(fmt::format("const i64 {} = *{};", expressions_.receive(atom), expressions_.spell(address)));
  return "const Frame& frame, const i32* __restrict " + row;
}

std::vector<std::string> FunctionPrinter::arguments(const Callee& kernel, const Grid* grid) {
  std::vector<std::string> list;
  if (grid)
    list.push_back(
        fmt::format("Grid{{{}, {}, {}}}", grid->device, expressions_.spell(grid->blocks), grid->threads));
  if (kernel.captures.frame) list.push_back(grid ? fmt::format("frameOn(frame, {})", grid->device) : "frame");
  for (const auto& [buffer, writes, statement] : kernel.captures.buffers) {
    const std::string& name = expressions_.nameOf(buffer);
    const bool isCopied = grid && buffer->place == Buffer::Place::Table;
    list.push_back(isCopied ? fmt::format("tableOn(frame, {}, {})", grid->device, name) : name);
  }
  for (const ir::Size::AtomPtr& atom : kernel.captures.sizes) list.push_back(expressions_.nameOf(atom));
  for (const Number& number : kernel.numbers) list.push_back(expressions_.spell(number));
  return list;
}

void FunctionPrinter::line(const std::string& text) {
  text_.append(directive()).append(2 * depth_, ' ').append(text).push_back('\n');
}

void FunctionPrinter::print(const Block& block) {
  const ir::Origin outer = origin_;
  for (const Statement& statement : block) {
    origin_ = statement.origin.span.file ? statement.origin : outer;
    if (!expressions_.isOutline() && statement.origin.span.file) cite(origin_);
    std::visit([&](const auto& it) { print(it); }, statement.alternatives());
  }
  origin_ = outer;
}

std::string FunctionPrinter::heading(const ir::Origin& origin) {
  if (!origin.span.file) return "";
  origin_ = origin;
  cited_.insert(lastCited_ = commentFor(origin, false));
  return directive() + commentFor(origin) + "\n" + directive();
}

/// A comment marks each change of source line, and quotes the line the first time.
void FunctionPrinter::cite(const ir::Origin& origin) {
  std::string place = commentFor(origin, false);
  if (place == lastCited_) return;
  line(cited_.insert(place).second ? commentFor(origin) : place);
  lastCited_ = std::move(place);
}

void FunctionPrinter::indented(const Block& block) {
  ++depth_;
  expressions_.inScope([&] { print(block); });
  --depth_;
}

void FunctionPrinter::print(const Allocate& allocate) {
  const Buffer& buffer = *allocate.buffer;
  const std::string type = typeName(buffer.dtype);
  if (step_ && step_->buffers.contains(&buffer)) {
    const char* form = buffer.place == Buffer::Place::Scalar ? "auto& {} = *{};" : "auto* const {} = {};";
    return line(fmt::format(fmt::runtime(form), expressions_.nameOf(&buffer),
                            expressions_.spell(step_->buffers.at(&buffer))));
  }
  if (buffer.isOnStack()) expressions_.own(&buffer);
  const auto fromFrame = [&](std::string_view function) {
    line(fmt::format("auto* const {} = frame.{}<{}>({});", expressions_.nameOf(&buffer), function, type,
                     expressions_.spell(Number::ordinal(buffer.index))));
  };
  switch (buffer.place) {
    case Buffer::Place::Argument: return fromFrame("argument");
    case Buffer::Place::Result: return fromFrame("result");
    case Buffer::Place::State: return fromFrame("state");
    case Buffer::Place::Workspace: return fromFrame("buffer");
    case Buffer::Place::Host:
      return line(fmt::format("auto* const {} = hostTables(frame);", expressions_.nameOf(&buffer)));
    case Buffer::Place::Scalar: return line(fmt::format("{} {};", type, expressions_.nameOf(&buffer)));
    case Buffer::Place::Shared:
      return line(fmt::format("__shared__ {} {}[{}];", type, expressions_.nameOf(&buffer), buffer.capacity));
    default: break;
  }
  line(fmt::format("alignas(64) {} {}[{}]{};", type, expressions_.nameOf(&buffer), buffer.capacity,
                   buffer.hasPadding() ? " = {}" : ""));
}

void FunctionPrinter::print(const Define& define) {
  const std::string& name =
      expressions_.nameOf(define.variable);  // First, since it may hide a function in the value.
  line(fmt::format("{}{} {} = {};", define.isMutable ? "" : "const ",
                   typeName(define.variable->dtype, define.variable->lanes), name,
                   expressions_.spell(define.value)));
}

void FunctionPrinter::print(const Bind& bind) {
  const std::string& name = expressions_.nameOf(bind.symbol);
  line(fmt::format("const i64 {} = {};", name, expressions_.spell(bind.value)));
}

void FunctionPrinter::print(const Assign& assign) {
  line(fmt::format("{} = {};", expressions_.spell(assign.target), expressions_.spell(assign.value)));
}

void FunctionPrinter::print(const Evaluate& evaluate) { line(expressions_.spell(evaluate.value) + ";"); }

void FunctionPrinter::print(const For& loop) {
  const std::string& counter = expressions_.nameOf(loop.symbol);
  const std::string begin = expressions_.spell(loop.begin);
  const std::string end = expressions_.spell(loop.end);
  const std::string step = expressions_.spell(loop.step);
  line(loop.kind == For::Kind::Unrolled ? "KN_UNROLLED" : "KN_ROLLED");
  if (loop.kind == For::Kind::Descending) {
    line(fmt::format("for (i64 {0} = {1} - 1; {0} >= {2}; --{0}) {{", counter, end, begin));
  } else {
    const std::string advance = loop.step == 1 ? "++" + counter : fmt::format("{} += {}", counter, step);
    line(fmt::format("for (i64 {0} = {1}; {0} < {2}; {3}) {{", counter, begin, end, advance));
  }
  indented(loop.body);
  line("}");
}

void FunctionPrinter::print(const If& branch) {
  line(fmt::format("if ({}) {{", expressions_.spell(branch.condition)));
  indented(branch.then);
  if (!branch.otherwise.empty()) line("} else {");
  indented(branch.otherwise);
  line("}");
}

void FunctionPrinter::print(Jump jump) { line(jump == Jump::Break ? "break;" : "return;"); }

std::string FunctionPrinter::spellCallback(const Callback& callback, const std::string& run) {
  std::vector<std::string> parameters;
  parameters.reserve(callback.parameters.size());
  for (const std::string& symbol : callback.parameters)
    parameters.push_back("i64 " + expressions_.nameOf(symbol));
  std::string text = expressions_.spell(Expr(callback.routine));
  text.pop_back();  // Its closing bracket.
  return fmt::format("{}, [&]({}) {{ {} }});", text, fmt::join(parameters, ", "), run);
}

void FunctionPrinter::print(const Launch& launch) {
  const Callee& kernel = calleeOf_(launch);
  const std::vector<std::string> list = arguments(kernel, std::get_if<Grid>(&launch.sharing));
  const std::string run = fmt::format("{}({});", kernel.symbol, fmt::join(list, ", "));
  const std::string statement = std::visit(
      Overloaded{[&](std::monostate) { return run; },
                 [&](const SharedRange& range) {
                   return fmt::format("parallelRange(team(frame), {}, {}, {}, [&](i64 {}, i64 {}) {{ {} }});",
                                      expressions_.spell(range.extent), range.grain,
                                      expressions_.spell(range.cyclesPerItem),
                                      expressions_.nameOf(range.begin), expressions_.nameOf(range.end), run);
                 },
                 [&](const Callback& callback) { return spellCallback(callback, run); },
                 [&](const Grid&) {
                   return fmt::format("launch(frame, {}, {});", kernel.symbol, fmt::join(list, ", "));
                 },
                 [&](const SharedTasks& tasks) {
                   return fmt::format(
                       "forEachTile(frame, {}, {}, {}, {}, [&](const Frame& frame, i64 {}) {{ {} }});",
                       expressions_.spell(tasks.count), expressions_.spell(tasks.workersPerTask),
                       expressions_.nameOf(tasks.holder), expressions_.spell(Number::ordinal(tasks.arena)),
                       expressions_.nameOf(tasks.task), run);
                 }},
      launch.sharing);
  line(launch.profileSite ? fmt::format("{{ const Timer timer(frame, {}); {} }}",
                                        expressions_.spell(Number::ordinal(*launch.profileSite)), statement)
                          : statement);
}

}  // namespace kiln::codegen
