/* Preloaded into a program, this prints at its end how often it allocated. */
#include <stddef.h>
#include <stdio.h>

void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

static long allocations;

void* malloc(size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) { return ++allocations, __libc_calloc(count, bytes); }

int posix_memalign(void** memory, size_t alignment, size_t bytes) {
  ++allocations;
  *memory = __libc_memalign(alignment, bytes);
  return *memory == NULL;
}

__attribute__((destructor)) static void report(void) { printf("allocations: %ld\n", allocations); }
