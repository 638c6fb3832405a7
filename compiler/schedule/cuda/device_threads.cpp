#include "compiler/schedule/cuda/device_threads.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "compiler/schedule/cuda/device_slices.h"
#include "compiler/schedule/lowering/interruption.h"

namespace kiln::schedule {
namespace {

/// The host makes so many in about the time that it takes to start a thread and hand work over.
constexpr int kMostUnthreadedLaunches = 32;

template <class Visit>
void forEachDevice(DeviceSet devices, Visit visit) {
  for (; devices != 0; devices &= devices - 1) visit(std::countr_zero(devices));
}

/// How much a host has to do.
struct HostLoad {
  void add(const Block& block) {
    for (const Statement& statement : block) {
      if (gridOf(statement) || calls(statement, "callVendor")) {
        working |= devicesUsedBy(statement);
        ++launches;
        continue;
      }
      loopsOrWaits = loopsOrWaits || std::holds_alternative<For>(statement) || calls(statement, "fetch") ||
                     calls(statement, "awaitChecks");
      for (const Block* inner : blocksOf(statement)) add(*inner);
    }
  }

  bool needsThreads() const {
    return std::popcount(working) > 1 && (loopsOrWaits || launches > kMostUnthreadedLaunches);
  }

  DeviceSet working = 0;
  int launches = 0;
  bool loopsOrWaits = false;
};

/// The devices whose threads may find that a check in the statement has failed, when others do not.
DeviceSet checkingDevices(const Statement& statement) {
  const auto fails = [](const Statement& inner) { return calls(inner, "fail"); };
  const DeviceSet used = devicesUsedBy(statement);
  if (used == 0 || !containsStatement(statement, fails)) return 0;
  DeviceSet devices = gridOf(statement) ? used : 0;
  for (const Block* block : gridOf(statement) ? std::vector<const Block*>{} : blocksOf(statement)) {
    for (const Statement& inner : *block) {
      const bool isHostsCheck = devicesUsedBy(inner) == 0 && containsStatement(inner, fails);
      devices |= isHostsCheck ? used : checkingDevices(inner);
    }
  }
  return devices;
}

DeviceSet devicesAwaitingChecks(const Statement& statement) {
  DeviceSet devices = calls(statement, "awaitChecks") ? devicesUsedBy(statement) : 0;
  for (const Block* block : blocksOf(statement)) {
    for (const Statement& inner : *block) devices |= devicesAwaitingChecks(inner);
  }
  return devices;
}

/// `awaitChecks` covers only the thread's own devices. So the checks of `checker` are reported to `waiter`,
/// each time just after the last that precedes a wait. `isUnreported` says whether any come before the block.
void addReports(Block& block, int checker, int waiter, bool isUnreported, int& mailboxCount) {
  size_t afterChecks = 0;
  for (size_t at = 0; at < block.size(); ++at) {
    const bool waits = (devicesAwaitingChecks(block[at]) & only(waiter)) != 0;
    const bool checks = (checkingDevices(block[at]) & only(checker)) != 0;
    if (waits && checks) {
      for (Block* inner : blocksOf(block[at])) addReports(*inner, checker, waiter, true, mailboxCount);
    } else if (waits && std::exchange(isUnreported, false)) {
      const Ordinal mailbox{mailboxCount++};
      const Block added = {hostCall(block[at], "awaitReport", {waiter, checker, mailbox}),
                           If{call("failed", {Frame{}}), {Jump::Return}}};
      Statement report = hostCall(block[at], "reportChecks", {checker, waiter, mailbox});
      block.insert(block.begin() + at, added.begin(), added.end());
      block.insert(block.begin() + afterChecks, std::move(report));
      at += added.size() + 1;
    }
    isUnreported = isUnreported || checks;
    if (checks || mayBreakOut(block[at])) afterChecks = at + 1;
  }
}

class Guards {
 public:
  Guards(Entry& entry, DeviceSet used)
      : declarations_(entry.declarations), used_(used), slices_(sliceByDevice(entry.body)) {}

