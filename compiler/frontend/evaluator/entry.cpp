#include "compiler/frontend/evaluator/entry.h"

#include "compiler/frontend/evaluator/calls.h"
#include "compiler/frontend/evaluator/declarations.h"
#include "compiler/frontend/evaluator/expressions.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/random_stream.h"
#include "compiler/frontend/evaluator/rules/rule_depth.h"
#include "compiler/frontend/evaluator/switches/finding.h"
#include "compiler/frontend/limits.h"

namespace kiln::frontend {
namespace {

/// Makes a symbol of each dim that is an argument, or stands alone in one's type.
void bindDims(Context& c, const ast::Function& entry) {
  const auto bind = [&](std::string_view dim) { c.frame->dims[dim] = ir::Size::symbol(std::string(dim)); };
  for (const ast::Parameter& parameter : entry.parameters) {
    if (!parameter.isDim) continue;
    c.frame->bind(parameter.name.text, {DimName{parameter.name.text}, parameter.name.span});
    bind(parameter.name.text);
  }
  for (const ast::Parameter& parameter : entry.parameters)
    if (parameter.type)
      for (const ast::ExpressionPtr& size : parameter.type->sizes)
        if (const std::optional<std::string_view> dim = dimNamedBy(c, *size)) bind(*dim);
}

ir::Literal evaluateDefault(Context& c, const ast::Parameter& parameter, const ir::Type& type) {
  const Setting<Span> here = c.at(parameter.defaultValue->span);
  const std::string what = fmt::format("the default of `{}`", parameter.name.text);
  if (type.rank() > 0)
    throw c.b.error("only a scalar argument can have a default, and `{}` is {}", parameter.name.text,
                    type.str());
  const std::optional<ir::Literal> value =
      c.b.constantOf(conform(c.b, evaluate(c, *parameter.defaultValue), type, what));
  if (!value) throw c.b.error("{} must be a constant", what);
  return *value;
}

void addArgument(Context& c, const ast::Parameter& parameter) {
  const ast::Name& name = parameter.name;
  if (c.frame->dims.contains(name.text))
    throw c.b.error("`{}` cannot be both a dim and another argument", name.text);
  ir::Port port{name.text, evaluateType(c, *parameter.type), std::nullopt, name.span};
  if (parameter.defaultValue) port.defaultValue = evaluateDefault(c, parameter, port.type);
  c.frame->bind(name.text, {Array(c.b.addParameter(port.type, name.text)), name.span});
  c.function.arguments.push_back(std::move(port));
}

void addSignature(Context& c, const ast::Function& entry) {
  bindDims(c, entry);
  for (const ast::Parameter& parameter : entry.parameters) {
    c.step(parameter.name.span, [&] {
      if (parameter.isDim) {
        lookUp(c, parameter.name.text);  // This fixes its place among the dims.
      } else {
        addArgument(c, parameter);
      }
    });
  }
  for (const std::string_view name : c.dimsUsed) {
    ir::Dim& dim = c.function.dims.emplace_back(ir::Dim{std::string(name)});
    for (size_t i = 0; i < entry.parameters.size(); ++i)
      if (entry.parameters[i].name.text == name) dim.position = i;
  }
}

void addResults(Context& c, const ast::Function& entry, const Value& returned) {
  const Arrays results = tensorsOf(returned);
  for (size_t i = 0; i < results.size(); ++i) {
    const ast::Name& name = entry.results[i].name;
    c.function.results.push_back({name.text, results[i].type(), std::nullopt, name.span});
    c.function.body->results.push_back(c.b.emit(results[i]));
  }
}

void evaluateModules(Context& c) {
  for (Namespace& module : c.modules) evaluateMembers(c, module);
}

void evaluateEntry(Context& c, const ast::Declaration& entry) {
  // Constant tensors are values of a function's graph, so each function evaluates the declarations for
  // itself.
  evaluateModules(c);
  Frame frame{.home = &c.globals, .callee = {&entry, &c.globals}};
  const Setting<Frame*> inFrame(c.frame, &frame);
  c.step(entry.name.span, [&] {
    addSignature(c, *entry.as<ast::Function>());
    addResults(c, *entry.as<ast::Function>(), runBody(c, entry));
    advanceRandomStream(c);
  });
  c.stored.finish();
}

}  // namespace

void translateDeclarations(Program& program) {
  ir::Function scratch;
  Context c(program, scratch);
  evaluateModules(c);
  c.b.refuseFailingChecks();
}

void translateEntry(Program& program, const ast::Declaration& entry) {
  ProbeAnswers answers;
  for (int depth = 1;;) {
    ir::Function function{.name = entry.name.text, .span = entry.name.span};
    Context c(program, function);
    c.rules.limit = depth;
    c.answers = answers;
    evaluateEntry(c, entry);
    const Orders survey = c.rules.hasCutOff || c.hasProbes ? surveyOrders(*function.body) : Orders{};
    const ir::Node* lacking = survey.missingRule;
    answers.isDifferentiated =
        answers.isDifferentiated || (c.hasProbes && isProbeDifferentiated(*function.body));
    answers.isDifferentiatedOnce |= survey.reachesOnceProbe;
    answers.isDifferentiatedTwice |= survey.reachesTwiceProbe;
    if (!lacking && answers == c.answers) return program.module().functions.push_back(std::move(function));
    if (lacking && ++depth > kMaxRuleDepth)
      throw Diagnostic(lacking->origin.span,
                       "derivative rules are nested too deeply here: the limit is {} levels", kMaxRuleDepth)
          .note({}, "a `derivative` block may call its own function, but cannot differentiate it");
  }
}

}  // namespace kiln::frontend
