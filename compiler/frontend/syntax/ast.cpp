#include "compiler/frontend/syntax/ast.h"

namespace kiln::frontend::ast {
namespace {

void appendStatements(const Block& block, std::vector<const Statement*>& statements) {
  for (const Statement& statement : block) {
    statements.push_back(&statement);
    if (const auto* choice = statement.as<If>()) {
      for (const If::Branch& branch : choice->branches) appendStatements(branch.body, statements);
      appendStatements(choice->otherwise, statements);
    }
  }
}

}  // namespace

std::vector<const Statement*> statementsOfStep(const Block& block) {
  std::vector<const Statement*> statements;
  appendStatements(block, statements);
  return statements;
}

}  // namespace kiln::frontend::ast
