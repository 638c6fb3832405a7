/* What every library that Kiln builds has in common. C99 and C++.
 *
 * A library named `m` exports its entries, the `m_kiln_*` functions of its own header, and
 *
 *     const kiln_descriptor *m_kiln_descriptor(void);
 *
 * through which a host can do everything without that header. A host that knows only the file takes the
 * shortest of its dynamic symbols that end in KILN_DESCRIPTOR_SUFFIX.
 *
 * A struct that has a `size` may gain fields beyond its present `sizeof`, never in its padding: whoever fills
 * it in sets `size` to its own `sizeof`, and absent fields count as zero. The others never change. More about
 * an entry, a buffer or a loop would come as another array beside theirs, from a struct that has a `size`.
 * Any other change raises KILN_ABI_VERSION. */
#ifndef KILN_ABI_H
#define KILN_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KILN_ABI_VERSION 1
#define KILN_DESCRIPTOR_SUFFIX "_kiln_descriptor"
#define KILN_MAX_RANK 8
#define KILN_MAX_DEVICES 32        /* That a model built for CUDA may declare. */
#define KILN_ALIGNMENT 64          /* Of a workspace. Arguments need only their element's alignment. */
#define KILN_MAX_RECOMPUTATIONS 16 /* That a memory report lists. */
#define KILN_MESSAGE_SIZE 4096     /* No message is longer, its final zero included. */

typedef enum kiln_status {
  KILN_OK,
  KILN_INVALID_ARGUMENT, /* A null pointer, a negative dim, an unknown name, a wrong file of weights. */
  KILN_CHECK_FAILED,     /* An `assert`, an index out of range, sizes that do not fit, an interruption. */
  KILN_OUT_OF_MEMORY,    /* Over the budget, too large to count, or refused by the allocator. */
  KILN_DEVICE_ERROR      /* The hardware is missing, lacks a feature, or failed. */
} kiln_status;

typedef enum kiln_dtype {
  KILN_BOOL, /* One byte, 0 or 1. */
  KILN_U8,
  KILN_I32,
  KILN_I64,
  KILN_F32,
  KILN_F64,
  KILN_F16,  /* The bits of IEEE 754's binary16, in a uint16_t. */
  KILN_BF16, /* The upper 16 bits of a float, likewise. */
  KILN_I8
} kiln_dtype;

/* ---- Opening a model ---- */

/* An instance: params, state, a workspace and threads. One thread at a time may use it. */
typedef struct kiln_model kiln_model;

/* Is asked once for the instance and its state, and then for workspaces, and for a copy of each shared tensor
 * that the host writes. It gives host memory, so a CUDA build asks only for the instance. */
typedef struct kiln_allocator {
  void* (*allocate)(void* context, size_t bytes, size_t alignment); /* Null if it cannot. */
  void (*release)(void* context, void* memory, size_t bytes);
  void* context;
} kiln_allocator;

/* Zero is each field's default. */
typedef struct kiln_options {
  size_t size;            /* sizeof(kiln_options) */
  uint64_t memory_budget; /* Caps each device's workspace. By default, a share of the available memory. */
  int32_t threads;        /* The caller's included, so 1 starts none. By default, one for each usable CPU. */
  uint64_t seed;          /* Fixes initial values and the random stream. */
  const char* devices;    /* "left=cuda:0,right=cuda:1". A CPU build has nothing to bind. */
  kiln_allocator allocator;
  void* workspace; /* The caller's own, aligned to KILN_ALIGNMENT. Its size is then the most a call uses. */
  size_t workspace_bytes;
  int32_t synchronize; /* Waits for each GPU kernel, so that a fault names its kernel and line. */
  /* A long call asks this about ten times a second, on the calling thread. Anything but 0 ends the call with
   * KILN_CHECK_FAILED. It may read the instance's state, and must not use the instance otherwise. */
  int32_t (*interrupt)(void* context);
  void* interrupt_context;
  const char* weights_file; /* The path of external weights. By default they are beside the library's file. */
} kiln_options;

