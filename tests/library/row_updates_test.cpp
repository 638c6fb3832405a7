// However a change of a few rows is spelled, a call needs no room for the rest. What such calls compute is
// tested by row_updates.kiln and sparse_gradients.kiln in tests/programs.

#include "tests/library/built_model.h"

namespace kiln {
namespace {

using testing::Each;

constexpr const char* kDeclarations = R"(dim B
const N = 32768
state cache: f32[N, 64]
state heads: f32[2, 4, N, 16]
state count: i64
param table: f32[N, 64]
head = Dense(64, 64)
layer Attention() {
  state keys: f32[N, 64]
  fn forward(x, i) {
    update keys[i] = x
    return softmax(where(arange(N) <= i, keys @ x, -inf)) @ keys
  }
}
layers = [Attention() for i in range(2)]
fn cost(ids) { return mean(tanh(head(table[ids]))) }
)";

struct Spelling {
  const char* name;
  const char* body;  ///< It has `i`, `ids`, `x` and `lr`.
};

constexpr Spelling kSpellings[] = {
    {"checked_later", "update cache[i] = x; assert cache[0] < 9, \"big\"; update cache[ids] += cache[1]"},
    {"axes", "update heads[:, :, i] = x[:16]; assert heads[i, 0, B:2 * B] < 9, \"big\""},
    {"ring", "for id in ids { update cache[count % N] = x * id; update count += 1 }"},
    {"branch_in_loop", "for id in ids { if id > i { update cache[id] = x + cache[i] } }"},
    {"swapped", "a, b = cache[0], cache[1]; update cache[0] = b; update cache[1] = a * cache[i]"},
    {"old_value", "old = cache; new = cache; new[i] = x; update cache = new; update cache[0] = old[ids[0]]"},
    {"reset", "if i == 0 { update cache = 0 }; update cache[i] = x"},
    {"selected", "new = cache; new[i] = x; update cache = where(lr > 0, new, cache)"},
    {"concatenated", "update cache = concatenate([cache[:B], x[None], cache[B + 1:]])"},
    {"put_back", "own = heads[i]; own[:, ids[0]] = x[:16]; update heads[i] = own"},
    {"decoder", "for t in range(B) { for l in layers { x = l(x, t) } }"},
    {"attended",
     "update heads[:, :, B] = x[:16]; update cache[0, :16] = sum(exp(heads[:, :, :B] * x[:16]), [0, 1, 2])"},
    {"scored", "update heads[:, :, i] = x[:16]; update cache[:2, :4] = max(softmax(heads @ x[:16]), -1)"},
    {"twice", "minimize cost(ids) + cost(ids[::-1] + 1) + sum(table[:B]) with sgd(lr=lr)"},
    {"by_hand", "update count += 1; update table = table - lr / f32(count) * grad(cost(ids), table)"},
    {"clipped",
     "ps = params(table, head); update ps by clip_by_norm(grad(cost(ids), ps), 1) with sgd(lr=lr)"},
    {"recurrent", "for id in ids { x = tanh(head(x) + table[id]) }; minimize sum(x) with sgd(lr=lr)"},
    {"many_steps", "for id in ids { minimize cost(id) with sgd(lr=lr) }"},
    {"two_steps", "minimize cost(ids) with sgd(lr=lr); minimize cost(ids + 1) with sgd(lr=lr)"},
    {"checked_step", "minimize cost(ids) with sgd(lr=lr); assert cost(ids) < 9, \"big\""},
    {"all_rows", "loss = cost(ids); minimize loss with adamw(lr=lr); assert loss < 9, \"big\""},
    {"penalty", "minimize cost(ids) + sum(square(table)) with sgd(lr=lr)"},
};

TEST(RowUpdates, NeedLittleWorkspace) {
  std::string text = kDeclarations;
  for (const auto& [name, body] : kSpellings)
    text +=
        std::string("export fn ") + name + "(i: i64, ids: i64[B], x: f32[64], lr: f32) { " + body + " }\n";
  const Model model(buildAndLoad(text), {.threads = 1});
  for (const kiln_entry& entry : runtime::entriesOf(model.descriptor())) {
    const int64_t rows = 64;
    int64_t bytes = 0;
    ASSERT_EQ(model.functions().workspace_size(model.handle, &entry, &rows, &bytes), KILN_OK);
    EXPECT_LT(bytes, 2 << 20) << entry.name;  // Each large tensor has at least 8 MiB.
  }
}

TEST(RowUpdates, AResultIsFilledInItsPlace) {
  const Model model(buildAndLoad(R"(dim T
    export fn ahead(x: f64[T]) -> (s) {
      s = zeros([T], f64)
      s[0] = 1
      for t in range(1, T) { s[t] = sqrt(s[t - 1] + x[t]) }
      return s
    }
    export fn back(x: f64[T]) -> (s) {
      s = x
      for t in range(T - 2, -1, -1) { s[t] -= s[t + 1] / 2 }
      return s
    }
    export fn columns(x: f64[T]) -> (s) {
      s = zeros([3, T], f64)
      for t in range(T) { s[:, t] = x[t] * arange(3) }
      return s
    })"));
  for (const kiln_entry& entry : runtime::entriesOf(model.descriptor())) {
    const int64_t steps = 1 << 24;
    int64_t bytes = 0;
    ASSERT_EQ(model.functions().workspace_size(model.handle, &entry, &steps, &bytes), KILN_OK);
    EXPECT_LT(bytes, 2 << 20) << entry.name;
  }
}

TEST(RowUpdates, AreUndoneWhenANanIsFound) {
  const Model model(buildAndLoad(R"(state cache: f32[100, 64] = 1
    param table: f32[2000, 64] = 1
    export fn f(i: i64) -> (y) {
      update cache[i] = -1
      minimize sum(table[i]) with sgd(lr=2)
      return sqrt(cache[0, 0] + table[0, 0])
    })",
                                 {.check = Check::Nans}));
  float y = 0;
  const int64_t first = 0, second = 1;
  EXPECT_EQ(model.call({}, {&first}, {&y}), KILN_CHECK_FAILED);
  EXPECT_THAT(model.state<float>("cache", 6400), Each(1));
  EXPECT_THAT(model.state<float>("table", 128000), Each(1));
  EXPECT_EQ(model.call({}, {&second}, {&y}), KILN_OK);
  EXPECT_EQ(model.state<float>("table", 128000)[64], -1);
}

}  // namespace
}  // namespace kiln
