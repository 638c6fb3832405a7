#include <cmath>
#include <limits>
#include <optional>

#include "tests/cuda/standin/functions.h"
#include "tests/cuda/standin/operands.h"

// It refuses the forms of these routines that Kiln does not use.

namespace kiln::standin {
namespace {

int serveSolver(std::string_view function, CallKind kind, const std::function<Status(Machine&)>& body) {
  return serveLibrary(
      {kSolverNotInitialized, kSolverAllocFailed, kSolverInvalidValue, kSolverExecutionFailed}, function,
      kind, body);
}

/// cuSOLVER's results are undefined, and some of its versions fail, if these routines get NaN or infinity.
void requireFinite(const Dense& a, bool isLower = false) {
  for (int64_t j = 0; j < a.columns; ++j) {
    for (int64_t i = isLower ? j : 0; i < a.rows; ++i)
      require(std::isfinite(a(i, j)), "the matrix is not finite", kLaunchFailed);
  }
}

/// One call of a routine for a[m, n], or of the function that gives the size of its work area.
template <class T>
struct Routine {
  /// In elements. Each routine has its own, so that one's size does not serve for another.
  int64_t workSize(const Machine& machine) const {
    return ownWork + machine.config.extra_work_bytes / sizeof(T);
  }

  int giveWorkSize(int* size) const {
    return serveSolver(function, CallKind::Ordinary, [&](Machine& machine) {
      machine.solverHandles.getOn(machine.currentDevice(), handle);
      require(m >= 0 && n >= 0, "a size is negative");
      require(workSize(machine) <= std::numeric_limits<int>::max(), "the work area is too large");
      output(size) = static_cast<int>(workSize(machine));
      return kSuccess;
    });
  }

  /// `prepare` checks the other arguments, and gives the work, which changes the matrix and gives `info`.
  template <class Prepare>
  int run(Address work, std::optional<int> givenSize, Address info, const Prepare& prepare) const {
    return serveSolver(function, CallKind::Ordinary, [&](Machine& machine) {
      const Solver& solver = machine.solverHandles.getOn(machine.currentDevice(), handle);
      const int64_t size = givenSize.value_or(workSize(machine));
      require(size >= workSize(machine), "the work area is smaller than was asked for");
      machine.enqueueCall(
          solver.stream, function,
          [matrix = Operand<T>(machine, a, m, n, lda), area = workArea(machine, work, size * sizeof(T)),
           verdict = Operand<int32_t>(machine, info, 1), compute = prepare(machine)] {
            area.destroy();
            Dense elements = matrix.read();
            const int found = compute(elements);
            matrix.write(elements);
            *verdict.data(true) = found;
            area.destroy();
          });
      return kSuccess;
    });
  }

  std::string_view function;
  SolverHandle handle;
  int m, n;
  Address a;
  int lda;
  int64_t ownWork;
};

template <class T>
int potrf(const Routine<T>& routine, int triangle, Address work, int size, Address info) {
  return routine.run(work, size, info, [&](Machine&) {
    require(triangle == kFillLower, "only the lower triangle is supported");
    return [](Dense& a) {
      const int failed = lapack::potrf(a);
      // It is not promised that the other triangle is kept, nor any column if it fails.
      for (int64_t j = 0; j < a.columns; ++j) std::fill_n(&a(0, j), failed != 0 ? a.rows : j, 7.0);
      return failed;
    };
  });
}

template <class T>
int getrf(const Routine<T>& routine, Address work, Address pivots, Address info) {
  return routine.run(work, std::nullopt, info, [&](Machine& machine) {
    const int k = std::min(routine.m, routine.n);
    return [k, to = Operand<int32_t>(machine, pivots, k)](Dense& a) {
      Dense found(k, 1);
      const int firstZero = lapack::getrf(a, found);
      to.write(found);
      return firstZero;
    };
  });
}

template <class T>
int geqrf(const Routine<T>& routine, Address tau, Address work, int size, Address info) {
  return routine.run(work, size, info, [&](Machine& machine) {
    const int k = std::min(routine.m, routine.n);
    return [k, to = Operand<T>(machine, tau, k)](Dense& a) {
      Dense found(k, 1);
      lapack::geqrf(a, found);
      to.write(found);
      return 0;
    };
  });
}

template <class T>
int orgqr(const Routine<T>& routine, int k, Address tau, Address work, int size, Address info) {
  return routine.run(work, size, info, [&](Machine& machine) {
    require(routine.m >= routine.n && routine.n >= k, "m >= n >= k does not hold");
    return [from = Operand<T>(machine, tau, k)](Dense& a) {
      lapack::orgqr(a, from.read());
      return 0;
    };
  });
}

template <class T>
int syevd(const Routine<T>& routine, int job, int triangle, Address w, Address work, int size, Address info) {
  return routine.run(work, size, info, [&](Machine& machine) {
    require(job == kEigenvectors && triangle == kFillLower,
            "only vectors of the lower triangle are supported");
    return [to = Operand<T>(machine, w, routine.n), unconverged = machine.config.unconverged](Dense& a) {
      requireFinite(a, true);
      Dense values(a.rows, 1);
      lapack::syevd(a, values);
      to.write(values);
      return static_cast<int>(unconverged);
    };
  });
}

template <class T>
int gesvd(const Routine<T>& routine, signed char jobU, signed char jobVt, Address s, Address u, int ldu,
          Address vt, int ldvt, Address work, int size, Address info) {
  return routine.run(work, size, info, [&](Machine& machine) {
    const int m = routine.m, n = routine.n;
    require(m >= n, "gesvd takes no wide matrix");
    require(jobU == 'S' && jobVt == 'S', "only thin factors are supported");
    return [toS = Operand<T>(machine, s, n), toU = Operand<T>(machine, u, m, n, ldu),
            toVt = Operand<T>(machine, vt, n, n, ldvt), unconverged = machine.config.unconverged](Dense& a) {
      requireFinite(a);
      Dense values(a.columns, 1), right(a.columns, a.columns);
      lapack::gesvd(a, values, right);
      toS.write(values);
      toU.write(a);
      toVt.write(right);
      std::ranges::fill(a.elements, std::nan(""));
      return static_cast<int>(unconverged);
    };
  });
}

}  // namespace

int cusolverGetProperty(int property, int* value) {
  constexpr int kVersion = 12;
  *value = property == kMajorVersion ? kVersion : 0;
  return 0;
}

int cusolverDnCreate(SolverHandle* handle) {
  return serveSolver(__func__, CallKind::Ordinary, [&](Machine& machine) {
    require(handle != nullptr, "the pointer for the result is null");
    *handle = machine.solverHandles.add({machine.currentDevice()});
    ++machine.counters.solver_handles;
    return kSuccess;
  });
}

int cusolverDnDestroy(SolverHandle handle) {
  return serveSolver(__func__, CallKind::Cleanup, [&](Machine& machine) {
    machine.synchronizeDevice(machine.solverHandles.getOn(machine.currentDevice(), handle).device);
    machine.solverHandles.remove(handle);
    --machine.counters.solver_handles;
    return kSuccess;
  });
}

int cusolverDnSetStream(SolverHandle handle, StreamHandle stream) {
  return serveSolver(__func__, CallKind::Ordinary, [&](Machine& machine) {
    Solver& solver = machine.solverHandles.get(handle);
    machine.streams.getOn(solver.device, stream);
    solver.stream = stream;
    return kSuccess;
  });
}

// Defines a routine and the function for its size. Each is given with its parameters in brackets.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define KILN_STANDIN_ROUTINE(T, name, rows, ownWork, sizeParameters, parameters, call) \
  int name##_bufferSize sizeParameters {                                               \
    return Routine<T>{__func__, handle, rows, n, 0, 0, ownWork}.giveWorkSize(size);    \
  }                                                                                    \
  int name parameters {                                                                \
    const Routine<T> routine = {__func__, handle, rows, n, a, lda, ownWork};           \
    return call;                                                                       \
  }