/* ---- What a model holds ---- */

typedef struct kiln_dim {
  const char* name;
  int32_t position; /* Its place in the signature if it is an argument itself (`dim T`), or else -1. */
  int64_t fixed;    /* The only value that the code accepts, or -1 for any. */
} kiln_dim;

typedef struct kiln_axis {
  const char* text; /* "T - 1" */
  int64_t constant; /* The size if it depends on no dim, or else -1. */
  int32_t dim;      /* The entry's dim if that stands alone here, or else -1. */
  int32_t slot;     /* Where `evaluate_sizes` leaves the size. */
} kiln_axis;

typedef struct kiln_tensor {
  const char* name;
  kiln_dtype dtype;
  int32_t rank;
  const kiln_axis* axes;
  const void* default_value; /* One element, for a scalar argument that has a default; or null. */
} kiln_tensor;

/* A `param` or a `state`. */
typedef struct kiln_state {
  const char* name; /* "rnn.Wh" */
  kiln_dtype dtype;
  int32_t rank;
  int64_t shape[KILN_MAX_RANK];
  int64_t bytes;
  int32_t trainable; /* Whether it is a `param`. */
  int32_t layer;     /* Its place in the descriptor's layers, or -1. */
  const char* device;
} kiln_state;

typedef enum kiln_state_flag {
  KILN_STATE_UPDATED = 1, /* Some entry updates it. */
  KILN_STATE_FROZEN = 2   /* It is a `param` that the build has frozen. */
} kiln_state_flag;

/* An instance of a layer. */
typedef struct kiln_layer {
  const char* name; /* "blocks.0.fc" */
  const char* kind; /* "Dense" */
  const char* device;
  int32_t parent;          /* The layer that holds it, which comes earlier; or -1. */
  int64_t parameters;      /* The elements of its own params, without those of the layers inside it. */
  int64_t parameter_bytes; /* Likewise. */
} kiln_layer;

typedef struct kiln_layer_output {
  int32_t layer;
  kiln_tensor tensor;
} kiln_layer_output;

typedef struct kiln_kernel {
  const char* name;
  const char* source; /* "model.kiln:12" */
} kiln_kernel;

/* An `export fn`. */
typedef struct kiln_entry {
  const char* name;
  const char* signature; /* "train(xs: f32[T, B, 32], lr: f32 = 0.001) -> (loss: f32)" */
  int32_t dim_count, argument_count, result_count, layer_output_count;
  int32_t kernel_count, buffer_count, loop_count, slot_count;
  const kiln_dim* dims;
  const kiln_tensor* arguments;
  const kiln_tensor* results;
  const kiln_layer_output* layer_outputs; /* In the order in which they are computed. */
  const kiln_kernel* kernels;
  const void* details; /* The library's own. */
} kiln_entry;

/* ---- Reports ---- */

typedef enum kiln_schedule {
  KILN_SCHEDULE_NONE,    /* The loop needs no tape. */
  KILN_SCHEDULE_STORE,   /* Every step is kept. */
  KILN_SCHEDULE_EVERY,   /* One snapshot for each segment, which is replayed once. */
  KILN_SCHEDULE_BINOMIAL /* Fewer snapshots than segments. */
} kiln_schedule;

typedef struct kiln_loop_report {
  const char* source;
  kiln_schedule schedule;
  int64_t steps; /* -1 if only data ends the loop, as `forward_steps` is then in a plan. */
  int64_t segment_steps;
  int64_t snapshots;
  int64_t forward_steps; /* Evaluations of the body that advance its carries, replays included. */
} kiln_loop_report;

/* Work of one source line that a call does again, so that it need not keep the line's values. */
typedef struct kiln_recomputation_report {
  const char* source;
  int64_t bytes; /* Of those values. */
  double share;  /* The extra work, over that of a call which repeats nothing. It is counted from shapes. */
} kiln_recomputation_report;

