#include "compiler/support/fork_guard.h"

#include <pthread.h>

namespace kiln {
namespace {

/// Guards share it, and a fork holds it alone. A waiting fork goes before new guards, which could starve it.
pthread_rwlock_t forkLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void beforeFork() { pthread_rwlock_wrlock(&forkLock); }
void afterForkInParent() { pthread_rwlock_unlock(&forkLock); }
void afterForkInChild() { forkLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; }

[[gnu::constructor]] void watchForks() { pthread_atfork(beforeFork, afterForkInParent, afterForkInChild); }

}  // namespace

ForkGuard::ForkGuard() { pthread_rwlock_rdlock(&forkLock); }
ForkGuard::~ForkGuard() { pthread_rwlock_unlock(&forkLock); }

}  // namespace kiln
