# Sanitizers for Kiln itself. compiler/toolchain passes them on to the code that Kiln generates.

set(KILN_SANITIZERS "" CACHE STRING "What follows -fsanitize=, such as address,undefined")
option(KILN_FUZZ "Instrument Kiln for libFuzzer, and build the fuzzers" OFF)

if(KILN_SANITIZERS)
  add_compile_options(-fsanitize=${KILN_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(KILN_SANITIZERS="${KILN_SANITIZERS}")
  add_link_options(-fsanitize=${KILN_SANITIZERS})
endif()
if(KILN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
