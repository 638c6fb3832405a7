#include "compiler/frontend/evaluator/arguments.h"

#include <algorithm>

#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/suggestions.h"

namespace kiln::frontend {
namespace {

std::string hintForKeyword(std::string_view keyword, const std::vector<ParameterForm>& parameters) {
  NearestName nearest(keyword);
  std::vector<std::string_view> names;
  for (const ParameterForm& parameter : parameters) nearest.consider(names.emplace_back(parameter.name));
  const std::string advice = adviceForKeyword(keyword, names);
  return advice.empty() ? nearest.hint() : "; " + advice;
}

}  // namespace

std::vector<const Argument*> matchArguments(Context& c, std::string_view callee, Span declaredAt,
                                            const std::vector<ParameterForm>& parameters,
                                            const Arguments& arguments) {
  const auto refuse = [&](Span span, const std::string& message) {
    std::string names;
    for (const ParameterForm& parameter : parameters)
      names +=
          fmt::format("{}{}{}", names.empty() ? "" : ", ", parameter.name, parameter.isOptional ? "=…" : "");
    Diagnostic error(c.cite(span), "{}", message);
    error.note(declaredAt, "it is called as `{}({})`", callee, names);
    if (const std::string advice = adviceForLibraryName(callee); findBuiltin(callee) && !advice.empty())
      error.note({}, "if you mean the library's function of that name, {}", advice);
    return error;
  };

  std::vector<const Argument*> given(parameters.size());
  size_t position = 0;
  for (const Argument& argument : arguments) {
    const auto isNamed = [&](const ParameterForm& parameter) { return parameter.name == argument.keyword; };
    const size_t place =
        argument.keyword.empty()
            ? position++
            : std::find_if(parameters.begin(), parameters.end(), isNamed) - parameters.begin();
    if (place < given.size() && !given[place]) {
      given[place] = &argument;
    } else if (place < given.size()) {
      throw refuse(argument.span,
                   fmt::format("the argument `{}` of `{}` is given twice", argument.keyword, callee));
    } else if (argument.keyword.empty()) {
      throw refuse(argument.span,
                   fmt::format("too many arguments: `{}` takes at most {}", callee, given.size()));
    } else {
      throw refuse(argument.span, fmt::format("`{}` has no argument `{}`{}", callee, argument.keyword,
                                              hintForKeyword(argument.keyword, parameters)));
    }
  }
  for (size_t i = 0; i < given.size(); ++i)
    if (!given[i] && !parameters[i].isOptional)
      throw refuse(c.b.origin.span,
                   fmt::format("this call of `{}` lacks the argument `{}`", callee, parameters[i].name));
  return given;
}

std::vector<const Argument*> matchArguments(Context& c, const ast::Declaration& callee,
                                            const std::vector<ast::Parameter>& parameters,
                                            const Arguments& arguments) {
  std::vector<ParameterForm> forms;
  forms.reserve(parameters.size());
  for (const ast::Parameter& parameter : parameters)
    forms.push_back({parameter.name.text, parameter.defaultValue || parameter.isDim});
  const Span declaredAt = isEmbedded(callee.name.span) ? Span{} : callee.name.span;
  return matchArguments(c, callee.name.text, declaredAt, forms, arguments);
}

}  // namespace kiln::frontend
