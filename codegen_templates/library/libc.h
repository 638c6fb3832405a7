#pragma once

#include "codegen_templates/common/types.h"

// What the shell uses of the C library, declared without its headers.

namespace kn::libc {

using Size = __SIZE_TYPE__;

struct ResourceLimit {
  u64 current;
  u64 highest;
};

struct Time {
  i64 seconds;
  i64 nanoseconds;
};

struct Matches {
  Size count;
  char** paths;
  Size rest[7];
};

constexpr int kReadOnlyCloseOnExec = 02000000;
constexpr int kNonBlocking = 04000;
constexpr int kFromStart = 0;
constexpr int kFromEnd = 2;
constexpr int kReadable = 1;
constexpr int kMapPrivate = 2;
constexpr int kOutOfMemory = 12;
constexpr int kDataLimit = 2;
constexpr int kAddressSpaceLimit = 9;
constexpr int kPageSizeSetting = 30;
constexpr int kMonotonicClock = 1;
constexpr int kCoarseMonotonicClock = 6;
constexpr int kAdviseNotNeeded = 4;
constexpr int kAdviseHugePages = 14;
constexpr int kBindNowAndNeverUnload = 0x1002;
constexpr unsigned long kIsPrivileged = 23;
constexpr unsigned long kProgramPath = 31;

int allocateAligned(void** memory, Size alignment, Size bytes) asm("posix_memalign");
void release(void* memory) asm("free");
int advise(void* memory, Size bytes, int advice) asm("madvise");
int openFile(const char* path, int flags, ...) asm("open");
long readFile(int file, void* buffer, Size bytes) asm("read");
long seekInFile(int file, long offset, int origin) asm("lseek");
void* mapFile(void* place, Size bytes, int protection, int flags, int file, long offset) asm("mmap");
int unmap(void* memory, Size bytes) asm("munmap");
int* errorNumber() asm("__errno_location");
const char* describeError(int number) asm("strerror");
int closeFile(int file) asm("close");
int getLimit(int resource, ResourceLimit* limit) asm("getrlimit");
int getAffinity(int process, Size bytes, u64* mask) asm("sched_getaffinity");
int getTime(int clock, Time* time) asm("clock_gettime");
long setting(int name) asm("sysconf");
long long parseInteger(const char* text, char** end, int base) asm("strtoll");
const char* trustedVariable(const char* name) asm("secure_getenv");
unsigned long auxiliaryValue(unsigned long type) asm("getauxval");
int findMatches(const char* pattern, int flags, void* onError, Matches* matches) asm("glob");
void releaseMatches(Matches* matches) asm("globfree");
void* openLibrary(const char* name, int flags) asm("dlopen");
void* findSymbol(void* library, const char* name) asm("dlsym");
int closeLibrary(void* library) asm("dlclose");
const char* loaderError() asm("dlerror");

}  // namespace kn::libc
