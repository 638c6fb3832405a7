/* Uses every function and struct of version 1 of the C API. It prints each expectation that fails. */

#define _POSIX_C_SOURCE 200112L

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counter.h"

static int failures;

#define EXPECT(condition) ((condition) ? 0 : (printf("line %d: %s\n", __LINE__, #condition), ++failures))
#define SAME(a, b) (strcmp(a, b) == 0)

/* A later library must neither read nor write what lies after a struct as this header knew it. */
#define FENCED(type) struct { type value; unsigned char fence[256]; }
#define PREPARE(fenced) \
  (memset(&(fenced), 0xFF, sizeof(fenced)), memset(&(fenced).value, 0, sizeof(fenced).value), \
   (fenced).value.size = sizeof(fenced).value)
#define IS_INTACT(fenced) \
  ((fenced).fence[0] == 0xFF && memcmp((fenced).fence, (fenced).fence + 1, sizeof(fenced).fence - 1) == 0)

static const double coefficients[] = {1, 2, 3, 4, 5};
static const int64_t dims[] = {5, 1};

static void* allocate(void* blocks, size_t bytes, size_t alignment) {
  void* memory = NULL;
  ++*(int*)blocks;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

static void release(void* blocks, void* memory, size_t bytes) {
  (void)bytes;
  --*(int*)blocks;
  free(memory);
}

static void use_the_header(counter_model* model) {
  const double negative = -1, ten = 10;
  double total, y, slope, padded[6];
  int64_t calls, bytes = -1;
  EXPECT(counter_every_type(model, true, 200, -30, 4000, 0.25F, 0.5, &total) == KILN_OK && total == 4171.75);
  EXPECT(counter_horner(model, 5, 1, coefficients, &y, &slope, padded) == KILN_OK);
  EXPECT(y == 57 && slope == 72 && padded[4] == 5 && padded[5] == 0);

  EXPECT(counter_horner(model, 1, 0, &negative, &y, &slope, padded) == KILN_CHECK_FAILED);
  EXPECT(strstr(counter_kiln_error(model), "a coefficient is negative") != NULL);
  EXPECT(counter_horner(model, -1, 0, coefficients, &y, &slope, padded) == KILN_INVALID_ARGUMENT);
  EXPECT(counter_kiln_read_state(model, "calls", &calls, sizeof calls) == KILN_OK && calls == 1);

  EXPECT(counter_kiln_workspace_size(model, "horner", dims, &bytes) == KILN_OK && bytes >= 0);
  counter_kiln_release_workspace(model);
  EXPECT(counter_kiln_write_state(model, "scale.gain", &ten, sizeof ten) == KILN_OK);
  EXPECT(counter_horner(model, 5, 1, coefficients, &y, &slope, padded) == KILN_OK && y == 12345);
}

static void read_the_descriptor(const kiln_descriptor* descriptor) {
  const kiln_entry *every_type = &descriptor->entries[0], *horner = &descriptor->entries[1];
  const kiln_state* gain = &descriptor->states[SAME(descriptor->states[0].name, "calls")];
  const kiln_state* calls = &descriptor->states[!SAME(descriptor->states[0].name, "calls")];
  int i;
  EXPECT(SAME(descriptor->name, "counter") && SAME(descriptor->target, "cpu"));
  EXPECT(descriptor->entry_count == 2 && descriptor->state_count == 2 && descriptor->layer_count == 1);
  EXPECT(SAME(descriptor->layers[0].kind, "Scale") && descriptor->layers[0].parameter_bytes == 8);
  EXPECT(SAME(gain->name, "scale.gain") && gain->dtype == KILN_F64 && gain->trainable && gain->layer == 0);
  EXPECT(calls->dtype == KILN_I64 && calls->bytes == 8 && !calls->trainable && calls->layer == -1);

  for (i = 0; i < 6; ++i) EXPECT(every_type->arguments[i].dtype == (kiln_dtype)i);
  EXPECT(*(const double*)every_type->arguments[5].default_value == 0.5);
  EXPECT(SAME(horner->name, "horner") && horner->dim_count == 2 && horner->result_count == 3);
  EXPECT(SAME(horner->dims[1].name, "Extra") && horner->dims[1].position == 1 && horner->dims[1].fixed == -1);
  EXPECT(horner->arguments[0].rank == 1 && horner->arguments[0].axes[0].dim == 0);
  EXPECT(horner->layer_output_count >= 1 && horner->layer_outputs[0].tensor.dtype == KILN_F64);
  for (i = 0; i < horner->kernel_count; ++i) EXPECT(strstr(horner->kernels[i].source, ".kiln:") != NULL);
}

static void plan_through_the_descriptor(const kiln_descriptor* descriptor, const kiln_options* options) {
  const kiln_entry* horner = &descriptor->entries[1];
  int64_t* slots = calloc(horner->slot_count, sizeof *slots);
  FENCED(kiln_memory_report) report;
  int i;
  descriptor->functions->evaluate_sizes(horner, dims, slots);
  EXPECT(slots[horner->results[2].axes[0].slot] == 6);

  PREPARE(report);
  report.value.buffers = calloc(horner->buffer_count + 1, sizeof(kiln_buffer_report));
  report.value.loops = calloc(horner->loop_count, sizeof(kiln_loop_report));
  EXPECT(descriptor->functions->plan_memory(descriptor, horner, options, dims, &report.value) == KILN_OK);
  EXPECT(IS_INTACT(report) && SAME(report.value.message, ""));
  EXPECT(report.value.state_bytes == 16 && report.value.input_bytes == 40 && report.value.output_bytes == 64);
  EXPECT(report.value.budget_bytes == 1 << 20);
  EXPECT(report.value.loops[0].schedule == KILN_SCHEDULE_EVERY && report.value.loops[0].segment_steps == 2);
  for (i = 0; i < horner->buffer_count; ++i) EXPECT(report.value.buffers[i].source != NULL);
  free(report.value.loops);
  free(report.value.buffers);
  free(slots);
}

static void call_through_the_descriptor(const kiln_descriptor* descriptor) {
  const kiln_functions* functions = descriptor->functions;
  const kiln_entry* horner = &descriptor->entries[1];
  const void* arguments[] = {coefficients};
  double y, slope, padded[6];
  void* results[3];
  kiln_model* model;
  FENCED(kiln_stats) stats;
  int64_t runs = 0;
  int i;
  results[0] = &y, results[1] = &slope, results[2] = padded;
  EXPECT(functions->open(descriptor, NULL, &model) == KILN_OK);
  functions->profile(model, 1);
  EXPECT(functions->call(model, horner, dims, arguments, results) == KILN_OK && y == 57);

  PREPARE(stats);
  functions->stats(model, &stats.value);
  EXPECT(IS_INTACT(stats) && stats.value.entry == horner && stats.value.loops[0].steps == 5);
  for (i = 0; i < horner->kernel_count; ++i) runs += stats.value.kernels[i].runs;
  EXPECT(runs > 0);
  functions->close(model);
}

int main(void) {
  const kiln_descriptor* descriptor = counter_kiln_descriptor();
  FENCED(kiln_options) options;
  counter_model* model;
  int blocks = 0;
  if (descriptor->abi_version != KILN_ABI_VERSION) return puts("the ABI has another version"), 1;

  PREPARE(options);
  options.value.memory_budget = 1 << 20;
  options.value.threads = 2;
  options.value.allocator.allocate = allocate;
  options.value.allocator.release = release;
  options.value.allocator.context = &blocks;
  if (counter_kiln_open(&options.value, &model) != KILN_OK) return puts(counter_kiln_error(NULL)), 1;
  use_the_header(model);
  EXPECT(blocks > 0);
  counter_kiln_close(model);
  EXPECT(blocks == 0);

  read_the_descriptor(descriptor);
  plan_through_the_descriptor(descriptor, &options.value);
  call_through_the_descriptor(descriptor);
  return failures != 0;
}
