#pragma once

#include "tests/cuda/standin/ptx/assembler.h"

// The meaning of PTX's instructions, by family. A `translate` function returns false for one that it does not
// know.

namespace kiln::standin {

/// Moves, selections and logic, which treat all types alike.
bool translateBits(Statement& statement, Assembler& out);
bool translateInteger(Statement& statement, Type type, Assembler& out);
bool translateFloat(Statement& statement, Type type, Assembler& out);
bool translateComparison(Statement& statement, Type type, Assembler& out);
bool translateConversion(Statement& statement, Assembler& out);
bool translateMemory(Statement& statement, Assembler& out);
bool translateAtomic(Statement& statement, Assembler& out);
/// Barriers, shuffles and votes.
bool translateCooperation(Statement& statement, Assembler& out);

/// Flushes a subnormal float to zero.
Handler flushHandler(Type type);
/// Emits a float operation with the statement's `.ftz`, `.sat` and direction of rounding.
void emitRounded(Statement& statement, Type type, Handler handler, std::array<Register, 3> inputs,
                 Assembler& out);

/// Copies between two addresses of local memory, as many bytes as the instruction's immediate says.
Handler copyLocalHandler();

// The distance of a branch is the instruction's immediate.
Handler branchHandler();
Handler branchIfHandler(bool expected);
/// Goes further, by the value of its input.
Handler branchByHandler();
Handler exitHandler();
Handler trapHandler();

}  // namespace kiln::standin
