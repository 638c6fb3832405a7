#include "compiler/numpy/searching.h"

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/indexing.h"

namespace kiln::frontend {
namespace {

Value topK(Call call) {
  const Array x = call.array("x");
  const Array places = argTopK(call.b, x, call.size("k"));
  return makeList(call.b, {takeAlongAxis(call.b, x, places, x.rank() - 1), places});
}

Value searchSorted(Call call) {
  const std::string& side = call.text("side");
  if (side != "left" && side != "right") throw call.b.error(R"(`side` is "left" or "right", not "{}")", side);
  return np::searchSorted(call.b, call.array("sorted"), call.array("x"),
                          side == "left" ? np::Side::Left : np::Side::Right);
}

Value interp(Call call) {
  return interpolate(call.b, call.array("x"), call.array("xp"), call.array("fp"), call.optionalArray("left"),
                     call.optionalArray("right"));
}

}  // namespace

std::vector<Builtin> searchingBuiltins() {
  return {
      {"top_k(x, k)", topK},
      {R"(searchsorted(sorted, x, side="left"))", searchSorted},
      {"interp(x, xp, fp, left=None, right=None)", interp},
  };
}

}  // namespace kiln::frontend
