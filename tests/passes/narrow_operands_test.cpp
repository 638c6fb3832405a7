#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compiler/ir/type_rules.h"
#include "compiler/ir/walk.h"
#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

/// Whether the optimised program has products, and no f32 or i32 tensor as large as the narrow matrices.
bool staysNarrow(const std::string& statements) {
  Program program(fmt::format(R"(dim B, T
export fn f(x: f32[B, 64], w: bf16[64, 64], ws: f16[3, 64, 64], q: i8[64, 64], u: u8[B, 64], s: f32[64], n: i64, dim T) -> (y) {{
  {}
  return y
}})",
                              statements));
  bool hasProduct = false, hasWideMatrix = false;
  ir::forEachNode(*program.compile().function().body, [&](const ir::Node& node) {
    hasProduct |= node.op == ir::Op::Matmul && ir::readsNarrow(node);
    for (const ir::Value* result : node.results) {
      const ir::Size count = ir::elementCount(result->shape());
      hasWideMatrix |=
          ir::bytesOf(result->dtype()) == 4 && count.isConstant() && count.constantTerm() >= 64 * 32;
    }
  });
  return hasProduct && !hasWideMatrix;
}

TEST(NarrowOperands, AreNeverWidened) {
  for (const char* statements : {
           "y = x @ w",
           "y = x @ w.T + x @ w",
           "y = w @ x[0]",
           "y = x[0] @ f32(w).T[:, 8:]",
           "y = f32(ws)[n] @ x.T",
           "y = einsum(\"bi,oi->bo\", x, w)",
           "y = bf16(x) @ w",
           "y = grad(sum(tanh(x @ w.T)), x)",
           "h = x; for t in range(T) { h = tanh(h @ w) }; y = grad(sum(h), x)",
           "h = x; for v in ws { h = tanh(h @ v.T) }; y = grad(sum(h), x)",
           "y = x @ (f32(q) * s[0])",
           "y = x @ (s * f32(q))",
           "y = x @ (f32(q) * s / 127)",
           "y = x @ (q * 0.01)",
           "y = x @ (f32(q) / s[:, None]).T",
           "y = grad(sum(tanh(x @ (f32(q) * s))), x)",
           "y = i32(u) @ i32(q)",
           "y = (i32(u) - i32(n)) @ (i32(q) - i32(s))",
           "y = (i32(u)[None] - i32(x[:, :1])) @ i32(q).T",
           "y = i32(q).T @ i32(u[0])",
       }) {
    EXPECT_TRUE(staysNarrow(statements)) << statements;
  }
}

TEST(NarrowOperands, AreWidenedForAZeroPointAmongFloats) {
  EXPECT_FALSE(staysNarrow("y = x @ ((f32(q) - s) * s)"));
  EXPECT_FALSE(staysNarrow("y = x @ (f32(i32(q) - q[0]) * s)"));
}

TEST(NarrowOperands, AreWidenedForAScaleOfEachElement) {
  EXPECT_FALSE(staysNarrow("y = x @ (f32(q) * (s[:, None] + s))"));
}

}  // namespace
}  // namespace kiln::testing
