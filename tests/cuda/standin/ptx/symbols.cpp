#include "tests/cuda/standin/ptx/symbols.h"

#include <algorithm>
#include <cstdlib>

#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

/// Puts a variable at the end of an area, and returns its offset.
uint64_t appendTo(uint64_t& end, const Declaration& declaration) {
  const uint64_t offset = (end + declaration.alignment - 1) / declaration.alignment * declaration.alignment;
  end = offset + declaration.bytes;
  return offset;
}

}  // namespace

void Symbols::declareRegisters(Tokens& tokens) {
  if (Type::named(tokens.next().substr(1)).kind == 0) tokens.fail("unknown type of register");
  do {
    const std::string_view name = tokens.next();
    if (tokens.accept("<")) {
      const uint64_t count = tokens.number();
      scopes_.back().families[name] = {out_.newRegisters(count), count};
      tokens.expect(">");
    } else {
      scopes_.back().symbols[name] = {out_.newRegisters()};
    }
  } while (tokens.accept(","));
}

Symbol Symbols::declareLocal(const Declaration& declaration) {
  Scope& scope = scopes_.back();
  const uint64_t offset = appendTo(scope.frameEnd, declaration);
  out_.kernel().localBytes = std::max(out_.kernel().localBytes, scope.frameEnd);
  return scope.symbols[declaration.name] = {out_.constant(addressOfWindow(kLocalWindow) + offset),
                                            declaration.bytes};
}

void Symbols::declareKernelParameter(const Declaration& declaration) {
  const uint64_t offset = appendTo(out_.kernel().parameterBytes, declaration);
  out_.kernel().parameters.push_back({offset, declaration.bytes});
  scopes_.back().symbols[declaration.name] = {out_.constant(addressOfWindow(kParameterWindow) + offset),
                                              declaration.bytes, true};
}

Symbol Symbols::declareShared(const Declaration& declaration) {
  const auto [entry, isNew] = shared_.try_emplace(declaration.name);
  if (isNew) {
    Kernel& kernel = out_.kernel();
    const uint64_t offset = appendTo(kernel.sharedBytes, declaration);
    entry->second = {
        out_.constant(addressOfWindow(kFirstSharedWindow + kernel.sharedVariables.size()) + offset)};
    kernel.sharedVariables.push_back({offset, declaration.bytes});
  }
  return entry->second;
}

std::optional<Symbol> Symbols::find(std::string_view name) {
  const std::string_view family = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const uint64_t number = family == name ? UINT64_MAX : std::atoll(&name[family.size()]);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->families.find(family);
        found != scope->families.end() && number < found->second.count) {
      return Symbol{static_cast<Register>(found->second.first + number * kRegisterStride)};
    }
    if (const auto found = scope->symbols.find(name); found != scope->symbols.end()) return found->second;
  }
  if (const auto found = std::ranges::find(kSpecialRegisters, name); found != kSpecialRegisters.end()) {
    return Symbol{static_cast<Register>(found - kSpecialRegisters.begin()) * kRegisterStride};
  }
  if (name == "_") return Symbol{out_.temporary()};
  if (name == "WARP_SZ") return Symbol{out_.constant(kLanes)};
  if (const auto found = shared_.find(name); found != shared_.end()) return found->second;
  if (const auto found = module_.variables.find(name); found != module_.variables.end()) {
    return Symbol{out_.constant(found->second->base)};
  }
  if (const auto found = module_.sharedVariables.find(name); found != module_.sharedVariables.end()) {
    return declareShared(found->second);
  }
  return std::nullopt;
}

Symbol Symbols::read(Tokens& tokens) {
  const std::optional<Symbol> symbol = find(tokens.peek());
  if (!symbol) tokens.fail("unknown name `" + std::string(tokens.peek()) + "`");
  tokens.next();
  return *symbol;
}

Operand Symbols::readOperand(Tokens& tokens) {
  if (tokens.atNumber()) return {{out_.constant(tokens.number())}};
  if (tokens.accept("!")) return {{out_.compute(lanewise([](bool a) { return !a; }), {read(tokens).value})}};
  Operand operand;
  if (tokens.accept("{")) {
    do {
      operand.parts.push_back(readOperand(tokens).parts[0]);
    } while (tokens.accept(","));
    tokens.expect("}");
    return operand;
  }
  if (tokens.accept("[")) {
    const Symbol base = tokens.atNumber() ? Symbol{out_.constant(tokens.number())} : read(tokens);
    operand = {
        {base.value}, tokens.accept("+") ? static_cast<int64_t>(tokens.number()) : 0, base.isKernelParameter};
    tokens.expect("]");
    return operand;
  }
  operand.parts = {read(tokens).value};
  if (tokens.accept("|")) operand.parts.push_back(read(tokens).value);
  if (tokens.accept("+")) {
    operand.parts = {out_.compute(lanewise([](Word a, Word b) { return a + b; }),
                                  {operand.parts[0], out_.constant(tokens.number())})};
  }
  return operand;
}

}  // namespace kiln::standin
