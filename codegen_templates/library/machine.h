#pragma once

#include "codegen_templates/cpu/thread_pool.h"
#include "codegen_templates/library/libc.h"
#include "codegen_templates/library/text.h"

// How much memory, and how many CPUs, this process may really use.

namespace kn::machine {

constexpr i64 kUnlimited = kTooLarge;

namespace {

/// The start of a small file of the kernel's; empty if it is absent.
class SystemFile {
 public:
  explicit SystemFile(const char* folder, const char* name) {
    char path[1024];
    Text(path) << folder << '/' << name;
    const int file = libc::openFile(path, libc::kReadOnlyCloseOnExec);
    text_[file < 0 ? 0 : maximum(libc::readFile(file, text_, sizeof text_ - 1), 0)] = '\0';
    if (file >= 0) libc::closeFile(file);
  }

  const char* after(const char* label) const {
    const char* found = __builtin_strstr(text_, label);
    return found != nullptr ? found + __builtin_strlen(label) : nullptr;
  }

  /// The number after a label, or `otherwise` if there is none or it is negative.
  i64 number(const char* label, i64 otherwise) const {
    const char* start = after(label);
    if (start == nullptr) return otherwise;
    char* end = nullptr;
    const i64 value = libc::parseInteger(start, &end, 10);
    return end == start || value < 0 ? otherwise : value;
  }

 private:
  char text_[4096];
};

}  // namespace

/// The least that `measure` finds in this process's control group and those above it. `label` begins the
/// hierarchy's line in `/proc/self/cgroup`.
static inline i64 leastInGroups(const char* label, const char* mount, i64 (*measure)(const char* folder)) {
  const SystemFile groups("/proc", "self/cgroup");
  const char* group = groups.after(label);
  if (group == nullptr) return kUnlimited;
  char folder[960];
  Text path(folder);
  path << mount;
  while (*group != '\n' && *group != '\0') path << *group++;
  i64 least = kUnlimited;
  for (char* end = folder + __builtin_strlen(folder); end >= folder + __builtin_strlen(mount); --end) {
    if (*end != '/' && *end != '\0') continue;
    *end = '\0';
    least = minimum(least, measure(folder));
  }
  return least;
}

/// Cached files count as used, but the kernel drops them before it kills anything.
static inline i64 roomInGroup(const char* folder, const char* limitFile, const char* usageFile,
                              const char* activeCache, const char* inactiveCache) {
  const i64 limit = SystemFile(folder, limitFile).number("", kUnlimited);
  if (limit > kUnlimited / 2) return kUnlimited;
  const SystemFile statistics(folder, "memory.stat");
  const i64 cache = statistics.number(activeCache, 0) + statistics.number(inactiveCache, 0);
  return limit - maximum(SystemFile(folder, usageFile).number("", 0) - cache, 0);
}

/// Above `memory.high` nothing is killed, but the kernel all but stops the process.
static inline i64 roomInVersion2Group(const char* folder) {
  const auto roomUnder = [&](const char* limitFile) {
    return roomInGroup(folder, limitFile, "memory.current", "\nactive_file ", "\ninactive_file ");
  };
  return minimum(roomUnder("memory.max"), roomUnder("memory.high"));
}

static inline i64 roomInVersion1Group(const char* folder) {
  return roomInGroup(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
                     "total_inactive_file ");
}

static inline i64 roomUnderLimit(int resource, const char* usageLabel) {
  libc::ResourceLimit limit{};
  if (libc::getLimit(resource, &limit) != 0 || limit.current >= kUnlimited) return kUnlimited;
  return static_cast<i64>(limit.current) - SystemFile("/proc", "self/status").number(usageLabel, 0) * 1024;
}

/// The bytes that the process can still take.
static inline i64 availableMemory() {
  const i64 rooms[] = {
      multiplySizes(SystemFile("/proc", "meminfo").number("MemAvailable:", kUnlimited), 1024),
      leastInGroups("0::", "/sys/fs/cgroup", roomInVersion2Group),
      leastInGroups(":memory:", "/sys/fs/cgroup/memory", roomInVersion1Group),
      roomUnderLimit(libc::kAddressSpaceLimit, "VmSize:"),
      roomUnderLimit(libc::kDataLimit, "VmData:"),
  };
  i64 least = kUnlimited;
  for (const i64 room : rooms) least = minimum(least, room);
  return maximum(least, 0);
}

static inline i64 cpusInQuota(i64 quota, i64 period) {
  return quota == kUnlimited || period == 0 ? kUnlimited : ceilDiv(quota, period);
}

static inline i64 cpusInVersion2Group(const char* folder) {
  const SystemFile limit(folder, "cpu.max");
  return cpusInQuota(limit.number("", kUnlimited), limit.number(" ", 0));
}

static inline i64 cpusInVersion1Group(const char* folder) {
  return cpusInQuota(SystemFile(folder, "cpu.cfs_quota_us").number("", kUnlimited),
                     SystemFile(folder, "cpu.cfs_period_us").number("", 0));
}

static inline i64 usableCpus() {
  u64 mask[64] = {};
  libc::getAffinity(0, sizeof mask, mask);
  i64 cpus = 0;
  for (const u64 word : mask) cpus += __builtin_popcountll(word);
  cpus = minimum(cpus, leastInGroups("0::", "/sys/fs/cgroup", cpusInVersion2Group));
  cpus = minimum(cpus, leastInGroups(":cpu,cpuacct:", "/sys/fs/cgroup/cpu", cpusInVersion1Group));
  cpus = minimum(cpus, leastInGroups(":cpu:", "/sys/fs/cgroup/cpu", cpusInVersion1Group));
  return maximum(cpus, 1);
}

}  // namespace kn::machine
