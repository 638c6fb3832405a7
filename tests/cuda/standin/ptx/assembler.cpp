#include "tests/cuda/standin/ptx/assembler.h"

#include <algorithm>

#include "tests/cuda/standin/ptx/lanewise.h"

namespace kiln::standin {
namespace {

const Instruction* broadcastImmediate(const Instruction* instruction, Warp&, Word* registers) {
  std::fill_n(registers + instruction->result, kLanes, instruction->immediate);
  return instruction + 1;
}

}  // namespace

bool Statement::has(std::string_view suffix) const { return std::ranges::count(suffixes, suffix) > 0; }

bool Statement::take(std::string_view suffix) {
  const auto found = std::ranges::find(suffixes, suffix);
  if (found == suffixes.end()) return false;
  suffixes.erase(found);
  return true;
}

std::string_view Statement::takeAny(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (take(choice)) return choice;
  }
  return "";
}

Type Statement::takeType() {
  for (const std::string_view suffix : suffixes) {
    if (const Type type = Type::named(suffix); type.kind != 0 && take(suffix)) return type;
  }
  return {};
}

Assembler::Assembler(Kernel& kernel) : kernel_(kernel) {
  newRegisters(kSpecialRegisters.size());
  carry_ = newRegisters();
}

void Assembler::begin(uint32_t position) {
  position_ = position;
  usedTemporaries_ = 0;
}

Register Assembler::newRegisters(size_t count) {
  return std::exchange(kernel_.words, kernel_.words + count * kRegisterStride);
}

Register Assembler::constant(Word value) {
  const auto [entry, isNew] = constants_.try_emplace(value);
  if (isNew) {
    entry->second = newRegisters();
    kernel_.prologue.push_back(
        {.handler = {broadcastImmediate}, .result = entry->second, .immediate = static_cast<int64_t>(value)});
  }
  return entry->second;
}

Register Assembler::temporary() {
  if (usedTemporaries_ == temporaries_.size()) temporaries_.push_back(newRegisters());
  return temporaries_[usedTemporaries_++];
}

Instruction& Assembler::emit(Handler handler, Register result, std::initializer_list<Register> inputs) {
  Instruction instruction = {.handler = handler, .result = result, .position = position_};
  std::ranges::copy(inputs, instruction.inputs.begin());
  return kernel_.code.emplace_back(instruction);
}

Register Assembler::compute(Handler handler, std::initializer_list<Register> inputs) {
  return emit(handler, temporary(), inputs).result;
}

void Assembler::move(Register to, Register from) {
  emit(lanewise([](Word a) { return a; }), to, {from});
}

void Assembler::hoistLast() {
  kernel_.prologue.push_back(kernel_.code.back());
  kernel_.code.pop_back();
}

}  // namespace kiln::standin
