# The passes alone, for those who interpret their result and need no LLVM.
kiln_add_library(pipeline SOURCES pipeline.cpp DEPENDS kiln_checks kiln_tiling kiln_schedule)

kiln_add_library(driver
  SOURCES
    compile.cpp
    cuda_architectures.cpp
    excerpt.cpp
    gpu_images.cpp
    inspection.cpp
    library_name.cpp
    library_writer.cpp
    saved_sources.cpp
    stored_weights.cpp
    platform.cpp
    variant.cpp
  DEPENDS kiln_frontend kiln_checks kiln_pipeline kiln_schedule kiln_kernels kiln_interface kiln_toolchain kiln_report
          kiln_anatomy kiln_digest kiln_runtime ${CMAKE_DL_LIBS})
