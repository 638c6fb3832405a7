#include "compiler/ir/printer.h"

#include <fmt/format.h>

#include <array>
#include <unordered_map>

#include "compiler/ir/control_flow.h"
#include "compiler/support/overloaded.h"

namespace kiln::ir {
namespace {

constexpr int64_t kElementsShown = 16;

std::string spell(const Literal& literal) {
  std::vector<std::string> items;
  for (int64_t i = 0; i < std::min(literal.size(), kElementsShown); ++i) {
    items.push_back(isFloat(literal.dtype()) ? fmt::to_string(literal.floatAt(i))
                                             : fmt::to_string(literal.integerAt(i)));
  }
  if (literal.size() > kElementsShown) items.emplace_back("…");
  return literal.shape().empty() ? items[0] : fmt::format("[{}]", fmt::join(items, ", "));
}

std::string spell(const Axes& axes) { return fmt::format("axes=[{}]", fmt::join(axes, ", ")); }
std::string spell(Write write) { return write == Write::Set ? "set" : "add"; }
std::string spell(const Message& message) { return fmt::format("\"{}\"", fmt::join(message.pieces, "{}")); }

std::string spell(Combiner combiner) {
  return std::array{"sum", "product", "max", "min"}[static_cast<int>(combiner)];
}

std::string spell(const Window& window) {
  const bool dense = window.steps == std::vector<int64_t>(window.steps.size(), 1);
  return "at=" + toString(window.starts) +
         (dense ? "" : fmt::format(" steps=[{}]", fmt::join(window.steps, ", ")));
}

/// What the result's type does not already say.
std::string spell(const Attribute& attribute) {
  return std::visit(
      Overloaded{
          [](const Literal& literal) { return spell(literal); },
          [](const Size& size) { return size.str(); },
          [](const Axes& axes) { return spell(axes); },
          [](const IotaAxis& iota) { return fmt::format("axis={}", iota.axis); },
          [](const Broadcasting& broadcast) {
            return broadcast.axes.empty() ? std::string() : spell(broadcast.axes);
          },
          [](const Window& window) { return spell(window); },
          [](const WindowWrite& write) { return spell(write.write) + " " + spell(write.window); },
          [](const Write& write) { return spell(write); },
          [](const Along& along) { return fmt::format("axis={}", along.axis); },
          [](const Reduction& reduction) { return spell(reduction.combiner) + " " + spell(reduction.axes); },
          [](const Accumulation& run) {
            return fmt::format("{} axis={}{}", spell(run.combiner), run.axis, run.reverse ? " reverse" : "");
          },
          [](const Selection& form) {
            return fmt::format("{}{}{}{}", form.count.str(), form.ascends ? " ascending" : "",
                               form.isNanLast ? " nan-last" : "", form.reversesTies ? " ties-reversed" : "");
          },
          [](const Transform& form) {
            return fmt::format("axis={} length={}", form.axis, form.length.str());
          },
          [](const TwiddleTable& table) {
            return fmt::format("length={}{}", table.length.str(), table.isReal ? " real" : "");
          },
          [](const Triangle& triangle) {
            return std::string(triangle == Triangle::Lower ? "lower" : "upper");
          },
          [](const Guards& guards) {
            return fmt::format("guards={}", !guards.right ? "left" : guards.left ? "both" : "right");
          },
          [](const Convolution& form) {
            return fmt::format("kernel={} strides=[{}] padding=[{}] dilation=[{}] groups={}{}",
                               toString(form.kernel), fmt::join(form.strides, ", "),
                               fmt::join(form.padding, ", "), fmt::join(form.dilation, ", "), form.groups,
                               form.isGuarded ? " guarded" : "");
          },
          [](const Message& message) { return spell(message); },
          [](const Requirement& need) { return need.nonNegative.str() + " >= 0 " + spell(need.message); },
          [](const CallForm& form) { return std::string(form.recompute ? "recompute" : ""); },
          [](const TapeId& tape) { return fmt::format("tape={}", tape.index); },
          [](const auto&) { return std::string(); }},
      attribute);
}

class Printer {
 public:
  std::vector<PrintedLine> print(const Function& function) {
    origin_.span = function.span;
    line(fmt::format("fn {}({}) {{", function.name, declared(function.body->parameters)));
    printBody(*function.body, "return");
    line("}");
    return std::move(lines_);
  }

 private:
  void line(const std::string& content) {
    lines_.push_back({std::string(2 * depth_, ' ') + content, origin_});
  }

  /// Values are numbered as they appear, so that the text does not depend on the history of the graph.
  std::string nameOf(const Value* value) {
    const int number = numbers_.try_emplace(value, numbers_.size()).first->second;
    return fmt::format("%{}{}{}", value->name, value->name.empty() ? "" : ".", number);
  }

