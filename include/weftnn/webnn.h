/* The W3C Web Neural Network API: contexts, tensors, builders and graphs. The operators' typed
 * functions are in operators.h.
 *
 * Handles are reference-counted, and a child keeps its context alive. `destroy` is WebNN's: it
 * frees an object's resources at once and leaves the handle valid, so that later calls fail
 * cleanly. Any thread may call any function, and retaining, releasing or destroying NULL is fine.
 */
#ifndef WEFTNN_WEBNN_H
#define WEFTNN_WEBNN_H

#include "weftnn/network.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_context weft_context;
typedef struct weft_tensor weft_tensor;
typedef struct weft_builder weft_builder;
typedef struct weft_graph weft_graph;

/* ---- Values that calls take. None owns anything, and a call copies what it keeps. ---- */

#define WEFT_MAX_RANK 8

/* A shape, or another list of integers. In an options struct, NULL `items` leave the option out. */
typedef struct weft_ints {
  size_t count;
  const int64_t *items;
} weft_ints;

typedef struct weft_reals {
  size_t count;
  const double *items;
} weft_reals;

typedef struct weft_texts {
  size_t count;
  const char *const *items;
} weft_texts;

/* A value in a builder's graph. It needs no releasing. Zeroed, it is an operand left out. */
typedef struct weft_operand {
  uint64_t id;
} weft_operand;

typedef struct weft_operands {
  size_t count;
  const weft_operand *items;
} weft_operands;

/* WebNN's MLNumber, which holds any element exactly. Zeroed, it is an option left out. */
typedef enum weft_number_kind {
  WEFT_NUMBER_NONE = 0,
  WEFT_NUMBER_REAL = 1,
  WEFT_NUMBER_INT = 2,
  WEFT_NUMBER_UINT = 3,
} weft_number_kind;

typedef struct weft_number {
  weft_number_kind kind;
  union {
    double real;
    int64_t int64;
    uint64_t uint64;
  } value;
} weft_number;

/* Literals for C. A list lasts until the end of the enclosing block. */
#define WEFT_LIST(list, item, ...) \
  ((list){sizeof((item[]){__VA_ARGS__}) / sizeof(item), (const item[]){__VA_ARGS__}})
#define WEFT_INTS(...) WEFT_LIST(weft_ints, int64_t, __VA_ARGS__)
#define WEFT_REALS(...) WEFT_LIST(weft_reals, double, __VA_ARGS__)
#define WEFT_OPERANDS(...) WEFT_LIST(weft_operands, weft_operand, __VA_ARGS__)
#define WEFT_NO_INTS ((weft_ints){0, (const int64_t[]){0}})
#define WEFT_EQUAL_PARTS(count) ((weft_ints){(count), NULL}) /* for split */
#define WEFT_REAL(x) ((weft_number){WEFT_NUMBER_REAL, {.real = (x)}})
#define WEFT_INT(x) ((weft_number){WEFT_NUMBER_INT, {.int64 = (x)}})
#define WEFT_UINT(x) ((weft_number){WEFT_NUMBER_UINT, {.uint64 = (x)}})

/* ---- Contexts ---- */

typedef enum weft_power_preference {
  WEFT_POWER_DEFAULT = 0,
  WEFT_POWER_HIGH_PERFORMANCE = 1,
  WEFT_POWER_LOW_POWER = 2,
} weft_power_preference;

/* Start from WEFT_CONTEXT_OPTIONS_INIT. */
typedef struct weft_context_options {
  size_t size; /* sizeof(weft_context_options), which lets the struct grow */
  /* With no `device`, these two choose one: a GPU if there is one, unless `accelerated` is false
   * or low power is preferred. */
  weft_power_preference power_preference;
  bool accelerated;
  /* The rest are as in weft_model_options. */
  const char *device;
  int threads;
  bool reference;
  bool allow_tf32;
  int plain_sums; /* 0 or 1; a bool would lie in the padding of a shorter struct */
} weft_context_options;

#define WEFT_CONTEXT_OPTIONS_INIT \
  { sizeof(weft_context_options), WEFT_POWER_DEFAULT, true, NULL, 0, false, false, 0 }

/* `options` may be NULL. A device that is named and unavailable is a WEFT_NOT_SUPPORTED_ERROR. */
WEFT_API weft_status weft_context_create(const weft_context_options *options,
                                         weft_context **out_context);
WEFT_API void weft_context_retain(weft_context *context);
WEFT_API void weft_context_release(weft_context *context);

