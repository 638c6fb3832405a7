#include "compiler/numpy/networks.h"

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/random_stream.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

template <Array (*function)(np::Builder&, const Array&, const std::vector<int64_t>&, const np::Sliding&)>
Value pool(Call call) {
  return function(call.b, call.array("x"), call.integers("size"),
                  {call.integers(call.has("stride") ? "stride" : "size"), call.integers("padding")});
}

Value conv(Call call) {
  const np::Sliding sliding{call.integers("stride"), call.integers("padding"), call.integers("dilation")};
  return np::conv(call.b, call.array("x"), call.array("w"), sliding, call.integer("groups"));
}

Value convTranspose(Call call) {
  const np::Sliding sliding{call.integers("stride"), call.integers("padding"), call.integers("dilation")};
  return np::transposedConv(call.b, call.array("x"), call.array("w"), sliding, call.integer("groups"),
                            call.integers("output_padding"));
}

}  // namespace

std::vector<Builtin> networkBuiltins() {
  return {
      {"conv(x, w, stride=1, padding=0, dilation=1, groups=1)", conv},
      {"conv_transpose(x, w, stride=1, padding=0, output_padding=0, groups=1, dilation=1)", convTranspose},
      {"max_pool(x, size, stride=None, padding=0)", pool<np::maxPool>},
      {"avg_pool(x, size, stride=None, padding=0)", pool<np::averagePool>},
      {"dropout(x, rate)",
       [](Call call) -> Value {
         return dropout(call.b, nextRandomKey(call.c), call.array("x"), call.array("rate"));
       }},
  };
}

}  // namespace kiln::frontend
