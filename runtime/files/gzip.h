#pragma once

#include "runtime/files/byte_source.h"

namespace kiln::runtime {

/// The contents of a gzip file, with their checksum verified.
SharedBytes gunzip(const ByteSource& packed);

}  // namespace kiln::runtime
