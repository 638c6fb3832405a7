#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/loop_ir/workspace.h"

namespace kiln::schedule {

/// A place where a call can fail.
struct FailureSite {
  Span span;
  ir::Message message;
};

/// A piece of work that a profile times.
struct ProfileSite {
  std::string name;
  ir::Origin origin;
  ir::Size flops;  // For each run, from `Function::symbols()`; an upper bound inside tiles.
  ir::Size bytes;
};

/// A copy of an argument on a GPU.
struct Upload {
  int argument;
  int device;
};

/// What the shell of a library, and reports, need to know of a scheduled function.
struct EntryLayout {
  Workspace workspace;
  std::vector<FailureSite> failureSites;  // As numbered by `call.fail`.
  std::vector<ProfileSite> profileSites;  // As numbered by the timers.
  std::vector<Upload> uploads;            // The call holds them after the arguments themselves.
  std::vector<int> resultDevices;         // Empty on a CPU.
  int mailboxCount = 0;                   // The places where one device tells another how far it has come.
  uint32_t threadedDevices = 0;           // A bit for each device that may have a thread of its own.
};

}  // namespace kiln::schedule
