#include "compiler/toolchain/avx512_equality.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Passes/PassBuilder.h>

#include <algorithm>

namespace kiln::toolchain {
namespace {

// What an `asm` can take in a mask register.
constexpr unsigned kMinMaskLanes = 8;
constexpr unsigned kMaxMaskLanes = 64;

unsigned lanesOf(const llvm::Value& vector) {
  return llvm::cast<llvm::FixedVectorType>(vector.getType())->getNumElements();
}

bool isSharedEquality(const llvm::Instruction& instruction) {
  const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&instruction);
  return comparison && comparison->isEquality() && comparison->hasNUsesOrMore(2) &&
         comparison->getType()->isVectorTy() && lanesOf(*comparison) <= kMaxMaskLanes;
}

llvm::Value* resized(llvm::IRBuilder<>& builder, llvm::Value* mask, unsigned lanes) {
  const unsigned kept = std::min(lanes, lanesOf(*mask));
  return builder.CreateShuffleVector(mask, llvm::createSequentialMask(0, kept, lanes - kept));
}

void hide(llvm::Instruction& comparison) {
  llvm::IRBuilder<> builder(&comparison);
  const unsigned lanes = lanesOf(comparison);
  llvm::Value* mask =
      resized(builder, builder.Insert(comparison.clone()), std::max(llvm::bit_ceil(lanes), kMinMaskLanes));
  auto* type = llvm::FunctionType::get(mask->getType(), {mask->getType()}, /*isVarArg=*/false);
  llvm::CallInst* hidden =
      builder.CreateCall(llvm::InlineAsm::get(type, "", "=k,0", /*hasSideEffects=*/false), {mask});
  hidden->setDoesNotAccessMemory();
  comparison.replaceAllUsesWith(resized(builder, hidden, lanes));
  comparison.eraseFromParent();
}

struct HideSharedEqualities : llvm::PassInfoMixin<HideSharedEqualities> {
  static llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& /*analyses*/) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (isSharedEquality(instruction)) hide(instruction);
    }
    return llvm::PreservedAnalyses::none();
  }
};

}  // namespace

void hideSharedEqualities(llvm::PassBuilder& passes) {
  passes.registerOptimizerLastEPCallback([](llvm::ModulePassManager& manager, llvm::OptimizationLevel) {
    manager.addPass(llvm::createModuleToFunctionPassAdaptor(HideSharedEqualities()));
  });
}

}  // namespace kiln::toolchain
