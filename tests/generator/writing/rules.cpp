#include "tests/generator/writing/rules.h"

#include "tests/generator/writing/request.h"
#include "tests/generator/writing/statements.h"

namespace kiln::generator {

void functionWithRule(Draft& draft, Code& block) {
  const Type type{draft.real, draft.anyType().shape};
  const std::string name = draft.newName("g");
  const Code argument = valueOf(draft, type);
  if (draft.percent(50)) {
    const std::string gain = defineAny(draft, block, type).name;
    block.parts.push_back(
        {"fn $(u) { return $ * sin(u) } derivative(y, du) { return $ * cos(u) * du }", {name, gain, gain}});
    define(draft, block, type, {"$($)", {name, argument}});
    return;
  }
  // The body has no derivative of its own, and the rule calls the function.
  block.parts.push_back(
      {"fn $(u, v) { return stop_gradient(sin(u - v)) }\n"
       "derivative(y, du, dv) { return $(u + pi / 2, v) * (du - dv) }",
       {name, name}});
  define(draft, block, type, {"$($, $)", {name, argument, valueOf(draft, type)}});
}

void implicitRoot(Draft& draft, Code& block) {
  constexpr int kMostDense = 9;
  const Type type{draft.real, draft.anyType().shape};
  if (draft.repeats > 5 || !draft.fits(type.shape)) return functionWithRule(draft, block);
  const std::string next = draft.newName("g"), solver = draft.newName("g"), x = draft.newName("x");
  const std::string given = define(draft, block, type, {"tanh($)", {valueOf(draft, type)}}).name;
  // It contracts fifty times at each step, and couples the elements.
  block.parts.push_back(
      {"fn $(u) { return $ + sin(u * $ + sum(u) / (u.size + 1)) / 100 }", {next, given, given}});
  block.parts.push_back({"$ = $\nfor step in range(10) { $ = $($) }", {x, given, x, next, x}});
  const bool isDense = draft.most(elementCount(type.shape)) <= kMostDense && draft.percent(60);
  if (!isDense) {
    block.parts.push_back(
        {"fn $(apply, b) {\nu = b\nfor step in range(10) { u += b - apply(u) }\nreturn u\n}", {solver}});
  }
  define(draft, block, type, {"implicit($, $ - $($)$)", {x, x, next, x, isDense ? "" : ", solve=" + solver}});
}

}  // namespace kiln::generator
