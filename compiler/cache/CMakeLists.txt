kiln_add_library(cache
  SOURCES
    build_id.cpp
    key.cpp
    store.cpp
    temporary_library.cpp
  DEPENDS kiln_digest kiln_driver kiln_runtime)
target_link_options(kiln_cache INTERFACE LINKER:--build-id=sha1)
