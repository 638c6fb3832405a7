#include "compiler/toolchain/fatal_errors.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>

#include <cstdio>
#include <mutex>
#include <new>

#include "compiler/support/diagnostic.h"

namespace kiln::toolchain {
namespace {

thread_local bool fatalErrorsThrow = false;

void onFatalError(void* /*context*/, const char* reason, bool /*isCrash*/) {
  if (fatalErrorsThrow) throw InternalError("LLVM failed on the generated code: {}", reason);
  // The handler serves the whole process. For its other users, LLVM ends it as usual on return.
  fmt::print(stderr, "LLVM ERROR: {}\n", reason);
}

/// LLVM's own `malloc`s then fail as its `new`s do, where it would abort.
void onBadAlloc(void* /*context*/, const char* /*reason*/, bool /*isCrash*/) { throw std::bad_alloc(); }

}  // namespace

FatalErrorsThrow::FatalErrorsThrow() : stackTrace_(llvm::SavePrettyStackState()) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(onFatalError);
    llvm::install_bad_alloc_error_handler(onBadAlloc);
  });
  fatalErrorsThrow = true;
}

FatalErrorsThrow::~FatalErrorsThrow() {
  fatalErrorsThrow = false;
  // Its entries are on the stack, in frames that an exception has passed.
  llvm::RestorePrettyStackState(stackTrace_);
}

}  // namespace kiln::toolchain
