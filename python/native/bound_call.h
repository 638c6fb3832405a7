#pragma once

#include "python/native/arrays.h"
#include "python/native/shared_model.h"

namespace kiln::python {

/// Makes the cheapest call that Python can have, for an entry whose shapes are all constant. The callable
/// takes no arguments: it reads them from `cells`, which are lists of one element, and gives a list of
/// arrays. If they do not fit the entry, or the call fails, it gives `otherwise()`.
nb::object bindCall(std::shared_ptr<SharedModel> model, const kiln_entry& entry, const nb::list& cells,
                    const nb::callable& otherwise);

}  // namespace kiln::python
