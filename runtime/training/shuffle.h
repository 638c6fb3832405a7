#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::runtime {

/// The random order of one epoch. It is a function and not a table, so it takes no memory however many
/// examples there are, and a resumed run can enter it anywhere.
class Shuffle {
 public:
  Shuffle(uint64_t seed, int64_t epoch);

  /// The example at `position` among `count`: a permutation of [0, count).
  int64_t pick(int64_t position, int64_t count) const;

  /// A key to sort named examples by, so that adding or removing some leaves the others in the same order.
  uint64_t rank(std::string_view name) const;

 private:
  uint64_t key_;
};

}  // namespace kiln::runtime