#define KILN_STANDIN_DEFINE_SOLVER(prefix, T)                                                                \
  KILN_STANDIN_ROUTINE(                                                                                      \
      T, prefix##potrf, n, n, (SolverHandle handle, int, int n, Address, int, int* size),                    \
      (SolverHandle handle, int triangle, int n, Address a, int lda, Address work, int size, Address info),  \
      potrf(routine, triangle, work, size, info))                                                            \
  KILN_STANDIN_ROUTINE(                                                                                      \
      T, prefix##getrf, m, int64_t{m} * n, (SolverHandle handle, int m, int n, Address, int, int* size),     \
      (SolverHandle handle, int m, int n, Address a, int lda, Address work, Address pivots, Address info),   \
      getrf(routine, work, pivots, info))                                                                    \
  KILN_STANDIN_ROUTINE(T, prefix##geqrf, m, n, (SolverHandle handle, int m, int n, Address, int, int* size), \
                       (SolverHandle handle, int m, int n, Address a, int lda, Address tau, Address work,    \
                        int size, Address info),                                                             \
                       geqrf(routine, tau, work, size, info))                                                \
  KILN_STANDIN_ROUTINE(T, prefix##orgqr, m, int64_t{m} + n,                                                  \
                       (SolverHandle handle, int m, int n, int, Address, int, Address, int* size),           \
                       (SolverHandle handle, int m, int n, int k, Address a, int lda, Address tau,           \
                        Address work, int size, Address info),                                               \
                       orgqr(routine, k, tau, work, size, info))                                             \
  KILN_STANDIN_ROUTINE(T, prefix##syevd, n, int64_t{2} * n * (n + 1),                                        \
                       (SolverHandle handle, int, int, int n, Address, int, Address, int* size),             \
                       (SolverHandle handle, int job, int triangle, int n, Address a, int lda, Address w,    \
                        Address work, int size, Address info),                                               \
                       syevd(routine, job, triangle, w, work, size, info))                                   \
  KILN_STANDIN_ROUTINE(                                                                                      \
      T, prefix##gesvd, m, (int64_t{m} + n) * n, (SolverHandle handle, int m, int n, int* size),             \
      (SolverHandle handle, signed char jobU, signed char jobVt, int m, int n, Address a, int lda,           \
       Address s, Address u, int ldu, Address vt, int ldvt, Address work, int size, Address, Address info),  \
      gesvd(routine, jobU, jobVt, s, u, ldu, vt, ldvt, work, size, info))
// NOLINTEND(bugprone-macro-parentheses)

KILN_STANDIN_DEFINE_SOLVER(cusolverDnS, float)
KILN_STANDIN_DEFINE_SOLVER(cusolverDnD, double)

}  // namespace kiln::standin
