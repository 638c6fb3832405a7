#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string_view>
#include <vector>

namespace kiln::generator {

/// Random choices. They avoid the standard distributions, so a seed means the same in every C++ library.
class Choices {
 public:
  /// Each purpose has a stream of its own.
  Choices(uint64_t seed, std::string_view purpose) {
    std::vector<uint32_t> words(purpose.begin(), purpose.end());
    words.insert(words.end(), {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32U)});
    std::seed_seq sequence(words.begin(), words.end());
    bits_.seed(sequence);
  }

  int below(size_t count) { return static_cast<int>(bits_() % count); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool percent(int chance) { return below(100) < chance; }
  double uniform(double low, double high) { return low + (high - low) * 0x1p-53 * (bits_() >> 11U); }

  template <class T>
  T among(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

  template <class Items>
  auto among(const Items& items) {
    return items[below(std::size(items))];
  }

  /// One of the items, in proportion to its `weight`.
  template <class Items>
  const auto& weighted(const Items& items) {
    int total = 0;
    for (const auto& item : items) total += item.weight;
    auto item = std::begin(items);
    for (int rest = below(total); rest >= item->weight; ++item) rest -= item->weight;
    return *item;
  }

  /// 0 to count - 1, in any order.
  std::vector<int> permutation(int count) {
    std::vector<int> order;
    for (int i = 0; i < count; ++i) order.insert(order.begin() + below(i + 1), i);
    return order;
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace kiln::generator
