/* Looking inside a model without compiling it.
 *
 * A summary says what a file holds in its format's own terms, even if weftnn cannot run it. A
 * network is the model as weftnn's operators, with every shape worked out. Neither changes once it
 * is loaded, so threads may share them. */
#ifndef WEFTNN_NETWORK_H
#define WEFTNN_NETWORK_H

#include "weftnn/model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An input or output as the file declares it. */
typedef struct weft_declared_value {
  const char *name;
  const char *type;  /* such as "float32", or one that weftnn lacks, such as "complex64" */
  const char *shape; /* such as "[batch, 3, ?]"; "" if the file gives none */
} weft_declared_value;

typedef struct weft_operator_count {
  const char *name; /* such as "Conv", or "com.microsoft.Gelu" outside the default domain */
  size_t count;     /* nested graphs included */
  bool supported;
} weft_operator_count;

typedef struct weft_summary {
  const char *format; /* such as "ONNX, opset 17" */
  const weft_declared_value *inputs, *outputs;
  size_t input_count, output_count;
  const weft_operator_count *operators; /* the most frequent first */
  size_t operator_count;
  uint64_t parameters; /* the elements of its stored tensors */
} weft_summary;

/* Fails only if the file cannot be parsed. Releasing NULL is fine. */
WEFT_API weft_status weft_summary_load(const char *path, const weft_summary **out_summary);
WEFT_API void weft_summary_release(const weft_summary *summary);

typedef struct weft_network weft_network;

/* As weft_model_load and weft_model_load_memory. Options about running have no effect. With
 * `copy_weights` the network holds a copy of its files, and without it they stay mapped and open.
 */
WEFT_API weft_status weft_network_load(const char *path, const weft_model_options *options,
                                       weft_network **out_network);
WEFT_API weft_status weft_network_load_memory(const void *data, size_t size,
                                              const weft_model_options *options,
                                              weft_network **out_network);

/* As weft_model_load of the files that `network` was loaded from, with the content that they had
 * then. Only `options` counts, not those of the network. If the network left a file mapped whose
 * size or modification time has since changed, this is a WEFT_INVALID_STATE_ERROR. The file may be
 * renamed, replaced or deleted, if it is among the first 32 that the model reads. */
WEFT_API weft_status weft_network_compile(const weft_network *network,
                                          const weft_model_options *options,
                                          weft_model **out_model);

/* The size of the files that the network was loaded from, which is what `copy_weights` costs. */
WEFT_API uint64_t weft_network_file_bytes(const weft_network *network);

/* How many inputs are constants here because they have a stored default; see `free_inputs`. The
 * weights that ONNX had to list as inputs before IR version 4 do not count. */
WEFT_API size_t weft_network_default_count(const weft_network *network);

/* A network is freed with its last reference. Releasing NULL is fine. */
WEFT_API void weft_network_retain(weft_network *network);
WEFT_API void weft_network_release(weft_network *network);

/* Inputs and outputs in graph order. An index past the count gives NULL. */
WEFT_API size_t weft_network_input_count(const weft_network *network);
WEFT_API size_t weft_network_output_count(const weft_network *network);
WEFT_API const weft_value_info *weft_network_input(const weft_network *network, size_t index);
WEFT_API const weft_value_info *weft_network_output(const weft_network *network, size_t index);

/* As weft_model_metadata. */
WEFT_API bool weft_network_metadata(const weft_network *network, size_t index, const char **out_key,
                                    const char **out_value);

/* A value has one description, so comparing pointers tells which node feeds which. A value that the
 * file does not name is called "%" and a number. */
typedef struct weft_node_info {
  const char *operation;                /* such as "conv2d" */
  const char *label;                    /* its name in the file, or "" */
  const weft_value_info *const *inputs; /* NULL where an optional operand is absent */
  const weft_value_info *const *outputs;
  size_t input_count, output_count;
  /* For a product, twice its multiply-adds; else 0. A size that is still dynamic counts as 1, and
   * nested graphs are left out. */
  double flops;
} weft_node_info;

/* The nodes that the outputs need, in an order in which they can run. */
WEFT_API size_t weft_network_node_count(const weft_network *network);
WEFT_API const weft_node_info *weft_network_node(const weft_network *network, size_t index);

/* The sum of the nodes' `flops`. */
WEFT_API double weft_network_flops(const weft_network *network);

#ifdef __cplusplus
}
#endif
#endif