typedef struct kiln_buffer_report {
  const char* source;
  const char* name; /* What it holds, or "". */
  kiln_dtype dtype;
  int32_t rank;
  int64_t shape[KILN_MAX_RANK];
  int64_t bytes;  /* Of all its copies, if each thread has one. */
  int32_t device; /* Its place in the report's devices. */
} kiln_buffer_report;

/* What one memory holds: the host's in a CPU build, and otherwise each declared device's. */
typedef struct kiln_device_report {
  const char* name; /* "left"; or the target, if that is all there is. */
  int64_t state_bytes;
  int64_t input_bytes;
  int64_t output_bytes;
  int64_t workspace_bytes;
} kiln_device_report;

/* A count too large for 64 bits reads INT64_MAX. */
typedef struct kiln_memory_report {
  size_t size;                 /* In: sizeof(kiln_memory_report) */
  kiln_buffer_report* buffers; /* In: room for the entry's `buffer_count`, or null. */
  kiln_loop_report* loops;     /* In: room for the entry's `loop_count`, or null. */
  int64_t state_bytes;         /* Params and state together. */
  int64_t input_bytes;
  int64_t output_bytes;
  int64_t workspace_bytes;     /* Of all devices together. */
  int64_t min_workspace_bytes; /* The least budget that works. */
  int64_t budget_bytes;        /* The one given, or the default. No GPU is asked, so theirs is INT64_MAX. */
  int32_t threads;             /* For CUDA, the blocks that share a parallel tile. */
  char message[KILN_MESSAGE_SIZE]; /* Why the call would fail, or "". */
  int32_t device_count;
  kiln_device_report devices[KILN_MAX_DEVICES];
  double recomputed_share;     /* The sum of the shares of all lines, listed or not. */
  int32_t recomputation_count; /* The lines with the largest shares come first. */
  kiln_recomputation_report recomputations[KILN_MAX_RECOMPUTATIONS];
} kiln_memory_report;

typedef struct kiln_kernel_time {
  int64_t runs;
  int64_t nanoseconds;
} kiln_kernel_time;

/* What one run of a kernel does; inside a tile, what it does for a full one. */
typedef struct kiln_kernel_work {
  int64_t flops;
  int64_t bytes; /* Read and written. Like `flops`, INT64_MAX if too large for 64 bits. */
} kiln_kernel_work;

/* What the last call did. The arrays are the instance's, and last until its next use. */
typedef struct kiln_stats {
  size_t size;             /* In: sizeof(kiln_stats) */
  const kiln_entry* entry; /* Null, with all else zero, if the last call did not get as far as running. */
  int64_t workspace_bytes;
  int32_t threads;                 /* As in a memory report. */
  const kiln_loop_report* loops;   /* The entry's `loop_count`; `forward_steps` is counted while running. */
  const kiln_kernel_time* kernels; /* The entry's `kernel_count`, summed over its profiled calls. */
  const kiln_kernel_work* work;    /* One for each kernel, at this call's dims. */
} kiln_stats;

/* When a buffer is in use, in moments that count up through a call, and for which layer. */
typedef struct kiln_buffer_use {
  int32_t layer; /* Its place in the descriptor's layers, or -1. */
  int32_t first, last;
  int32_t continues; /* The buffer that stands for it in a plan that gives it no bytes, or -1. */
} kiln_buffer_use;

/* Whom an entry's time and memory are spent for. */
typedef struct kiln_attribution {
  const int32_t* kernel_layers;       /* For each kernel, its place in the descriptor's layers, or -1. */
  const kiln_buffer_use* buffer_uses; /* For each buffer of a memory report. */
} kiln_attribution;

/* ---- The descriptor ---- */

struct kiln_descriptor;

