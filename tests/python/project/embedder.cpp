#include <kiln/compiler.h>

#include <cstdio>

int main() {
  kiln::Model model = kiln::compile({"square.kiln", "export fn f(x: f64) -> (y) { return grad(x * x, x) }"});
  std::printf("%g\n", model.call("f", {{"x", 21.0}})[0].as<double>()[0]);
}
