#include "compiler/toolchain/archive.h"

#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ObjCopy.h>
#include <llvm/Object/ArchiveWriter.h>

#include "compiler/support/diagnostic.h"

namespace kiln::toolchain {
namespace {

void check(llvm::Error error) {
  if (error) throw InternalError("cannot make an archive: {}", llvm::toString(std::move(error)));
}

}  // namespace

void replaceObjectByArchive(const std::string& path) {
  auto object = llvm::object::createBinary(path);
  check(object.takeError());
  llvm::objcopy::ConfigManager settings;
  settings.ELF.LocalizeHidden = true;
  std::string localized;
  llvm::raw_string_ostream stream(localized);
  check(llvm::objcopy::executeObjcopyOnBinary(settings, *object->getBinary(), stream));
  check(llvm::writeArchive(path, llvm::NewArchiveMember({localized, "model.o"}),
                           llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                           /*Deterministic=*/true, /*Thin=*/false));
}

}  // namespace kiln::toolchain
