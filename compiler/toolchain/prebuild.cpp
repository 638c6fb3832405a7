// Runs while Kiln is being built, and makes the files that are the same for every model.
//
//   kiln_prebuild FOLDER CPU                the shells of a library, and stand-ins for glibc
//   kiln_prebuild FOLDER CPU FAMILY DTYPE   one family of routines

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <sstream>

#include "compiler/toolchain/clang.h"
#include "compiler/toolchain/lld.h"
#include "compiler/toolchain/memory_file.h"
#include "compiler/toolchain/routines.h"

namespace kiln::toolchain {
namespace {

/// Functions, with the glibc version of each. An empty version is the architecture's first. Each is listed in
/// the library and at the version that glibc 2.28 has it in, which later ones keep.
struct Symbols {
  const char* x86Version;
  const char* armVersion;
  const char* names;
};

constexpr Symbols kLibc[] = {
    {"", "",
     "__errno_location bcmp close free getpid getrlimit globfree lseek malloc madvise memchr memcmp memmove "
     "memset "
     "mmap munmap open posix_memalign read sched_yield sigfillset snprintf strchr strcmp strerror strlen "
     "strncmp strrchr strstr strtoll syscall sysconf vsnprintf"},
    {"2.3.4", "", "sched_getaffinity"},
    {"2.14", "", "memcpy"},
    {"2.16", "", "getauxval"},
    {"2.17", "", "clock_gettime secure_getenv"},
    {"2.27", "2.27", "glob"},
};

constexpr Symbols kLibm[] = {
    {"", "",
     "ceil ceilf cos erfc exp exp10 exp2 expm1 floor floorf fma fmaf fmax fmaxf fmin fminf fmod fmodf ldexp "
     "ldexpf lgamma_r log log1p log2 nearbyint nearbyintf pow rint rintf round roundf sin sincos sqrt sqrtf "
     "tan trunc truncf"},
    {"2.25", "2.25", "roundeven roundevenf"},
    {"2.27", "2.27", "exp2f expf log2f logf powf"},
};

constexpr Symbols kLibdl[] = {{"", "", "dlclose dlerror dlopen dlsym"}};
constexpr Symbols kLibpthread[] = {{"", "", "pthread_create pthread_join pthread_sigmask"}};

std::string versionOf(const Symbols& symbols, Architecture architecture) {
  const bool isArm = architecture == Architecture::AArch64;
  const std::string version = isArm ? symbols.armVersion : symbols.x86Version;
  return "GLIBC_" + (!version.empty() ? version : isArm ? "2.17" : "2.2.5");
}

/// Linking with a stand-in gives each symbol a chosen version, whatever glibc is installed.
void writeStandIn(const std::filesystem::path& path, std::span<const Symbols> table,
                  Architecture architecture) {
  std::map<std::string, std::string> versions;  // Of a name in several rows, the last row's.
  for (const Symbols& symbols : table) {
    std::istringstream names(symbols.names);
    for (std::string name; names >> name;) versions[name] = versionOf(symbols, architecture);
  }
  std::string source;
  std::map<std::string, std::string> namesByVersion;
  for (const auto& [name, version] : versions) {
    source += fmt::format("asm(\".text; .globl {0}; .type {0}, @function; {0}: ret\");\n", name);
    namesByVersion[version] += name + "; ";
  }
  std::string script;
  for (const auto& [version, names] : namesByVersion) script += fmt::format("{} {{ {}}};\n", version, names);
  const MemoryFile scriptFile(script);
  const std::string object = compile({"stand_in", source, {architecture}});
  link({"-shared", "-soname", path.filename(), "--version-script", scriptFile.path()}, {object}, path);
}

void writeObject(const std::filesystem::path& path, const Unit& unit) {
  const std::string object = compile(unit);
  std::filesystem::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << object << std::flush))
    throw std::runtime_error("cannot write " + path.string());
}

void prebuildShell(const std::filesystem::path& root, Architecture architecture) {
  const std::filesystem::path folder = root / nameOf(architecture);
  for (const TargetKind target : {TargetKind::Cpu, TargetKind::Cuda}) {
    const Unit shell = shellUnit(architecture, target);
    writeObject(folder / (shell.name + ".o"), shell);
  }
  writeStandIn(folder / "libc.so.6", kLibc, architecture);
  writeStandIn(folder / "libm.so.6", kLibm, architecture);
  writeStandIn(folder / "libdl.so.2", kLibdl, architecture);
  writeStandIn(folder / "libpthread.so.0", kLibpthread, architecture);
}

void prebuild(std::span<char*> words) {
  if (words.size() != 2 && words.size() != 4)
    throw std::invalid_argument("usage: kiln_prebuild FOLDER CPU [FAMILY DTYPE]");
  const InstructionSet instructions = instructionSetsFor(words[1]).front();
  if (words.size() == 2) {
    prebuildShell(words[0], instructions.architecture);
  } else {
    const Unit routines = routineUnit(words[2], words[3], instructions);
    writeObject(std::filesystem::path(words[0]) / prebuiltPath(routines), routines);
  }
}

}  // namespace
}  // namespace kiln::toolchain

int main(int argc, char** argv) try {
  kiln::toolchain::prebuild({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
