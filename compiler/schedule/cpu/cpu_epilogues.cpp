#include <algorithm>
#include <utility>

#include "compiler/schedule/cpu/cpu_axes.h"
#include "compiler/schedule/cpu/cpu_emitter.h"
#include "compiler/schedule/cpu/cpu_routines.h"

/// A sweep that a convolution runs on each block of its result.
namespace kiln::schedule {
namespace {

using ir::Size;

constexpr int kFirstSpaceAxis = 2;

/// The distance between neighbouring pixels, if it is the same all through a channel and is 0 or 1.
std::optional<Size> pixelStrideOf(const Sweep::Access& access, const ir::Shape& extents) {
  const auto spaceOf = [](const std::vector<Size>& all) {
    return std::vector<Size>(all.begin() + kFirstSpaceAxis, all.end());
  };
  const std::vector<Size> strides = spaceOf(access.view.address.strides);
  if (std::ranges::count(strides, 0) == std::ssize(strides)) return 0;
  if (strides == View::dense(nullptr, spaceOf(extents)).address.strides) return 1;
  return std::nullopt;
}

bool runsInBlocks(Sweep& sweep, const View& result) {
  return sweep.readsOnlyInStep(result) &&
         std::ranges::all_of(sweep.accesses(), [&](const Sweep::Access* access) {
           return !access->isIndirect() && pixelStrideOf(*access, sweep.extents);
         });
}

/// A tensor that the sweep reads beside the result, and that is laid out like it. Failing that, the result.
Pointer companionOf(const Sweep& sweep, const View& result) {
  for (const Sweep::Term& term : sweep.terms) {
    const View& view = term.access.view;
    if (term.kind == Sweep::Term::Kind::Load && view != result && view.isDense(sweep.extents) &&
        view.buffer->dtype == result.buffer->dtype)
      return view.pointer();
  }
  return result.pointer();
}

/// The sweep over a block of [channel, pixel], which starts at these positions.
void narrowToBlock(Sweep& sweep, const Size& image, const Size& channel, const Size& pixel, ir::Shape block) {
  for (Sweep::Access* access : sweep.accesses()) {
    const Size pixelStride = *pixelStrideOf(*access, sweep.extents);
    Affine& address = access->view.address;
    address = {
        address.offset + image * address.strides[0] + channel * address.strides[1] + pixel * pixelStride,
        {address.strides[1], pixelStride}};
  }
  sweep.extents = std::move(block);
  if (!sweep.reducedAxes.empty()) sweep.reducedAxes = {1};
}

}  // namespace

void CpuEmitter::lowerWithEpilogue(Storage& storage, const ir::Node& node, Sweep sweep,
                                   const std::string& name) {
  const View result = storageOf(node.result()).value();
  if (!runsInBlocks(sweep, result)) return Emitter::lowerWithEpilogue(storage, node, std::move(sweep), name);

  const ir::Origin origin = std::exchange(context().origin, node.origin);
  RoutineCall routine = callOf(storage, node);
  Work work = sweep.work();
  // The result has not left the cache by the time that the sweep reads and overwrites it.
  work.bytes = ir::maximum(work.bytes - 2 * node.result()->type.bytes(), 0);

  const Size pixels = ir::elementCount({sweep.extents.begin() + kFirstSpaceAxis, sweep.extents.end()});
  const bool needsPlanes = !sweep.reducedAxes.empty() || pixels == 1;
  routine.arguments.insert(routine.arguments.end(), {flag(needsPlanes), companionOf(sweep, result)});
  Callback callback{{routine.function + "Then", std::move(routine.arguments)}};
  const auto parameter = [&](const char* hint, const Size& limit) {
    const std::string& symbol = callback.parameters.emplace_back(entry().declarations.newSymbol(hint));
    limitSymbol(symbol, limit);
    return Size::symbol(symbol);
  };
  const Size image = parameter("image", sweep.extents[0]);
  const Size firstChannel = parameter("first_channel", sweep.extents[1]);
  const Size channelCount = parameter("channels", sweep.extents[1]);
  const Size firstPixel = parameter("first_pixel", pixels), pixelCount = parameter("pixels", pixels);
  narrowToBlock(sweep, image, firstChannel, needsPlanes ? 0 : firstPixel,
                {channelCount, needsPlanes ? pixels : pixelCount});

  CpuAxes axes = chooseCpuAxes(sweep, options().target.vectorBytes, thresholds(), estimator());
  axes.shared.reset();
  Block body = emitLoopNest(sweep, axes, thresholds(), entry().declarations).body;
  launch(kernelNameOf(node), {}, [&] {
    noteWork(routineWork(node, routine.flops) += work);
    emit(Launch{name, origin, std::move(callback), {}, std::move(body)});
  });
  context().origin = origin;
}

}  // namespace kiln::schedule
