#include "compiler/toolchain/lld.h"

#include <lld/Common/CommonLinkerContext.h>
#include <lld/Common/Driver.h>
#include <llvm/Support/CrashRecoveryContext.h>

#include <array>
#include <csignal>
#include <list>
#include <mutex>

#include "compiler/support/diagnostic.h"
#include "compiler/support/headroom.h"
#include "compiler/toolchain/llvm_lock.h"
#include "compiler/toolchain/memory_file.h"

LLD_HAS_DRIVER(elf)

namespace kiln::toolchain {
namespace {

/// While it lives, a fatal error returns to the caller of LLD instead of ending the process. Afterwards the
/// host has back the signal handlers and the signal stack that LLD replaced.
class HostProtection {
 public:
  HostProtection() {
    for (int signal = 1; signal < kSignals; ++signal) sigaction(signal, nullptr, &handlers_[signal]);
    sigaltstack(nullptr, &stack_);
    llvm::CrashRecoveryContext::Enable();
  }
  HostProtection(const HostProtection&) = delete;
  HostProtection& operator=(const HostProtection&) = delete;

  ~HostProtection() {
    llvm::CrashRecoveryContext::Disable();
    sigaltstack(&stack_, nullptr);
    for (int signal = 1; signal < kSignals; ++signal) {
      struct sigaction current{};
      sigaction(signal, nullptr, &current);
      if (current.sa_handler != handlers_[signal].sa_handler) sigaction(signal, &handlers_[signal], nullptr);
    }
  }

 private:
  static constexpr int kSignals = 32;
  std::array<struct sigaction, kSignals> handlers_{};
  stack_t stack_{};
};

/// The inputs are mapped and so is the output, which may then be read and written again as an archive.
int64_t memoryFor(const std::vector<std::string_view>& inputs) {
  int64_t bytes = 8 * kMebibyte;
  for (const std::string_view input : inputs) bytes += 4 * std::ssize(input);
  return bytes;
}

}  // namespace

void link(const std::vector<std::string>& flags, const std::vector<std::string_view>& inputs,
          const std::string& outputPath) {
  std::vector<std::string> words = {"ld.lld", "--threads=1", "-o", outputPath};
  words.insert(words.end(), flags.begin(), flags.end());
  std::list<MemoryFile> files;
  for (const std::string_view input : inputs) words.push_back(files.emplace_back(input).path());
  std::vector<const char*> arguments;
  arguments.reserve(words.size());
  for (const std::string& word : words) arguments.push_back(word.c_str());

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const std::unique_lock lock(llvmLock());
  requireHeadroom(memoryFor(inputs));
  const HostProtection protection;
  const lld::Result result = lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}});
  // After a fatal error LLD leaves its globals as they were, and the next link would meet them.
  if (!result.canRunAgain) llvm::CrashRecoveryContext().RunSafely(lld::CommonLinkerContext::destroy);
  if (result.retCode != 0) throw InternalError("the link failed:\n{}", messages);
}

}  // namespace kiln::toolchain
