#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "compiler/schedule/fusion/fusion.h"
#include "compiler/schedule/lowering/emitter.h"

namespace kiln::schedule {

/// Where a region must leave one of its results.
struct Destination {
  View view;
  bool isFresh = false;  // Nothing that the region reads is there.
};

/// Where each operand of a `Concat` lies in its result.
std::vector<ir::Window> windowsOfParts(const ir::Node& concat);

/// Chooses where the values of one region lie, so that little is copied: a value is made where it will be
/// wanted (a result's destination, its part of a concatenation), or over a value that is no longer needed.
class Storage {
 public:
  /// What the step that writes a value asks of its place.
  struct Needs {
    /// Whether it can write there at all.
    std::function<bool(const View&)> accepts = [](const View&) { return true; };
    /// Whether it can even though it is the last to read what that buffer holds.
    std::function<bool(const View&)> overwrites = [](const View&) { return false; };
    bool dense = false;
    bool takesAnyLayout = false;
  };

  Storage(Emitter& emitter, const ir::Region& region, const FusedRegion& fused,
          const std::vector<Destination>& destinations);

  void setStep(int step) { now_ = step; }

  /// Finds a place for a value, and records it. `spare` are places that the step reads and could overwrite.
  View place(const ir::Value* value, const Needs& needs, const std::vector<View>& spare = {});
  /// Gives `value` the place of `old`, if that may be written and no later step reads its buffer.
  std::optional<View> takeOver(const ir::Value* value, const ir::Value* old);
  /// The place already chosen for a value because one of its parts was made there.
  std::optional<View> reserved(const ir::Value* value) const { return emitter_.storageOf(value); }
  /// Records a place.
  View settle(const ir::Value* value, View view);

  /// Counts a new buffer among the region's own, which later values may overwrite.
  void adopt(const Buffer* buffer);
  bool owns(const Buffer* buffer) const { return temporaries_.contains(buffer); }

  /// Whether no step after this one reads the buffer.
  bool endsNow(const Buffer* buffer) { return isUnusedAfter(buffer, now_); }

 private:
  void noteWishes(const ir::Node& node);
  std::optional<View> wishedPlace(const ir::Value* value, const Needs& needs);
  std::optional<View> destinationOf(const ir::Value* value, const Needs& needs);
  bool endsInWish(const ir::Value* value) const;
  std::optional<View> reserveForUpdate(const ir::Node& update);
  bool mayHold(const Buffer* buffer, const ir::Value* value) const;
  bool canWrite(const ir::Value* value, const View& view, const Needs& needs);
  bool isUnusedAfter(const Buffer* buffer, int step, const ir::Value* except = nullptr);
  int lastUse(const ir::Value* value) const;

  Emitter& emitter_;
  const FusedRegion& fused_;
  int now_ = 0;
  std::unordered_set<const Buffer*> writable_;
  std::unordered_set<const Buffer*> temporaries_;
  std::unordered_map<const Buffer*, std::vector<const ir::Value*>> residents_;
  std::unordered_map<const ir::Value*, View> destinations_;
  std::unordered_map<const ir::Value*, const ir::Node*> wantedBy_;
  std::unordered_map<const ir::Value*, ir::Window>
      windows_;  // Of each part in the last `Concat` that has it.
};

}  // namespace kiln::schedule
