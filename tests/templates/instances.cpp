// Compiled without system headers, as in a generated library.

#include "codegen_templates/conv_impl.h"
#include "codegen_templates/linalg_impl.h"
#include "codegen_templates/matmul_impl.h"
#include "codegen_templates/pool_impl.h"
#include "codegen_templates/sort_impl.h"
#include "codegen_templates/thread_pool_impl.h"

KN_INSTANTIATE_MATMUL(kn::f32);
KN_INSTANTIATE_MATMUL(kn::f64);
KN_INSTANTIATE_CONV(kn::f32);
KN_INSTANTIATE_CONV(kn::f64);
KN_INSTANTIATE_LINALG(kn::f32);
KN_INSTANTIATE_LINALG(kn::f64);
KN_INSTANTIATE_POOL(kn::f32);
KN_INSTANTIATE_POOL(kn::u8);
KN_INSTANTIATE_SORT(kn::f32);
KN_INSTANTIATE_SORT(kn::i64);
