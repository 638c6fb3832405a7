#include "runtime/training/feedback.h"

#include "runtime/error.h"
#include "runtime/text.h"

namespace kiln::runtime {

Feedback::Feedback(Arguments given, const kiln_entry& validation)
    : given_(std::move(given)), validation_(&validation) {
  const std::vector<std::string> names = metricNames(validation);
  try {
    inputsFor(std::vector(names.size(), 0.5));  // A mean need not be whole.
  } catch (const Error& error) {
    throw Error(Fault::Usage, "{}\nnote: after a validation, `{}` can take the means of {} as floats",
                error.what(), given_.entry().name, listNames(names));
  }
}

void Feedback::send(Instance& instance, const Means& means) const {
  Call call = instance.prepare(given_.entry(), inputsFor(means.values()));
  instance.run(call);
}

Inputs Feedback::inputsFor(std::span<const double> metrics) const {
  Arguments arguments = given_;
  for (const kiln_tensor& argument : argumentsOf(given_.entry())) {
    const std::optional<size_t> metric = metricIndex(*validation_, argument.name);
    if (metric && arguments.wants(argument.name))
      arguments.assign(argument.name, formatExactly(metrics[*metric]), {});
  }
  return arguments.read();
}

}  // namespace kiln::runtime
