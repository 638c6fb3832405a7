#include "tests/cuda/standin/ptx/module.h"

#include <cstdlib>
#include <cstring>

#include "tests/cuda/standin/failure.h"
#include "tests/cuda/standin/ptx/decoder.h"

namespace kiln::standin {
namespace {

std::vector<Declaration> readParameters(Tokens& tokens) {
  std::vector<Declaration> parameters;
  if (!tokens.accept("(")) return parameters;
  while (!tokens.accept(")")) {
    if (!parameters.empty()) tokens.expect(",");
    tokens.expect(".param");
    parameters.push_back(readDeclaration(tokens));
  }
  return parameters;
}

void skipBraces(Tokens& tokens) {
  tokens.expect("{");
  while (!tokens.accept("}")) {
    if (tokens.peek() == "{" || tokens.peek().empty()) {
      skipBraces(tokens);
    } else {
      tokens.next();
    }
  }
}

int readCapability(Tokens& tokens) {
  const std::string_view target = tokens.peek();
  if (!target.starts_with("sm_")) tokens.fail("expected an architecture");
  tokens.skipLine();
  return std::atoi(&target[3]);
}

}  // namespace

Module::Module(std::string ptx, Memory& memory, int device) : text(std::move(ptx)) {
  Tokens tokens(text);
  if (tokens.peek() != ".version") throw Failure(kInvalidImage, "the image is neither a cubin nor PTX");
  while (!tokens.peek().empty()) {
    const std::string_view word = tokens.peek();
    if (word == ".version" || word == ".address_size" || word == ".file") {
      tokens.skipLine();
    } else if (tokens.accept(".target")) {
      capability = readCapability(tokens);
    } else if (tokens.accept(".section")) {
      tokens.next();
      skipBraces(tokens);
    } else if (tokens.accept(".global") || tokens.accept(".const")) {
      readVariable(tokens, memory, device);
    } else if (tokens.accept(".shared")) {
      const Declaration declaration = readDeclaration(tokens);
      sharedVariables.emplace(declaration.name, declaration);
      tokens.expect(";");
    } else if (tokens.accept(".entry") || tokens.accept(".func")) {
      readFunction(tokens, word == ".entry");
    } else if (!tokens.accept(".visible") && !tokens.accept(".extern") && !tokens.accept(".weak")) {
      tokens.fail("unknown directive");
    }
  }
  for (const auto& [name, function] : functions) {
    if (function.isKernel && function.body) kernels.emplace(name, decodeKernel(*this, name));
  }
}

void Module::readVariable(Tokens& tokens, Memory& memory, int device) {
  const Declaration declaration = readDeclaration(tokens);
  Variable region(memory.allocate(device, declaration.bytes), {&memory});
  if (!region) throw Failure(kOutOfMemory, "no room for `{}`", declaration.name);
  std::byte* data = region->data;
  std::memset(data, 0, declaration.bytes);
  variables.emplace(declaration.name, std::move(region));
  if (tokens.accept("=")) {
    const bool isList = tokens.accept("{");
    uint64_t offset = 0;
    do {
      if (offset == declaration.bytes) tokens.fail("too many initial values");
      const uint64_t value = readInitialValue(tokens);
      std::memcpy(data + offset, &value, declaration.type.bytes());
      offset += declaration.type.bytes();
    } while (tokens.accept(","));
    if (isList) tokens.expect("}");
  }
  tokens.expect(";");
}

uint64_t Module::readInitialValue(Tokens& tokens) const {
  // In `0xFF00(address)`, the number selects a byte.
  if (tokens.atNumber()) {
    const uint64_t number = tokens.number();
    if (!tokens.accept("(")) return number;
    const uint64_t whole = readInitialValue(tokens);
    tokens.expect(")");
    return (whole & number) >> std::countr_zero(number);
  }
  const bool isGeneric = tokens.accept("generic") && tokens.accept("(");
  const auto variable = variables.find(tokens.peek());
  if (variable == variables.end()) tokens.fail("expected a number or a variable");
  tokens.next();
  if (isGeneric) tokens.expect(")");
  return variable->second->base + (tokens.accept("+") ? tokens.number() : 0);
}

void Module::readFunction(Tokens& tokens, bool isKernel) {
  FunctionSource function = {.results = readParameters(tokens), .isKernel = isKernel};
  const std::string_view name = tokens.next();
  function.parameters = readParameters(tokens);
  while (tokens.peek().starts_with('.')) {
    const std::string_view directive = tokens.next();
    uint64_t product = 1;
    for (; tokens.atNumber(); tokens.accept(",")) product *= tokens.number();
    if (directive == ".maxntid") function.maxThreads = std::min(function.maxThreads, product);
  }
  if (tokens.accept(";")) {
    functions.try_emplace(name, std::move(function));
    return;
  }
  function.body = tokens;
  skipBraces(tokens);
  functions.insert_or_assign(name, std::move(function));
}

}  // namespace kiln::standin
