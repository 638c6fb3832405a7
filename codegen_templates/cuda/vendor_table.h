#pragma once

// NVIDIA's libraries that a model may call. Each has a header in host/ with a class of its name, as blas.h
// has.
#define KN_VENDOR_LIBRARIES(ROW) ROW(Blas)

namespace kn {

#define KN_ENUMERATOR(name) name,
enum class VendorLibrary : unsigned char { KN_VENDOR_LIBRARIES(KN_ENUMERATOR) Count };
#undef KN_ENUMERATOR

constexpr int kVendorLibraryCount = static_cast<int>(VendorLibrary::Count);

constexpr unsigned bitOf(VendorLibrary library) { return 1U << static_cast<unsigned>(library); }

}  // namespace kn
