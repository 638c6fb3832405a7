#pragma once

#include <unordered_map>

#include "compiler/schedule/cuda/host_calls.h"

namespace kiln::schedule {

/// The devices that a statement, or any inside it, gives work to or waits for.
DeviceSet devicesUsedBy(const Statement& statement);

/// For each statement of a GPU's host, the devices whose backward slice it is in: it uses one of them, or it
/// computes or controls something that does. A check on the host is in the slices of the work around it.
std::unordered_map<const Statement*, DeviceSet> sliceByDevice(const Block& body);

/// Whether the statement only leaves a call that has failed or is interrupted, which any thread may do.
bool isPoll(const Statement& statement);

}  // namespace kiln::schedule
