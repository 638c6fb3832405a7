#include "compiler/frontend/evaluator/arguments.h"

#include <algorithm>

#include "compiler/frontend/evaluator/suggestions.h"

namespace kiln::frontend {

std::vector<const Argument*> matchArguments(Context& c, std::string_view callee, Span declaredAt,
                                            const std::vector<ParameterForm>& parameters,
                                            const Arguments& arguments) {
  const auto refuse = [&](Span span, const std::string& message) {
    std::string names;
    for (const ParameterForm& parameter : parameters)
      names +=
          fmt::format("{}{}{}", names.empty() ? "" : ", ", parameter.name, parameter.isOptional ? "=…" : "");
    return Diagnostic(c.cite(span), "{}", message)
        .note(declaredAt, "it is called as `{}({})`", callee, names);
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
      NearestName nearest(argument.keyword);
      for (const ParameterForm& parameter : parameters) nearest.consider(parameter.name);
      throw refuse(argument.span,
                   fmt::format("`{}` has no argument `{}`{}", callee, argument.keyword, nearest.hint()));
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
