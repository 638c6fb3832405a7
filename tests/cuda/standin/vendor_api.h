#pragma once

#include "tests/cuda/standin/api.h"

// The same for triangular solves, cuSOLVER and cuFFT.

namespace kiln::standin {

#define KILN_STANDIN_VENDOR_CONSTANTS(X)                         \
  X(kFillLower, CUBLAS_FILL_MODE_LOWER, 0)                       \
  X(kFillUpper, CUBLAS_FILL_MODE_UPPER, 1)                       \
  X(kSideLeft, CUBLAS_SIDE_LEFT, 0)                              \
  X(kSideRight, CUBLAS_SIDE_RIGHT, 1)                            \
  X(kNonUnitDiagonal, CUBLAS_DIAG_NON_UNIT, 0)                   \
  X(kEigenvectors, CUSOLVER_EIG_MODE_VECTOR, 1)                  \
  X(kSolverNotInitialized, CUSOLVER_STATUS_NOT_INITIALIZED, 1)   \
  X(kSolverAllocFailed, CUSOLVER_STATUS_ALLOC_FAILED, 2)         \
  X(kSolverInvalidValue, CUSOLVER_STATUS_INVALID_VALUE, 3)       \
  X(kSolverExecutionFailed, CUSOLVER_STATUS_EXECUTION_FAILED, 6) \
  X(kFftInvalidPlan, CUFFT_INVALID_PLAN, 1)                      \
  X(kFftAllocFailed, CUFFT_ALLOC_FAILED, 2)                      \
  X(kFftInvalidValue, CUFFT_INVALID_VALUE, 4)                    \
  X(kFftExecFailed, CUFFT_EXEC_FAILED, 6)                        \
  X(kFftC2C, CUFFT_C2C, 0x29)                                    \
  X(kFftZ2Z, CUFFT_Z2Z, 0x69)                                    \
  X(kFftSignForward, CUFFT_FORWARD, -1)                          \
  X(kFftSignInverse, CUFFT_INVERSE, 1)

#define KILN_STANDIN_SOLVER_ROUTINES(X, prefix)                                                           \
  X(prefix##potrf_bufferSize, SolverHandle, int, int, Address, int, int*)                                 \
  X(prefix##potrf, SolverHandle, int, int, Address, int, Address, int, Address)                           \
  X(prefix##getrf_bufferSize, SolverHandle, int, int, Address, int, int*)                                 \
  X(prefix##getrf, SolverHandle, int, int, Address, int, Address, Address, Address)                       \
  X(prefix##geqrf_bufferSize, SolverHandle, int, int, Address, int, int*)                                 \
  X(prefix##geqrf, SolverHandle, int, int, Address, int, Address, Address, int, Address)                  \
  X(prefix##orgqr_bufferSize, SolverHandle, int, int, int, Address, int, Address, int*)                   \
  X(prefix##orgqr, SolverHandle, int, int, int, Address, int, Address, Address, int, Address)             \
  X(prefix##syevd_bufferSize, SolverHandle, int, int, int, Address, int, Address, int*)                   \
  X(prefix##syevd, SolverHandle, int, int, int, Address, int, Address, Address, int, Address)             \
  X(prefix##gesvd_bufferSize, SolverHandle, int, int, int*)                                               \
  X(prefix##gesvd, SolverHandle, signed char, signed char, int, int, Address, int, Address, Address, int, \
    Address, int, Address, int, Address, Address)

#define KILN_STANDIN_VENDOR_FUNCTIONS(X)                                                                  \
  X(cublasStrsm_v2_64, BlasHandle, int, int, int, int, int64_t, int64_t, const float*, Address, int64_t,  \
    Address, int64_t)                                                                                     \
  X(cublasDtrsm_v2_64, BlasHandle, int, int, int, int, int64_t, int64_t, const double*, Address, int64_t, \
    Address, int64_t)                                                                                     \
  X(cusolverGetProperty, int, int*)                                                                       \
  X(cusolverDnCreate, SolverHandle*)                                                                      \
  X(cusolverDnDestroy, SolverHandle)                                                                      \
  X(cusolverDnSetStream, SolverHandle, StreamHandle)                                                      \
  KILN_STANDIN_SOLVER_ROUTINES(X, cusolverDnS)                                                            \
  KILN_STANDIN_SOLVER_ROUTINES(X, cusolverDnD)                                                            \
  X(cufftGetProperty, int, int*)                                                                          \
  X(cufftCreate, int*)                                                                                    \
  X(cufftDestroy, int)                                                                                    \
  X(cufftSetAutoAllocation, int, int)                                                                     \
  X(cufftMakePlanMany64, int, int, long long*, long long*, long long, long long, long long*, long long,   \
    long long, int, long long, size_t*)                                                                   \
  X(cufftSetStream, int, StreamHandle)                                                                    \
  X(cufftSetWorkArea, int, Address)                                                                       \
  X(cufftExecC2C, int, Address, Address, int)                                                             \
  X(cufftExecZ2Z, int, Address, Address, int)

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KILN_STANDIN_CONSTANT(name, official, value) constexpr int name = (value);
KILN_STANDIN_VENDOR_CONSTANTS(KILN_STANDIN_CONSTANT)
#undef KILN_STANDIN_CONSTANT

}  // namespace kiln::standin
