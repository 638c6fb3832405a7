#include "compiler/frontend/evaluator/context.h"

#include "compiler/frontend/limits.h"

namespace kiln::frontend {

Context::Context(Program& program, ir::Function& function)
    : program(program),
      function(function),
      b(function.graph, function.body),
      stored(program.module(), function),
      modules(program.modules().size()),
      globals(modules.front()) {
  prelude.declarations = &program.prelude();
  for (size_t i = 0; i < modules.size(); ++i) {
    const Module& module = program.modules()[i];
    modules[i] = {.declarations = &module.declarations,
                  .outer = &prelude,
                  .path = module.address.path,
                  .position = module.address.position};
    for (const int opened : module.opened) modules[i].opened.push_back(&modules[opened]);
  }
  b.origin.device = -1;  // Until `placeOperations` has run.
}

Setting<Span> Context::at(Span span) {
  if (isEmbedded(span)) embeddedSpan = span;
  return {b.origin.span, cite(span)};
}

void Context::spend(int64_t count) {
  steps += count;
  if (depth > kMaxExpansionDepth)
    throw b.error("this is nested too deeply once calls and consts are expanded: the limit is {} levels",
                  kMaxExpansionDepth);
  if (steps + function.graph.valueCount() > numpy::kMaxExpansionSteps)
    throw b
        .error("the program is too large once calls and lists are expanded: the limit is {} steps",
               numpy::kMaxExpansionSteps)
        .note(
            {},
            "each call is expanded in place; a `for` over `range` repeats work without growing the program");
}

Scope runInScope(Context& c, const std::function<void()>& body) {
  std::vector<Scope>& scopes = c.frame->scopes;
  scopes.emplace_back();
  body();
  Scope scope = std::move(scopes.back());
  scopes.pop_back();
  return scope;
}

Effects runInRegion(Context& c, ir::Region* region, const std::function<void()>& body) {
  const Setting<int> deeper(c.regionDepth, c.regionDepth + 1);
  if (c.regionDepth > numpy::kMaxRegionDepth)
    throw c.b.error("loops and branches are nested too deeply: the limit is {} levels",
                    numpy::kMaxRegionDepth);
  const numpy::Builder::InRegion inside(c.b, region);
  c.stored.enterRegion();
  Scope names = runInScope(c, body);
  return {std::move(names), c.stored.leaveRegion()};
}

std::string quote(Span span) {
  constexpr size_t kLongest = 80;
  const std::string_view text = std::string_view(span.file->text()).substr(span.begin, span.end - span.begin);
  size_t length = std::min(text.find_first_of("\r\n"), text.size());
  if (length > kLongest)
    for (length = kLongest; (text[length] & 0xC0) == 0x80;) --length;
  return fmt::format("`{}{}`", text.substr(0, length), length < text.size() ? " …" : "");
}

}  // namespace kiln::frontend
