#pragma once

#include "codegen_templates/common/types.h"

// Which of the x86-64 levels, 1 to 4, this machine runs. Other architectures have the one level.

namespace kn {

constexpr int kHighestCpuLevel = 4;

enum CpuRegister { kEax, kEbx, kEcx, kEdx };

struct CpuFeature {
  const char* name;  ///< As LLVM spells it.
  int level;
  u32 leaf;
  CpuRegister word;
  u32 bit;
  u32 savedState;  ///< The registers that the operating system must save for it, as bits of XCR0.
};

constexpr u32 kExtendedLeaf = 0x80000001;
constexpr u32 kYmmState = 0x06;
constexpr u32 kZmmState = 0xe6;

/// By level, and within a level the best known first.
constexpr CpuFeature kCpuFeatures[] = {
    {"sse4.2", 2, 1, kEcx, 20, 0},
    {"sse4.1", 2, 1, kEcx, 19, 0},
    {"ssse3", 2, 1, kEcx, 9, 0},
    {"sse3", 2, 1, kEcx, 0, 0},
    {"popcnt", 2, 1, kEcx, 23, 0},
    {"cx16", 2, 1, kEcx, 13, 0},
    {"sahf", 2, kExtendedLeaf, kEcx, 0, 0},
    {"avx2", 3, 7, kEbx, 5, kYmmState},
    {"avx", 3, 1, kEcx, 28, kYmmState},
    {"fma", 3, 1, kEcx, 12, kYmmState},
    {"f16c", 3, 1, kEcx, 29, kYmmState},
    {"bmi", 3, 7, kEbx, 3, 0},
    {"bmi2", 3, 7, kEbx, 8, 0},
    {"lzcnt", 3, kExtendedLeaf, kEcx, 5, 0},
    {"movbe", 3, 1, kEcx, 22, 0},
    {"avx512f", 4, 7, kEbx, 16, kZmmState},
    {"avx512bw", 4, 7, kEbx, 30, kZmmState},
    {"avx512cd", 4, 7, kEbx, 28, kZmmState},
    {"avx512dq", 4, 7, kEbx, 17, kZmmState},
    {"avx512vl", 4, 7, kEbx, 31, kZmmState},
};

namespace {

/// The features that this machine has. Asking is slow under a hypervisor, so each leaf is read once.
class HostCpu {
 public:
#if defined(__x86_64__)
  HostCpu() : basic_(identify(1)), extended_(identify(kExtendedLeaf)) {
    if (identify(0).words[kEax] >= 7) structured_ = identify(7);
    if (structured_.words[kEax] >= 1) hasAvxVnni_ = (identify(7, 1).words[kEax] >> 4U & 1U) != 0;
    const bool systemSavesState = (basic_.words[kEcx] >> 27U & 1U) != 0;
    if (systemSavesState) asm volatile("xgetbv" : "=a"(savedState_) : "c"(0) : "edx");
  }
#endif

  bool has(const CpuFeature& feature) const {
    const Leaf& leaf = feature.leaf == 1 ? basic_ : feature.leaf == 7 ? structured_ : extended_;
    return (leaf.words[feature.word] >> feature.bit & 1U) != 0 &&
           (savedState_ & feature.savedState) == feature.savedState;
  }

  /// Whether it has VNNI, which no level implies, for the vectors of a level that it runs.
  bool hasVnni(int level) const {
    return level == kHighestCpuLevel ? (structured_.words[kEcx] >> 11U & 1U) != 0 : hasAvxVnni_;
  }

  int level() const {
    for (const CpuFeature& feature : kCpuFeatures) {
      if (!has(feature)) return feature.level - 1;
    }
    return kHighestCpuLevel;
  }

 private:
  struct Leaf {
    u32 words[4];
  };

#if defined(__x86_64__)
  static Leaf identify(u32 number, u32 subleaf = 0) {
    Leaf leaf{};
    asm volatile("cpuid"
                 : "=a"(leaf.words[kEax]), "=b"(leaf.words[kEbx]), "=c"(leaf.words[kEcx]),
                   "=d"(leaf.words[kEdx])
                 : "a"(number), "c"(subleaf));
    return leaf;
  }
#endif

  Leaf basic_{};
  Leaf extended_{};
  Leaf structured_{};
  u32 savedState_ = 0;
  bool hasAvxVnni_ = false;
};

}  // namespace
}  // namespace kn
