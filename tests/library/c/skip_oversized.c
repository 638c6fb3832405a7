/* Trains models/variable_length.kiln while things run out, under a sanitizer. memory_test.cpp builds it. */

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

#define REQUIRE(condition) ((condition) ? (void)0 : giveUp(#condition, __LINE__))

enum { kChannels = 4, kExamples = 10, kOversizedLength = 20000, kOversized = 1000, kNever = -1 };

static const int64_t kLengths[kExamples] = {200, 31, 900, 1, 450, 2000, 77, 1300, 2000, 640};
static float samples[kChannels * kOversizedLength];

/* The sanitizer's own. */
size_t __sanitizer_get_current_allocated_bytes(void);
int __interceptor_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

typedef struct {
  int requests;
  int requestToRefuse;
} Resource;

static Resource memory;
static Resource threads;
static size_t heldBytes;

static void giveUp(const char* condition, int line) {
  printf("line %d: not %s, refusing allocation %d and thread %d\n", line, condition, memory.requestToRefuse,
         threads.requestToRefuse);
  exit(1);
}

static bool refuses(Resource* resource) { return resource->requests++ == resource->requestToRefuse; }
static bool hasJustRefused(const Resource* resource) {
  return resource->requests - 1 == resource->requestToRefuse;
}

typedef struct {
  void* (*start)(void*);
  void* argument;
} Launch;

static sem_t threadStarted;

static void* announceAndRun(void* pointer) {
  const Launch launch = *(const Launch*)pointer;
  sem_post(&threadStarted);
  return launch.start(launch.argument);
}

/* Waits for the new thread to run. The sanitizer allocates on it before that, which a later measurement of
   the heap would count. */
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) {
  if (refuses(&threads)) return EAGAIN;
  Launch launch = {start, argument};
  REQUIRE(__interceptor_pthread_create(thread, attributes, announceAndRun, &launch) == 0);
  REQUIRE(sem_wait(&threadStarted) == 0);
  return 0;
}

static void* allocate(void* context, size_t bytes, size_t alignment) {
  void* block;
  if (refuses(context) || posix_memalign(&block, alignment, bytes) != 0) return NULL;
  heldBytes += bytes;
  return block;
}

static void release(void* context, void* block, size_t bytes) {
  (void)context;
  heldBytes -= bytes;
  free(block);
}

static net_model* openModel(void) {
  const kiln_options options = {.size = sizeof options,
                                .memory_budget = 12 << 20,
                                .threads = 3,
                                .allocator = {allocate, release, &memory}};
  net_model* model;
  kiln_status status = net_kiln_open(&options, &model);
  if (status == KILN_OUT_OF_MEMORY && hasJustRefused(&memory)) status = net_kiln_open(&options, &model);
  REQUIRE(status == KILN_OK);
  return model;
}

static void learn(net_model* model, int example) {
  const float* x = samples + example;
  float loss;
  kiln_status status = net_train(model, kLengths[example], x, example % 2, 1e-3F, &loss);
  if (status == KILN_OUT_OF_MEMORY && hasJustRefused(&memory))
    status = net_train(model, kLengths[example], x, example % 2, 1e-3F, &loss);
  REQUIRE(status == KILN_OK && loss > 0);
}

static void skipOversized(net_model* model, int count) {
  const size_t heapBytes = __sanitizer_get_current_allocated_bytes();
  const int requests = memory.requests;
  for (int i = 0; i < count; ++i) {
    float loss;
    REQUIRE(net_train(model, kOversizedLength - i, samples, 0, 1e-3F, &loss) == KILN_OUT_OF_MEMORY);
  }
  REQUIRE(memory.requests == requests);
  REQUIRE(__sanitizer_get_current_allocated_bytes() == heapBytes);
}

static size_t stateBytes(void) {
  const kiln_descriptor* net = net_kiln_descriptor();
  size_t bytes = 0;
  for (int i = 0; i < net->state_count; ++i) bytes += net->states[i].bytes;
  return bytes;
}

/* Returns the params and the optimiser's state, side by side. */
static char* train(int oversized, int allocationToRefuse, int threadToRefuse) {
  memory = (Resource){0, allocationToRefuse};
  threads = (Resource){0, threadToRefuse};
  net_model* model = openModel();
  for (int example = 0; example < kExamples; ++example) {
    skipOversized(model, oversized / kExamples);
    learn(model, example);
  }

  const kiln_descriptor* net = net_kiln_descriptor();
  char* weights = malloc(stateBytes());
  char* next = weights;
  for (int i = 0; i < net->state_count; next += net->states[i++].bytes)
    REQUIRE(net_kiln_read_state(model, net->states[i].name, next, net->states[i].bytes) == KILN_OK);
  net_kiln_close(model);
  REQUIRE(heldBytes == 0 && memory.requests > allocationToRefuse && threads.requests > threadToRefuse);
  return weights;
}

static void requireWeights(const char* expected, int allocationToRefuse, int threadToRefuse) {
  char* weights = train(kOversized, allocationToRefuse, threadToRefuse);
  REQUIRE(memcmp(weights, expected, stateBytes()) == 0);
  free(weights);
}

int main(void) {
  sem_init(&threadStarted, 0, 0);
  for (int i = 0; i < kChannels * kOversizedLength; ++i) samples[i] = (float)(i * 37 % 101) / 50 - 1;
  char* expected = train(0, kNever, kNever);
  const int allocationCount = memory.requests;
  const int threadCount = threads.requests;
  REQUIRE(allocationCount > 2 && threadCount == 2);

  requireWeights(expected, kNever, kNever);
  for (int i = 0; i < allocationCount; ++i) requireWeights(expected, i, kNever);
  for (int i = 0; i < threadCount; ++i) requireWeights(expected, kNever, i);
  free(expected);
  puts("identical");
  return 0;
}