  /// `running` are the devices whose threads reach the block.
  void add(Block& block, DeviceSet running) {
    Block guarded;
    const bool isEntry = std::exchange(isEntry_, false);
    for (Statement& statement : block) {
      const auto slice = slices_.find(&statement);
      const bool isForAll = slice == slices_.end() || std::holds_alternative<Allocate>(statement);
      const DeviceSet devices = isForAll ? running : slice->second & running;
      if (calls(statement, "mayCommit")) {
        commit_ = std::move(statement);
        uncommitted_ = used_;
        continue;
      }
      if (isEntry && !isForAll && mustFollowCommit(statement, devices)) commitOn(guarded, devices);
      if (calls(statement, "fetch")) frameCallIn(statement)->operands.emplace_back(int64_t{devices});
      if (!isForAll && !gridOf(statement)) {
        for (Block* inner : blocksOf(statement)) add(*inner, devices);
      }
      devices == running ? guarded.push_back(std::move(statement))
                         : append(guarded, std::move(statement), devices);
    }
    if (isEntry) commitOn(guarded, used_);
    block = std::move(guarded);
  }

 private:
  /// All threads meet to commit, so each puts that off until it writes the state. But one that is there
  /// already could not answer another, so they all pass it before they deal with each other again.
  static bool mustFollowCommit(const Statement& statement, DeviceSet devices) {
    return writesState(statement) || containsStatement(statement, [&](const Statement& inner) {
             return calls(inner, "transfer") || calls(inner, "release") || calls(inner, "awaitReport") ||
                    (calls(inner, "fetch") && std::popcount(devices) > 1);
           });
  }

  void commitOn(Block& block, DeviceSet devices) {
    if (commit_ && (devices & uncommitted_) != 0) append(block, *commit_, devices & uncommitted_);
    uncommitted_ &= ~devices;
  }

  static Expr serves(DeviceSet devices) { return call("serves", {Frame{}, int64_t{devices}}); }

  static bool isGuardOf(const Statement& statement, DeviceSet devices) {
    return calls(statement, "serves") &&
           std::get<ir::Size>(frameCallIn(statement)->operands[1]) == int64_t{devices};
  }

  void append(Block& block, Statement statement, DeviceSet devices) {
    auto* define = std::get_if<Define>(&statement);
    auto* bind = std::get_if<Bind>(&statement);
    if (define || bind) {
      // The name must stay in scope, so the other threads give it a zero.
      Expr& value = define ? define->value : bind->value;
      if (!std::holds_alternative<ir::Size>(value))
        value =
            computeOn(block, devices, std::move(value), define ? define->variable->dtype : ir::DType::I64);
      return block.push_back(std::move(statement));
    }
    if (block.empty() || !isGuardOf(block.back(), devices)) block.emplace_back(If{serves(devices)});
    std::get<If>(block.back()).then.push_back(std::move(statement));
  }

  Expr computeOn(Block& block, DeviceSet devices, Expr value, ir::DType dtype) {
    const Element place{declarations_.add(Buffer{Buffer::Place::Scalar, dtype, "served"}), 0};
    block.emplace_back(Allocate{place.buffer});
    block.emplace_back(Assign{place, aggregate(typeName(dtype), {})});
    append(block, Assign{place, std::move(value)}, devices);
    return place;
  }

  Declarations& declarations_;
  const DeviceSet used_;
  const std::unordered_map<const Statement*, DeviceSet> slices_;
  std::optional<Statement> commit_;
  DeviceSet uncommitted_ = 0;
  bool isEntry_ = true;
};

}  // namespace

void addDeviceThreads(Entry& entry) {
  if (entry.layout.workspace.deviceCount() < 2) return;
  HostLoad load;
  load.add(entry.body);
  if (!load.needsThreads()) return;
  DeviceSet used = 0;
  for (const Statement& statement : entry.body) used |= devicesUsedBy(statement);
  forEachDevice(used, [&](int waiter) {
    forEachDevice(used & ~only(waiter), [&](int checker) {
      addReports(entry.body, checker, waiter, false, entry.layout.mailboxCount);
    });
  });
  Guards(entry, used).add(entry.body, used);
  entry.layout.threadedDevices = load.working;
}

}  // namespace kiln::schedule
