#pragma once

#include <functional>
#include <map>
#include <string>

#include "runtime/files/byte_source.h"

namespace kiln::runtime {

/// The members of a zip archive, by path. Opening one verifies it, and takes what messages are to call it.
using ZipMembers = std::map<std::string, std::function<SharedBytes(const std::string& name)>>;

ZipMembers openZip(const SharedBytes& bytes);

}  // namespace kiln::runtime
