#include "compiler/frontend/evaluator/suggestions.h"

#include <algorithm>
#include <vector>

namespace kiln::frontend {
namespace {

/// Comparing takes quadratic time, and nobody types longer names.
constexpr size_t kLongestName = 64;

struct ForeignNames {
  std::string_view names;  // Each stands between spaces.
  std::string_view advice;
};

constexpr ForeignNames kForeignNames[] = {
    {" True ", "write `true`"},
    {" False ", "write `false`"},
    {" none null newaxis ", "write `None`"},
    {" np numpy jnp jax lax torch tf tt math scipy linalg nn ", "built-ins need no prefix: write `exp(x)`"},
    {" self this ", "a layer's members need no prefix: write `W`"},
    {" print ", "a model prints nothing: return the value as a result"},
    {" enumerate ", "write `for i, x in range(len(xs)), xs`"},
    {" zip ", "write `for x, y in xs, ys`"},
    {" reversed ", "write `xs[::-1]`"},
    {" scan while_loop fori_loop ", "write a `for` loop"},
    {" float float32 float64 double f16 bf16 ", "the float dtypes are `f32` and `f64`"},
    {" int int32 int64 uint8 long u32 u64 i8 i16 ", "the integer dtypes are `i32`, `i64` and `u8`"},
    {" dot matmul mm bmm ", "write `a @ b`"},
    {" pow power ", "write `a ** b`"},
    {" cat concat hstack vstack ", "write `concatenate(list, axis)`"},
    {" append ", "join lists with `+`, or use `collect` in a loop"},
    {" flatten ravel ", "write `reshape(x, [-1])`"},
    {" view ", "write `reshape(x, shape)`"},
    {" permute ", "write `transpose(x, axes)`"},
    {" unsqueeze ", "write `expand_dims(x, axis)`"},
    {" clamp ", "write `clip(x, low, high)`"},
    {" detach ", "write `stop_gradient(x)`"},
    {" backward ", "write `grad(cost, x)`, or `minimize loss with adam()`"},
    {" tensor asarray ", "write `array(list)`"},
    {" copy clone item ", "tensors are values, so `y = x` is enough"},
    {" Linear ", "write `Dense(n_in, n_out)`"},
    {" conv1d conv2d conv3d ", "write `conv(x, w)`"},
    {" randn ", "write `random_normal(shape)`"},
    {" rand random ", "write `random_uniform(shape)`"},
};

/// Counts insertions, deletions, replacements and swaps of neighbours. The case of a letter costs nothing.
size_t editDistance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(a[i - 1] & 0xFF) == std::tolower(b[j - 1] & 0xFF);
  };
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i == 0 || j == 0
                       ? i + j
                       : std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + !same(i, j)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

}  // namespace

NearestName::NearestName(std::string_view written)
    : written_(written), distance_((written.size() + 1) / 3 + 1) {}

void NearestName::consider(std::string_view name) {
  if (name.size() > kLongestName || written_.size() > kLongestName || name == written_) return;
  if (const size_t distance = editDistance(written_, name); distance < distance_) {
    nearest_ = name;
    distance_ = distance;
  }
}

std::string NearestName::hint() const { return nearest_.empty() ? "" : "; did you mean `" + nearest_ + "`?"; }

std::string_view adviceForForeignName(std::string_view name) {
  const std::string word = " " + std::string(name) + " ";
  for (const ForeignNames& foreign : kForeignNames)
    if (foreign.names.find(word) != std::string_view::npos) return foreign.advice;
  return "";
}

}  // namespace kiln::frontend
