#pragma once

namespace kiln {

/// Joins lambdas into one visitor for `std::visit`.
template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

}  // namespace kiln