  std::string listed(const Values& values) {
    std::string text;
    for (const Value* value : values) text += (text.empty() ? "" : ", ") + nameOf(value);
    return text;
  }

  std::string declared(const Values& values) {
    std::string text;
    for (const Value* value : values)
      text += (text.empty() ? "" : ", ") + nameOf(value) + ": " + value->type.str();
    return text;
  }

  void printNodes(const Region& region) {
    const Origin outer = origin_;
    for (const Node* node : region.nodes) {
      origin_ = node->origin;
      printNode(*node);
    }
    origin_ = outer;
  }

  void printBody(const Region& region, std::string_view terminator) {
    ++depth_;
    printNodes(region);
    line(fmt::format("{} {}", terminator, listed(region.results)));
    --depth_;
  }

  void printNode(const Node& node) {
    std::string head =
        (node.results.empty() ? "" : declared(node.results) + " = ") + std::string(infoOf(node.op).name);
    const std::string comment =
        node.origin.span.file ? fmt::format("  # line {}", node.origin.span.line()) : "";
    if (node.op == Op::Loop) return printLoop(Loop::of(node), head, comment);
    if (node.op == Op::Tile) return printTile(Tile::of(node), head, comment);

    for (const std::string& part : {listed(node.operands), spell(node.attribute)}) {
      if (!part.empty()) head += " " + part;
    }
    if (node.regions.empty()) return line(head + comment);
    line(head + " {" + comment);
    printBody(*node.regions[0], "yield");
    for (size_t i = 1; i < node.regions.size(); ++i) {
      const Region& region = *node.regions[i];
      line(node.op == Op::If
               ? "} else {"
               : fmt::format("}} {}({}) {{", i == 1 ? "rule" : "transpose", declared(region.parameters)));
      printBody(region, "yield");
    }
    line("}");
  }

  void printSteps(const Region& body, const std::vector<Carry>& carries) {
    for (const Carry& carry : carries) {
      line(fmt::format("carry {} from {}", declared({carry.current}), nameOf(carry.initial)));
    }
    printNodes(body);
    for (const Carry& carry : carries)
      line(fmt::format("next {} = {}", nameOf(carry.current), nameOf(carry.next)));
  }

  void printLoop(const Loop& loop, const std::string& head, const std::string& comment) {
    line(fmt::format("{} {} below {} of {}{} {{{}", head, nameOf(loop.index), nameOf(loop.count),
                     loop.capacity.str(), loop.reverse ? " reverse" : "", comment));
    ++depth_;
    for (const auto& [whole, element] : loop.sequences) {
      line(fmt::format("each {} in {}", declared({element}), nameOf(whole)));
    }
    printSteps(*loop.body, loop.carries);
    for (const auto& [part, whole] : loop.outputs)
      line(fmt::format("collect {} = {}", nameOf(whole), nameOf(part)));
    if (loop.mayBreak()) line("proceed if " + nameOf(loop.proceed));
    --depth_;
    line("}");
  }

  void printTile(const Tile& tile, const std::string& head, const std::string& comment) {
    const TileForm& form = tile.form;
    constexpr const char* kParallel[] = {" parallel", " parallel in blocks", " parallel in threads"};
    line(fmt::format("{} {}, {} in [{}) of {} by {}{}{} {{{}", head, form.start, form.length,
                     listed({tile.begin, tile.end}), form.extent.str(), form.size.str(),
                     form.reverse ? " reverse" : "",
                     form.parallel ? kParallel[static_cast<int>(form.runner)] : "", comment));
    ++depth_;
    printSteps(*tile.body, tile.carries);
    for (size_t i = 0; i < tile.outputs.size(); ++i) {
      const std::string how =
          form.outputAxes[i] ? fmt::format("join axis={}", *form.outputAxes[i]) : "collect";
      line(fmt::format("{} {} = {}", how, nameOf(tile.outputs[i].whole), nameOf(tile.outputs[i].part)));
    }
    if (tile.mayStop()) line("end at " + nameOf(tile.nextEnd));
    --depth_;
    line("}");
  }

  std::vector<PrintedLine> lines_;
  Origin origin_;
  int depth_ = 0;
  std::unordered_map<const Value*, int> numbers_;
};

}  // namespace

std::vector<PrintedLine> printLines(const Function& function) { return Printer().print(function); }

std::string toString(const Function& function) {
  std::string text;
  for (const PrintedLine& line : printLines(function)) text += line.text + "\n";
  return text;
}

std::string toString(const Module& module) {
  std::string text;
  for (const StoredTensor& tensor : module.stored) {
    text += fmt::format("{} {}: {}\n", tensor.trainable ? "param" : "state", tensor.name, tensor.type.str());
  }
  for (const Function& function : module.functions) text += (text.empty() ? "" : "\n") + toString(function);
  return text;
}

}  // namespace kiln::ir