/* Loses the context: destroys its graphs and tensors, and stops a dispatch in progress. */
WEFT_API void weft_context_destroy(weft_context *context);

/* NULL while the context is usable. Once it is destroyed or its device has failed, the reason,
 * which lives as long as the context. */
WEFT_API const char *weft_context_lost(weft_context *context);

/* The options in effect. `device` is the one that was chosen, such as "cpu" or "cuda:0". */
WEFT_API const weft_context_options *weft_context_describe(const weft_context *context);

/* What an operand may be. */
typedef struct weft_tensor_limits {
  uint32_t types; /* has bit `1 << type` for each weft_data_type that is allowed */
  int min_rank, max_rank;
} weft_tensor_limits;

/* The top level of WebNN's opSupportLimits. Each operator's part is in names.h. */
typedef struct weft_support_limits {
  const char *preferred_input_layout;
  uint64_t max_tensor_byte_length;
  weft_tensor_limits input, constant, output;
} weft_support_limits;

/* The same for every context, since the CPU runs what a device cannot. */
WEFT_API const weft_support_limits *weft_op_support_limits(void);

/* ---- Tensors ---- */

enum { WEFT_TENSOR_READABLE = 1, WEFT_TENSOR_WRITABLE = 2 };

/* A tensor of zeros. `usage` is a combination of the flags above. */
WEFT_API weft_status weft_tensor_create(weft_context *context, weft_data_type type, weft_ints shape,
                                        unsigned usage, weft_tensor **out_tensor);

/* A copy of `data` for weft_builder_constant_tensor. It cannot be read, written or dispatched. */
WEFT_API weft_status weft_tensor_create_constant(weft_context *context, weft_data_type type,
                                                 weft_ints shape, const void *data, size_t bytes,
                                                 weft_tensor **out_tensor);
WEFT_API void weft_tensor_retain(weft_tensor *tensor);
WEFT_API void weft_tensor_release(weft_tensor *tensor);
WEFT_API void weft_tensor_destroy(weft_tensor *tensor);

/* It lives as long as the handle, even past `destroy`. */
typedef struct weft_tensor_info {
  weft_data_type type;
  weft_ints shape;
  size_t bytes;
  bool readable, writable, constant;
} weft_tensor_info;

WEFT_API const weft_tensor_info *weft_tensor_describe(const weft_tensor *tensor);

/* These copy the whole tensor, whose size `bytes` must be. A context's reads, writes and dispatches
 * run one at a time, and each is complete when it returns. */
WEFT_API weft_status weft_context_write_tensor(weft_context *context, weft_tensor *tensor,
                                               const void *data, size_t bytes);
WEFT_API weft_status weft_context_read_tensor(weft_context *context, weft_tensor *tensor,
                                              void *out_data, size_t bytes);

/* ---- Builders ----
 *
 * A call that fails sets the error message and gives an operand that stands for the failure. A call
 * that is handed such an operand gives it back, and building reports it. So calls chain, the first
 * error is the one reported, and the builder stays usable. */

/* With a NULL `context`, the builder infers shapes and makes a network, but cannot build. */
WEFT_API weft_status weft_builder_create(weft_context *context, weft_builder **out_builder);
WEFT_API void weft_builder_retain(weft_builder *builder);
WEFT_API void weft_builder_release(weft_builder *builder);

WEFT_API weft_operand weft_builder_input(weft_builder *builder, const char *name,
                                         weft_data_type type, weft_ints shape);
WEFT_API weft_operand weft_builder_constant(weft_builder *builder, weft_data_type type,
                                            weft_ints shape, const void *data, size_t bytes);
WEFT_API weft_operand weft_builder_constant_tensor(weft_builder *builder, weft_tensor *tensor);
WEFT_API weft_operand weft_builder_scalar(weft_builder *builder, weft_data_type type,
                                          weft_number value);

/* WEFT_OK, or the failure that `operand` stands for, with its message set. */
WEFT_API weft_status weft_operand_status(weft_builder *builder, weft_operand operand);

/* The same, and the operand's type and shape, which live as long as the builder. */
WEFT_API weft_status weft_operand_describe(weft_builder *builder, weft_operand operand,
                                           const weft_value_info **out_info);

/* A token for the dynamic dimension of this name, whose size is 1 to `max_size` (0 for no limit of
 * its own). In this builder, it can stand for a size in an input's shape and in any parameter that
 * names.h marks `dynamic`. It is opaque: arithmetic on it means nothing. */
