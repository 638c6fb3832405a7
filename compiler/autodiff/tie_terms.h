#pragma once

#include "compiler/autodiff/derivative.h"
#include "compiler/autodiff/spectral_functions.h"
#include "compiler/ir/clone.h"

/// Two vectors turn into one another at a rate of one over the gap between their values, and a function such
/// as `(V * f(w)) @ V.mT` feels that in proportion to the gap. At a tie the factorization's rule leaves out
/// this 0 / 0. These give its limit, by l'Hôpital's rule, in a branch that runs only if there is a tie.
///
/// The call fails at a tie if the limit is out of reach: if the term is differentiated by the values in its
/// turn, or if a result that escapes does depend on the choice of vectors.
namespace kiln::autodiff {

/// From the tangent of the matrix to a term of the result's. The new code reads `primals`.
Derivative pushTieTerm(ir::Builder& builder, const SpectralFunction& function, const ir::Cloner& primals,
                       Derivative tangent);

/// From the cotangent of the result to a term of the matrix's.
Derivative pullTieTerm(ir::Builder& builder, const SpectralFunction& function, const ir::Cloner& primals,
                       Derivative cotangent);

}  // namespace kiln::autodiff