typedef struct kiln_functions {
  size_t size;

  /* `options` may be null. On failure `*model` is null, and `error(NULL)` says why. */
  kiln_status (*open)(const struct kiln_descriptor* descriptor, const kiln_options* options,
                      kiln_model** model);
  void (*close)(kiln_model* model);
  /* Why the instance's last failed operation failed; for null, this library's last failed `open`. */
  const char* (*error)(const kiln_model* model);

  /* Every argument and result is passed by pointer, scalars too. An empty tensor's may be null. */
  kiln_status (*call)(kiln_model* model, const kiln_entry* entry, const int64_t* dims,
                      const void* const* arguments, void* const* results);
  /* Validates and plans as `call` does and fails as it would, but allocates nothing. Ask this before
   * allocating results: once it succeeds, no size is negative and no tensor's bytes overflow. */
  kiln_status (*workspace_size)(kiln_model* model, const kiln_entry* entry, const int64_t* dims,
                                int64_t* bytes);
  /* Gives the workspace back to the allocator. The next call takes a new one. */
  void (*release_workspace)(kiln_model* model);

  /* `bytes` must be the tensor's whole size. */
  kiln_status (*read_state)(kiln_model* model, const char* name, void* data, size_t bytes);
  kiln_status (*write_state)(kiln_model* model, const char* name, const void* data, size_t bytes);

  /* Turns the timing of kernels on, with all times at zero, or off. */
  void (*profile)(kiln_model* model, int32_t enabled);
  void (*stats)(kiln_model* model, kiln_stats* stats);

  /* The next two need no instance. */

  /* Fills the entry's `slot_count` slots; an axis then has the size `slots[axis.slot]`. One too large
   * for 64 bits reads INT64_MAX. A result's is never negative; an argument's may be, which a call refuses. */
  void (*evaluate_sizes)(const kiln_entry* entry, const int64_t* dims, int64_t* slots);
  /* The plan that an instance opened with `options` (or null) would make, and the status that its call would
   * have. With KILN_OUT_OF_MEMORY the report is still filled in, for the smallest plan. */
  kiln_status (*plan_memory)(const struct kiln_descriptor* descriptor, const kiln_entry* entry,
                             const kiln_options* options, const int64_t* dims, kiln_memory_report* report);

  /* As `read_state` and `write_state`, for the `bytes` from `offset` on. Writing a shared tensor takes memory
   * for a copy. A write of no bytes does only that, so that a host can make sure of it beforehand. */
  kiln_status (*read_state_part)(kiln_model* model, const char* name, size_t offset, void* data,
                                 size_t bytes);
  kiln_status (*write_state_part)(kiln_model* model, const char* name, size_t offset, const void* data,
                                  size_t bytes);

  /* As `call`, for a CUDA build. Each pointer may be to host memory or to that of a GPU which the instance
   * uses. The call follows the work that is queued on `stream`, a CUstream or cudaStream_t, and returns when
   * the results are complete. Null and the other default streams stand for those of all these GPUs. */
  kiln_status (*call_on_device)(kiln_model* model, const kiln_entry* entry, const int64_t* dims,
                                const void* const* arguments, void* const* results, void* stream);
  /* Gives the ordinal of the GPU that first reads each argument, and of the one that writes each result; or
   * -1 for none, as for a scalar argument and in a CPU build. Either array may be null. */
  kiln_status (*find_gpus)(kiln_model* model, const kiln_entry* entry, int32_t* argument_gpus,
                           int32_t* result_gpus);
} kiln_functions;

typedef struct kiln_descriptor {
  uint32_t abi_version; /* KILN_ABI_VERSION. Read nothing else if it differs. */
  size_t size;
  const char* name;   /* The prefix of the library's symbols. */
  const char* target; /* "cpu" or "cuda" */
  const char* cpu;    /* "x86-64-v3" */
  const char* kiln_version;
  int32_t entry_count, state_count, layer_count, device_count;
  const kiln_entry* entries;
  const kiln_state* states;
  const kiln_layer* layers;
  const char* const* devices; /* Those that the model declares. Whatever is not placed has the device "". */
  const kiln_functions* functions;
  const void* details; /* The library's own. */

  const uint32_t* state_flags;          /* For each of `states`, a sum of kiln_state_flag. */
  const char* weights_file;             /* The name of its file of external weights, or null. */
  const kiln_attribution* attributions; /* For each of `entries`. */
} kiln_descriptor;

#ifdef __cplusplus
}
#endif

#endif /* KILN_ABI_H */
