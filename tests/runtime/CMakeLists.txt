find_package(ZLIB REQUIRED)

kiln_add_test(runtime
  SOURCES
    csv_layout_test.cpp
    csv_test.cpp
    shuffle_test.cpp
    tensor_file_test.cpp
  DEPENDS kiln_runtime ZLIB::ZLIB)
