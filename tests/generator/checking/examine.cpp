#include "tests/generator/checking/examine.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <system_error>

#include "compiler/support/diagnostic.h"

namespace kiln::generator {
namespace {

constexpr rlim_t kSecondsPerBatch = 60;
constexpr rlim_t kSecondsPerProgram = 15;

/// What the child leaves for its parent, however it ends.
struct Notes {
  std::array<Counts, 16> counts;
  size_t configuration;
  std::array<char, 64> kind;
  std::array<char, 4096> detail;

  void record(const Fault& fault) {
    fault.kind.copy(kind.data(), kind.size() - 1);
    fault.detail.copy(detail.data(), detail.size() - 1);
  }
};

void checkAll(std::span<const Program> programs, std::span<const Configuration> configurations,
              Notes& notes) try {
  const Batch batch(programs);
  for (size_t& i = notes.configuration; i < configurations.size(); ++i)
    configurations[i].check(batch, notes.counts.at(i));
} catch (const Fault& fault) {
  notes.record(fault);
} catch (const Diagnostic& error) {
  notes.record({"refused", error.what()});
} catch (const std::exception& error) {
  notes.record({"internal error", error.what()});
}

}  // namespace

Verdict examine(std::span<const Program> programs, std::span<const Configuration> configurations) {
  void* shared = mmap(nullptr, sizeof(Notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  const auto unmap = [](Notes* notes) { munmap(notes, sizeof(Notes)); };
  const std::unique_ptr<Notes, decltype(unmap)> notes(new (shared) Notes{}, unmap);

  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    const rlim_t seconds = kSecondsPerBatch + kSecondsPerProgram * programs.size();
    const rlimit limit{seconds, seconds + 1};
    setrlimit(RLIMIT_CPU, &limit);
    checkAll(programs, configurations, *notes);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);

  Verdict verdict{
      {notes->counts.begin(), notes->counts.begin() + configurations.size()}, {}, notes->configuration};
  if (status != 0) {
    verdict.fault = {"crash", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the process exited"};
  } else if (notes->kind.front() != '\0') {
    verdict.fault = {notes->kind.data(), notes->detail.data()};
  }
  return verdict;
}

}  // namespace kiln::generator
