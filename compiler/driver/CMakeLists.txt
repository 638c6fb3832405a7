# The passes alone, for those who interpret their result and need no LLVM.
kiln_add_library(pipeline SOURCES pipeline.cpp DEPENDS kiln_autodiff kiln_passes)
