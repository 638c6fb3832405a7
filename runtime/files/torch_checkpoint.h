#pragma once

#include "runtime/files/stored_array.h"
#include "runtime/files/zip_archive.h"

// What `torch.save` writes: a pickle that describes tensors, and their storages. The keys of nested dicts are
// joined by dots, and whatever is no tensor is passed over.

namespace kiln::runtime {

bool isTorchZip(const ZipMembers& members);
Archive openTorchZip(const std::string& name, const ZipMembers& members);

/// Before version 1.6 it was no zip archive, and began with this number, pickled.
inline constexpr std::string_view kLegacyTorchMagic =
    "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
Archive openLegacyTorch(const SharedBytes& bytes);

}  // namespace kiln::runtime
