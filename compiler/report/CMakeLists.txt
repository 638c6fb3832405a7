kiln_add_library(report
  SOURCES
    description.cpp
    entry_description.cpp
    signature.cpp
  DEPENDS kiln_placement)
target_compile_definitions(kiln_report PRIVATE KILN_VERSION="${PROJECT_VERSION}")