WEFT_API weft_status weft_builder_dim(weft_builder *builder, const char *name, int64_t max_size,
                                      int64_t *out_size);

/* The size of an operand's axis: a number, or a token if it is dynamic. */
WEFT_API weft_status weft_operand_dim(weft_builder *builder, weft_operand operand, size_t axis,
                                      int64_t *out_size);

/* One of reshape's sizes may be this, for whatever size keeps the element count. */
#define WEFT_SIZE_INFERRED INT64_MIN

typedef enum weft_argument_kind {
  WEFT_ARGUMENT_OPERAND = 0,
  WEFT_ARGUMENT_OPERANDS = 1,
  WEFT_ARGUMENT_BOOL = 2,
  WEFT_ARGUMENT_NUMBER = 3, /* for any numeric parameter; also a choice's or data type's value */
  WEFT_ARGUMENT_TEXT = 4,   /* a label, or the name of a choice or data type */
  WEFT_ARGUMENT_INTS = 5,   /* also the values of choices */
  WEFT_ARGUMENT_REALS = 6,
  WEFT_ARGUMENT_TEXTS = 7, /* the names of choices */
} weft_argument_kind;

/* A parameter or option of an operator, under its name in the specification. */
typedef struct weft_argument {
  const char *name;
  weft_argument_kind kind;
  union {
    weft_operand operand;
    weft_operands operands;
    bool flag;
    weft_number number;
    const char *text;
    weft_ints ints;
    weft_reals reals;
    weft_texts texts;
  } value;
} weft_argument;

/* An operator's outputs. `count` is 0 if the call failed. */
typedef struct weft_results {
  weft_operand first;
  size_t count;
} weft_results;

/* One of the outputs, or the failure if there was one. */
WEFT_API weft_operand weft_result(weft_results results, size_t index);

/* Adds any operator; `op` is a weft_operator. The arguments come in any order. */
WEFT_API weft_results weft_builder_apply(weft_builder *builder, int op,
                                         const weft_argument *arguments, size_t count);

typedef struct weft_named_operand {
  const char *name;
  weft_operand operand;
} weft_named_operand;

/* Compiles what the outputs need, and leaves out inputs that they do not. Once the outputs have
 * been accepted, the builder is spent. */
WEFT_API weft_status weft_builder_build(weft_builder *builder, const weft_named_operand *outputs,
                                        size_t count, weft_graph **out_graph);

/* The same without compiling, for a network that is to be inspected or saved. */
WEFT_API weft_status weft_builder_build_network(weft_builder *builder,
                                                const weft_named_operand *outputs, size_t count,
                                                weft_network **out_network);

/* ---- Graphs ---- */

WEFT_API void weft_graph_retain(weft_graph *graph);
WEFT_API void weft_graph_release(weft_graph *graph);
WEFT_API void weft_graph_destroy(weft_graph *graph);

/* A new reference to the compiled model, which lists the graph's inputs, outputs and steps, and can
 * run on the caller's own memory. It outlives `destroy`. It gives the uint8 result of a logical
 * operator as a bool, which has the same bytes. */
WEFT_API weft_status weft_graph_model(weft_graph *graph, weft_model **out_model);

typedef struct weft_named_shape {
  const char *name;
  size_t rank;
  int64_t sizes[WEFT_MAX_RANK];
} weft_named_shape;

/* Given the shape of each input that has a dynamic dimension, fills in the rank and sizes of each
 * of `outputs`, which the caller names. */
WEFT_API weft_status weft_graph_compute_shapes(weft_graph *graph, const weft_named_shape *inputs,
                                               size_t input_count, weft_named_shape *outputs,
                                               size_t output_count);

typedef struct weft_named_tensor {
  const char *name;
  weft_tensor *tensor;
} weft_named_tensor;

/* Runs the graph. Each of its inputs and outputs needs a tensor of its own, of exactly its type and
 * shape. */
WEFT_API weft_status weft_context_dispatch(weft_context *context, weft_graph *graph,
                                           const weft_named_tensor *inputs, size_t input_count,
                                           const weft_named_tensor *outputs, size_t output_count);

/* Makes a dispatch's checks, without running and without waiting for the context's other work. It
 * is for callers that report errors at once and then queue the dispatch. */
WEFT_API weft_status weft_context_check_dispatch(weft_context *context, weft_graph *graph,
                                                 const weft_named_tensor *inputs,
                                                 size_t input_count,
                                                 const weft_named_tensor *outputs,
                                                 size_t output_count);

#ifdef __cplusplus
}
#endif
#endif
