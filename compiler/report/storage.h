#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace kiln::report {

/// Keeps alive what C structs point to.
class Storage {
 public:
  const char* text(std::string value) { return texts_.insert(std::move(value)).first->c_str(); }

  template <class T>
  const T* object(T value) {
    auto owner = std::make_shared<const T>(std::move(value));
    owners_.push_back(owner);
    return owner.get();
  }

  template <class T>
  const T* array(std::vector<T> items) {
    return object(std::move(items))->data();
  }

 private:
  std::unordered_set<std::string> texts_;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace kiln::report
