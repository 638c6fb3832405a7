#include "compiler/ir/attributes.h"

#include <algorithm>
#include <limits>

#include "compiler/support/overloaded.h"

namespace kiln::ir {

Window Window::whole(const Shape& shape) {
  return {std::vector<Size>(shape.size()), std::vector<int64_t>(shape.size(), 1), shape};
}

Window Window::along(const Shape& shape, int axis, const Size& start, const Size& length) {
  Window window = whole(shape);
  window.starts[axis] = start;
  window.shape[axis] = length;
  return window;
}

bool spans(const Window& window, const Shape& shape, int axis) {
  return window.starts[axis] == 0 && window.shape[axis] == shape[axis] &&
         (window.steps[axis] == 1 || shape[axis] == 1);
}

Literal identityOf(Combiner combiner, DType dtype) {
  // Infinities saturate to an integer type's limits.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
    case Combiner::Sum: return Literal::ofFloat(dtype, 0);
    case Combiner::Product: return Literal::ofFloat(dtype, 1);
    case Combiner::Max: return Literal::ofFloat(dtype, dtype == DType::Bool ? 0 : -kInfinity);
    case Combiner::Min: break;
  }
  return Literal::ofFloat(dtype, kInfinity);
}

Shape Convolution::output() const {
  Shape sizes;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Size reach = (kernel[axis] - 1) * dilation[axis] + 1;
    sizes.push_back(floorDiv(input[axis] + Size(padding[axis]) * 2 - reach, strides[axis]) + 1);
  }
  return sizes;
}

Guards guardsIn(const Attribute& attribute) {
  const auto* guards = std::get_if<Guards>(&attribute);
  return guards ? *guards : Guards{};
}

Shape* statedShape(Attribute& attribute) {
  if (auto* iota = std::get_if<IotaAxis>(&attribute)) return &iota->shape;
  if (auto* broadcasting = std::get_if<Broadcasting>(&attribute)) return &broadcasting->shape;
  if (auto* window = std::get_if<Window>(&attribute)) return &window->shape;
  if (auto* write = std::get_if<WindowWrite>(&attribute)) return &write->window.shape;
  return std::get_if<Shape>(&attribute);
}

void forEachSize(Attribute& attribute, const std::function<void(Size&)>& visit) {
  const auto each = [&](std::vector<Size>& sizes) {
    std::for_each(sizes.begin(), sizes.end(), std::cref(visit));
  };
  const auto ofWindow = [&](Window& window) { each(window.starts), each(window.shape); };
  std::visit(
      Overloaded{[&](Size& size) { visit(size); }, [&](Shape& shape) { each(shape); },
                 [&](IotaAxis& iota) { each(iota.shape); },
                 [&](Broadcasting& broadcasting) { each(broadcasting.shape); },
                 [&](Window& window) { ofWindow(window); },
                 [&](WindowWrite& write) { ofWindow(write.window); },
                 [&](Convolution& convolution) { each(convolution.input), each(convolution.kernel); },
                 [&](Selection& selection) { visit(selection.count); },
                 [&](Transform& transform) { visit(transform.length); },
                 [&](TwiddleTable& table) { each(table.type.shape), visit(table.length); },
                 [&](LoopForm& form) { visit(form.capacity); },
                 [&](TileForm& form) { visit(form.extent), visit(form.size); },
                 [&](Requirement& need) { visit(need.nonNegative), each(need.details); }, [](auto&) {}},
      attribute);
}

}  // namespace kiln::ir
