#include "tools/kiln/numerical_checks.h"

#include <cmath>

#include "runtime/text.h"
#include "tools/kiln/terminal/colour.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

/// "`x[731, 2]`" for the first NaN, or "".
std::string firstNanIn(const std::string& name, const Tensor& tensor) {
  const std::optional<int64_t> place = firstNan(tensor);
  if (!place) return "";
  return fmt::format("`{}{}`", name,
                     tensor.shape().empty() ? "" : formatShape(positionOf(*place, tensor.shape())));
}

std::string notesOnGivenNans(const kiln_entry& entry, const Inputs& inputs, Instance& instance) {
  std::string notes;
  const auto note = [&](const char* kind, const std::string& element) {
    if (!element.empty()) notes += fmt::format("\nnote: the {} {} is a NaN", kind, element);
  };
  for (size_t i = 0; i < inputs.arguments.size(); ++i)
    note("argument", firstNanIn(entry.arguments[i].name, inputs.arguments[i]));
  for (const kiln_state& state : statesOf(instance.descriptor()))
    note(state.trainable ? "param" : "state", firstNanIn(state.name, instance.readState(state)));
  return notes;
}

}  // namespace

void checkNans(const CommandLine& line, const kiln_entry& entry, const Inputs& inputs) {
  const Model model(line, Model::Purpose::Call,
                    line.has("allow-inf") ? Check::Nans : Check::NansAndInfinities);
  Instance instance = model.open();
  Call call = instance.prepare(model.entry(entry.name), inputs);
  try {
    instance.run(call);
  } catch (const Error& error) {
    if (error.fault() != Fault::Input) throw;
    throw Error(Fault::Input, "{}{}", error.what(), notesOnGivenNans(entry, inputs, instance));
  }
}

void checkResultsForNans(const kiln_entry& entry, const Inputs& inputs, const Call& call,
                         Instance& instance) {
  for (const auto& [name, tensor] : call.results()) {
    const std::string element = firstNanIn(name, tensor);
    if (element.empty()) continue;
    throw Error(Fault::Input,
                "the result {} is a NaN that no operation made: it was passed in, or written as `nan`{}",
                element, notesOnGivenNans(entry, inputs, instance));
  }
}

GradientComparison::GradientComparison(const CommandLine& line, const kiln_entry& entry,
                                       const Inputs& inputs) {
  using checks::Column;
  const Model model(line, Model::Purpose::Call, Check::Gradients);
  const kiln_entry& checking = model.entry(entry.name);
  const std::vector<checks::CheckedGradient> gradients =
      checkedGradients(modelSource(line), compileOptions(line), &checking - model.descriptor().entries);
  if (gradients.empty()) throw Error(Fault::Usage, "--check-grad: `{}` takes no derivative", entry.name);
  Instance instance = model.open();
  Call call = instance.prepare(checking, inputs);
  instance.run(call);
  const std::span<const double> table = call.results().front().tensor.elements<double>();
  for (size_t i = 0; i < gradients.size(); ++i) {
    const std::span<const double> cells = table.subspan(i * Column::Count);
    rows_.push_back({gradients[i], cells[Column::WasReached] != 0, std::llround(cells[Column::Element]),
                     cells[Column::Derivative], cells[Column::Difference], cells[Column::Error]});
  }
}

std::string GradientComparison::Row::where() const {
  return element < 0 ? "a random direction" : fmt::format("element {}", element);
}

std::string GradientComparison::fault() const {
  std::string text;
  for (const Row& row : rows_) {
    if (row.agrees()) continue;
    text += fmt::format(
        "{}: error: the gradient by `{}` is {:.7g} along {}, but finite differences give {:.7g}\n",
        row.gradient.source, row.gradient.variable, row.derivative, row.where(), row.difference);
  }
  if (text.empty()) return text;
  return text + "note: they differ where `stop_gradient` cuts a path, and at a kink or a jump";
}

void GradientComparison::print() const {
  const Painter paint(stdout);
  Table table("<<<>>><",
              {"Gradient by", "Source", "Worst along", "Gradient", "Finite difference", "Error", ""});
  for (const Row& row : rows_) {
    if (!row.wasReached) {
      table.add(
          {row.gradient.variable, row.gradient.source, "", "", "", "", paint(Style::Warning, "not reached")});
      continue;
    }
    table.add({row.gradient.variable, row.gradient.source, row.where(), fmt::format("{:.7g}", row.derivative),
               fmt::format("{:.7g}", row.difference), fmt::format("{:.1e}", row.error),
               row.agrees() ? paint(Style::Good, "agrees") : paint(Style::Error, "differs")});
  }
  table.print();
}

Json GradientComparison::toJson() const {
  Json all = Json::array();
  for (const Row& row : rows_) {
    all.push(Json::object()
                 .set("variable", row.gradient.variable)
                 .set("source", row.gradient.source)
                 .set("reached", row.wasReached)
                 .set("element", row.element < 0 ? Json(nullptr) : Json(row.element))
                 .set("gradient", row.derivative)
                 .set("finite_difference", row.difference)
                 .set("relative_error", row.error)
                 .set("agrees", row.agrees()));
  }
  return all;
}

}  // namespace kiln::cli
