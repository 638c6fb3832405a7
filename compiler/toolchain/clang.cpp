#include "compiler/toolchain/clang.h"

#include <clang/Basic/DiagnosticOptions.h>
#include <clang/Basic/FileManager.h>
#include <clang/Basic/Stack.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Tooling/Tooling.h>
#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <filesystem>
#include <mutex>

#include "compiler/support/diagnostic.h"
#include "compiler/support/headroom.h"
#include "compiler/toolchain/avx512_equality.h"
#include "compiler/toolchain/embedded.h"
#include "compiler/toolchain/fatal_errors.h"
#include "compiler/toolchain/llvm_lock.h"

namespace kiln::toolchain {
namespace {

constexpr const char* kRoot = "/kiln/";

constexpr const char* kFlags[] = {
    "-std=c++20",
    // Kiln's arithmetic: integers wrap, FMA is explicit, and one workspace holds values of every type.
    "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing",
    // Vectors are explicit too, and searching for more takes most of the time.
    "-fno-vectorize", "-fno-slp-vectorize",
    // A library has no C++ runtime, and no code that runs when it is loaded or unloaded.
    "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector",
    "-fno-c++-static-destructors", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections",
    "-fno-ident"};

/// About twice what Clang takes for most units. One that needs more, as a much unrolled one may, can still
/// fail with std::bad_alloc, but then keeps what it had taken.
int64_t memoryFor(const Unit& unit) {
  constexpr int64_t kFixedBytes = 16 * kMebibyte;
  constexpr int64_t kCopiesOfEmbedded = 5;
  const int64_t bytesPerCharacter = unit.optimization > 0 ? 400 : 100;
  return kFixedBytes + bytesPerCharacter * std::ssize(unit.text) + kCopiesOfEmbedded * unit.embeddedBytes;
}

/// Clang starts a thread when it finds itself nearly 8 MiB from where it first ran. A main thread's own stack
/// is far from any that Kiln maps for it.
[[gnu::constructor]] void noteMainStack() { clang::noteBottomOfStack(); }

void initializeTargets() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
}

std::vector<std::string> commandLine(const Unit& unit) {
  std::vector<std::string> words = compilerFlags(unit);
  words.insert(words.begin(), {"clang++", "-c", "-nostdinc", "-I/kiln",
                               "-I/kiln/codegen_templates/library/include", "-w", "-ferror-limit=5"});
  // Directives name the model's files as the user did.
  std::error_code unknown;
  if (unit.debugInfo)
    words.push_back("-fdebug-compilation-dir=" + std::filesystem::current_path(unknown).string());
  words.push_back(kRoot + unit.name + ".cpp");
  return words;
}

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> fileSystemFor(const Unit& unit) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](std::string_view path, std::string_view contents) {
    files->addFile(kRoot + std::string(path), 0, llvm::MemoryBuffer::getMemBuffer(contents));
  };
  for (const EmbeddedFile& header : embeddedHeaders()) add(header.path, header.contents);
  add(unit.name + ".cpp", unit.text);
  return files;
}

bool execute(std::unique_ptr<clang::CompilerInstance> compiler,
             std::unique_ptr<clang::FrontendAction> action) {
  try {
    const FatalErrorsThrow scope;
    return compiler->ExecuteAction(*action);
  } catch (...) {
    // Both were stopped halfway, and are not safe to destroy.
    llvm::BuryPointer(std::move(action));
    llvm::BuryPointer(std::move(compiler));
    throw;
  }
}

/// Generates code into memory.
class Emit : public clang::tooling::ToolAction {
 public:
  Emit(const Unit& unit, Product product) : unit_(unit), product_(product) {}

  bool runInvocation(std::shared_ptr<clang::CompilerInvocation> invocation, clang::FileManager* files,
                     std::shared_ptr<clang::PCHContainerOperations> containers,
                     clang::DiagnosticConsumer* diagnostics) override {
    // Clang expects to exit soon, and by default frees nothing.
    invocation->getFrontendOpts().DisableFree = false;
    invocation->getCodeGenOpts().DisableFree = false;
    if (unit_.instructions.hasAvx512())
      invocation->getCodeGenOpts().PassBuilderCallbacks.emplace_back(hideSharedEqualities);
    auto compiler = std::make_unique<clang::CompilerInstance>(std::move(containers));
    compiler->setInvocation(std::move(invocation));
    compiler->setFileManager(files);
    compiler->createDiagnostics(diagnostics, /*ShouldOwnClient=*/false);
    compiler->createSourceManager(*files);
    compiler->setVerboseOutputStream(std::make_unique<llvm::raw_null_ostream>());
    compiler->setOutputStream(std::make_unique<llvm::raw_svector_ostream>(output_));
    return execute(std::move(compiler), action());
  }

  std::string output() const { return {output_.begin(), output_.end()}; }

 private:
  std::unique_ptr<clang::FrontendAction> action() const {
    if (product_ == Product::Assembly) return std::make_unique<clang::EmitAssemblyAction>();
    if (product_ == Product::LlvmIr) return std::make_unique<clang::EmitLLVMAction>();
    return std::make_unique<clang::EmitObjAction>();
  }

  const Unit& unit_;
  Product product_;
  llvm::SmallVector<char, 0> output_;
};

}  // namespace

std::vector<std::string> compilerFlags(const Unit& unit) {
  const InstructionSet& instructions = unit.instructions;
  std::vector<std::string> words = {fmt::format("--target={}-linux-gnu", nameOf(instructions.architecture)),
                                    "-march=" + instructions.name(), "-mtune=" + instructions.tuning,
                                    fmt::format("-O{}", unit.optimization)};
  // Left alone, the first calls helpers in libgcc, and the second splits 512-bit vectors in two.
  words.emplace_back(instructions.architecture == Architecture::AArch64 ? "-mno-outline-atomics"
                                                                        : "-mprefer-vector-width=512");
  words.insert(words.end(), std::begin(kFlags), std::end(kFlags));
#ifdef KILN_SANITIZERS
  words.insert(words.end(), {"-fsanitize=" KILN_SANITIZERS, "-fno-sanitize-recover=all"});
#endif
#ifdef KILN_COVERAGE_FOLDER
  words.insert(words.end(), {"-fprofile-instr-generate=" KILN_COVERAGE_FOLDER "/profiles/library-%m.profraw",
                             "-fcoverage-mapping", "-fcoverage-prefix-map=/kiln=" KILN_SOURCE_FOLDER});
#endif
  // Every debugger and profiler in use reads version 4.
  if (unit.debugInfo) words.insert(words.end(), {"-gdwarf-4", "-gno-inline-line-tables"});
  return words;
}

std::string compile(const Unit& unit, Product product) {
  const std::shared_lock lock(llvmLock());
  requireHeadroom(memoryFor(unit));
  static std::once_flag initialized;
  std::call_once(initialized, initializeTargets);

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const auto options = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  clang::TextDiagnosticPrinter printer(stream, options.get());
  const auto files =
      llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions(), fileSystemFor(unit));
  Emit emit(unit, product);
  clang::tooling::ToolInvocation invocation(commandLine(unit), &emit, files.get(),
                                            std::make_shared<clang::PCHContainerOperations>());
  invocation.setDiagnosticConsumer(&printer);
  if (!invocation.run()) throw InternalError("Clang refused the generated code:\n{}", messages);
  return emit.output();
}

std::string llvmVersion() { return LLVM_VERSION_STRING; }

}  // namespace kiln::toolchain
