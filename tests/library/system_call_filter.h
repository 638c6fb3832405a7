#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <vector>

namespace kiln {

enum class Forbid { Processes, ProcessesAndThreads };

/// From now on, every way of starting these fails with ENOMEM. It cannot be undone, so use it in a death
/// test.
inline bool forbid(Forbid what) {
  std::vector<sock_filter> program = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const auto refuse = [&](unsigned call, unsigned error) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error));
  };
#ifdef SYS_fork
  refuse(SYS_fork, ENOMEM);
  refuse(SYS_vfork, ENOMEM);
#endif
  refuse(SYS_execve, ENOMEM);
  refuse(SYS_execveat, ENOMEM);
  if (what == Forbid::ProcessesAndThreads) {
    refuse(SYS_clone3, ENOMEM);
    refuse(SYS_clone, ENOMEM);
  }
  // A filter cannot see the flags of clone3. Told that it is missing, glibc falls back on clone.
  refuse(SYS_clone3, ENOSYS);
  program.insert(program.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
                                 BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                 BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOMEM),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  const sock_fprog filter = {static_cast<unsigned short>(program.size()), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace kiln
