kiln_add_library(failure SOURCES failure.cpp DEPENDS kiln_support)

kiln_add_library(compiler_api SOURCES compiler.cpp DEPENDS kiln_cache kiln_failure)
target_include_directories(kiln_compiler_api PUBLIC "${PROJECT_SOURCE_DIR}/runtime/include")

kiln_add_public_library(compiler
  FROM kiln_compiler_api
  EXPORTS kiln::compile?kiln::ModelSource* kiln::buildLibrary*
  HEADERS_IN ../include
  DEPENDS Kiln::runtime)
