#include <complex>
#include <numbers>

#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/operands.h"

// Complex transforms of dense lines, with the caller's work area. It refuses the rest, which Kiln does not
// use.

namespace kiln::standin {
namespace {

using Line = std::vector<std::complex<double>>;

int serveFft(std::string_view function, CallKind kind, const std::function<Status(Machine&)>& body) {
  return serveLibrary({kFftInvalidPlan, kFftAllocFailed, kFftInvalidValue, kFftExecFailed}, function, kind,
                      body);
}

FftPlan& planOf(Machine& machine, int handle) {
  const auto found = machine.fftPlans.find(handle);
  require(found != machine.fftPlans.end(), "the plan is destroyed, or was never made", kInvalidHandle);
  require(found->second.device == machine.currentDevice(), "the plan is another device's", kInvalidHandle);
  return found->second;
}

int64_t leastFactor(int64_t n) {
  for (int64_t factor = 2; factor * factor <= n; ++factor)
    if (n % factor == 0) return factor;
  return n;
}

/// The bounds of NVIDIA's manual: one copy of the points, or eight for Bluestein's method.
int64_t copiesOfPoints(int64_t n) {
  constexpr int64_t kLargestRadix = 127;
  while (n > 1 && leastFactor(n) <= kLargestRadix) n /= leastFactor(n);
  return n > 1 ? 8 : 1;
}

/// `roots` are those of a multiple of the line's length.
Line transform(const Line& x, const Line& roots) {
  const int64_t n = std::ssize(x), radix = leastFactor(n), rest = n / radix, step = std::ssize(roots) / n;
  if (n == 1) return x;
  Line spectrum(n);
  for (int64_t first = 0; first < radix; ++first) {
    Line part(rest);
    for (int64_t i = 0; i < rest; ++i) part[i] = x[first + i * radix];
    part = transform(part, roots);
    for (int64_t k = 0; k < n; ++k) spectrum[k] += part[k % rest] * roots[first * k % n * step];
  }
  return spectrum;
}

template <class T>
int execute(std::string_view function, int type, int handle, Address from, Address to, int sign) {
  return serveFft(function, CallKind::Ordinary, [&](Machine& machine) {
    const FftPlan plan = planOf(machine, handle);
    require(plan.type == type, "the plan is for another type, or has not been made");
    require(sign == kFftSignForward || sign == kFftSignInverse, "unknown direction");
    using Points = Operand<std::complex<T>>;
    const Points input(machine, from, plan.n * plan.lines), result(machine, to, plan.n * plan.lines);
    const auto area = workArea(machine, plan.workArea, plan.workBytes);
    machine.enqueueCall(plan.stream, function, [=, &plans = machine.fftPlans] {
      require(plans.contains(handle), "the plan was destroyed before its work had run", kIllegalAddress);
      area.destroy();
      Line roots(plan.n);
      for (int64_t k = 0; k < plan.n; ++k)
        roots[k] = std::polar(1.0, sign * 2 * std::numbers::pi * k / plan.n);
      for (int64_t line = 0; line < plan.lines; ++line) {
        const std::complex<T>* points = input.data(false) + line * plan.n;
        std::ranges::transform(transform({points, points + plan.n}, roots), result.data(true) + line * plan.n,
                               [](std::complex<double> z) { return std::complex<T>(z); });
      }
      area.destroy();
    });
    return kSuccess;
  });
}

}  // namespace

int cufftGetProperty(int property, int* value) {
  constexpr int kVersion = 12;
  *value = property == kMajorVersion ? kVersion : 0;
  return 0;
}

int cufftCreate(int* handle) {
  return serveFft(__func__, CallKind::Ordinary, [&](Machine& machine) {
    const int device = machine.currentDevice();
    output(handle) = machine.fftPlansMade++;  // No value is documented to be invalid, not even 0.
    machine.fftPlans[*handle] = {device};
    ++machine.counters.fft_plans;
    return kSuccess;
  });
}

int cufftDestroy(int handle) {
  return serveFft(__func__, CallKind::Cleanup, [&](Machine& machine) {
    planOf(machine, handle);
    machine.fftPlans.erase(handle);
    --machine.counters.fft_plans;
    return kSuccess;
  });
}

int cufftSetAutoAllocation(int handle, int allocates) {
  return serveFft(__func__, CallKind::Ordinary, [&](Machine& machine) {
    planOf(machine, handle).allocates = allocates != 0;
    return kSuccess;
  });
}

int cufftMakePlanMany64(int handle, int rank, long long* n, long long* inputShape, long long /*inputStride*/,
                        long long /*inputDistance*/, long long* outputShape, long long /*outputStride*/,
                        long long /*outputDistance*/, int type, long long lines, size_t* workBytes) {
  return serveFft(__func__, CallKind::Ordinary, [&](Machine& machine) {
    FftPlan& plan = planOf(machine, handle);
    require(plan.type == 0, "the plan has been made already");
    require(!plan.allocates, "the plan would allocate a work area of its own");
    require(rank == 1 && !inputShape && !outputShape && (type == kFftC2C || type == kFftZ2Z),
            "only dense complex lines are supported");
    require(n && *n > 0 && lines > 0, "a size is not positive");
    const int64_t pointBytes = type == kFftC2C ? sizeof(std::complex<float>) : sizeof(std::complex<double>);
    plan.type = type;
    plan.n = *n;
    plan.lines = lines;
    plan.workBytes = copiesOfPoints(*n) * *n * lines * pointBytes + machine.config.extra_work_bytes;
    output(workBytes) = plan.workBytes;
    return kSuccess;
  });
}

int cufftSetStream(int handle, StreamHandle stream) {
  return serveFft(__func__, CallKind::Ordinary, [&](Machine& machine) {
    FftPlan& plan = planOf(machine, handle);
    machine.streams.getOn(plan.device, stream);
    plan.stream = stream;
    return kSuccess;
  });
}

int cufftSetWorkArea(int handle, Address area) {
  return serveFft(__func__, CallKind::Ordinary, [&](Machine& machine) {
    planOf(machine, handle).workArea = area;
    return kSuccess;
  });
}

int cufftExecC2C(int handle, Address from, Address to, int sign) {
  return execute<float>(__func__, kFftC2C, handle, from, to, sign);
}

int cufftExecZ2Z(int handle, Address from, Address to, int sign) {
  return execute<double>(__func__, kFftZ2Z, handle, from, to, sign);
}

}  // namespace kiln::standin
