// Compiled without system headers, as in a generated library.

#include "codegen_templates/cpu/routines/banded_impl.h"
#include "codegen_templates/cpu/routines/conv_impl.h"
#include "codegen_templates/cpu/routines/fourier_impl.h"
#include "codegen_templates/cpu/routines/linalg_impl.h"
#include "codegen_templates/cpu/routines/matmul_bytes_impl.h"
#include "codegen_templates/cpu/routines/matmul_impl.h"
#include "codegen_templates/cpu/routines/matmul_widening_impl.h"
#include "codegen_templates/cpu/routines/orthogonal_impl.h"
#include "codegen_templates/cpu/routines/pool_impl.h"
#include "codegen_templates/cpu/routines/sort_impl.h"
#include "codegen_templates/cpu/thread_pool_impl.h"

KN_INSTANTIATE_MATMUL(kn::f32);
KN_INSTANTIATE_MATMUL(kn::f64);
KN_INSTANTIATE_MATMUL_WIDENING(kn::f16);
KN_INSTANTIATE_MATMUL_WIDENING(kn::i8);
KN_INSTANTIATE_MATMUL_BYTES(kn::u8);
KN_INSTANTIATE_MATMUL_BYTES(kn::i8);
KN_INSTANTIATE_CONV(kn::f32);
KN_INSTANTIATE_CONV(kn::f64);
KN_INSTANTIATE_LINALG(kn::f32);
KN_INSTANTIATE_LINALG(kn::f64);
KN_INSTANTIATE_FOURIER(kn::f32);
KN_INSTANTIATE_FOURIER(kn::f64);
KN_INSTANTIATE_ORTHOGONAL(kn::f32);
KN_INSTANTIATE_ORTHOGONAL(kn::f64);
KN_INSTANTIATE_BANDED(kn::f32);
KN_INSTANTIATE_BANDED(kn::f64);
KN_INSTANTIATE_POOL(kn::f32);
KN_INSTANTIATE_POOL(kn::u8);
KN_INSTANTIATE_SORT(kn::f32);
KN_INSTANTIATE_SORT(kn::f64);
KN_INSTANTIATE_SORT(kn::i64);
KN_INSTANTIATE_SORT(kn::u8);
