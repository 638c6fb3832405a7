kiln_add_test(cache SOURCES cache_test.cpp DEPENDS kiln_cache)
