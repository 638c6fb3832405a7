kiln_add_library(report
  SOURCES
    description.cpp
    entry_description.cpp
    signature.cpp
  DEPENDS kiln_placement)
target_compile_definitions(kiln_report PRIVATE KILN_VERSION="${PROJECT_VERSION}")

kiln_add_library(anatomy
  SOURCES
    data_flow.cpp
    kernel_list.cpp
    listings.cpp
    page.cpp
    planned_call.cpp
    replays.cpp
  DEPENDS kiln_kernels kiln_analysis)
file(GLOB page_files CONFIGURE_DEPENDS page/*)
kiln_embed(kiln_anatomy pageFiles BASE "${CMAKE_CURRENT_SOURCE_DIR}/page" FILES ${page_files})
