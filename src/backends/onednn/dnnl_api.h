/* The part of oneDNN 3's C API that the back end calls. A test checks it against Intel's header. */
#ifndef WEFT_BACKENDS_ONEDNN_DNNL_API_H
#define WEFT_BACKENDS_ONEDNN_DNNL_API_H

#include <stddef.h>
#include <stdint.h>

/* X(our name, oneDNN's, value) */
#define DNNL_CONSTANTS(X)                              \
  X(DNNL_CPU, dnnl_cpu, 1)                             \
  X(DNNL_F32, dnnl_f32, 3)                             \
  X(DNNL_ANY_FORMAT, dnnl_format_tag_any, 1)           \
  X(DNNL_INFERENCE, dnnl_forward_inference, 96)        \
  X(DNNL_DIRECT, dnnl_convolution_direct, 1)           \
  X(DNNL_QUERY_WEIGHTS, dnnl_query_weights_md, 131)    \
  X(DNNL_QUERY_SCRATCH, dnnl_query_scratchpad_md, 136) \
  X(DNNL_USER_SCRATCH, dnnl_scratchpad_mode_user, 1)   \
  X(DNNL_IN_ORDER, dnnl_stream_default_flags, 1)       \
  X(DNNL_NO_MEMORY, dnnl_out_of_memory, 1)             \
  X(DNNL_SOURCE, DNNL_ARG_SRC, 1)                      \
  X(DNNL_RESULT, DNNL_ARG_DST, 17)                     \
  X(DNNL_WEIGHTS, DNNL_ARG_WEIGHTS, 33)                \
  X(DNNL_BIAS, DNNL_ARG_BIAS, 41)                      \
  X(DNNL_SCRATCH, DNNL_ARG_SCRATCHPAD, 80)             \
  X(DNNL_DIMS, DNNL_MAX_NDIMS, 12)

#define DNNL_CONSTANT(ours, theirs, value) ours = (value),
enum { DNNL_CONSTANTS(DNNL_CONSTANT) };

typedef struct {
  int role;
  void *memory;
} dnnl_argument;

typedef const int64_t *dnnl_sizes;

/* X(result, name after "dnnl_", parameters). Every handle is a pointer to void. */
#define DNNL_FUNCTIONS(X)                                                                         \
  X(const int *, version, void)                                                                   \
  X(int, engine_create, void **, int, size_t)                                                     \
  X(int, stream_create, void **, void *, unsigned)                                                \
  X(int, stream_wait, void *)                                                                     \
  X(int, stream_destroy, void *)                                                                  \
  X(int, memory_desc_create_with_strides, void **, int, dnnl_sizes, int, dnnl_sizes)              \
  X(int, memory_desc_create_with_tag, void **, int, dnnl_sizes, int, int)                         \
  X(int, memory_desc_clone, void **, const void *)                                                \
  X(int, memory_desc_destroy, void *)                                                             \
  X(int, memory_desc_equal, const void *, const void *)                                           \
  X(size_t, memory_desc_get_size, const void *)                                                   \
  X(int, memory_create, void **, const void *, void *, void *)                                    \
  X(int, memory_set_data_handle, void *, void *)                                                  \
  X(int, memory_destroy, void *)                                                                  \
  X(int, convolution_forward_primitive_desc_create, void **, void *, int, int, const void *,      \
    const void *, const void *, const void *, dnnl_sizes, dnnl_sizes, dnnl_sizes, dnnl_sizes,     \
    const void *)                                                                                 \
  X(int, matmul_primitive_desc_create, void **, void *, const void *, const void *, const void *, \
    const void *, const void *)                                                                   \
  X(int, reorder_primitive_desc_create, void **, const void *, void *, const void *, void *,      \
    const void *)                                                                                 \
  X(const void *, primitive_desc_query_md, const void *, int, int)                                \
  X(int, primitive_desc_destroy, void *)                                                          \
  X(int, primitive_create, void **, const void *)                                                 \
  X(int, primitive_execute, const void *, void *, int, const dnnl_argument *)                     \
  X(int, primitive_destroy, void *)                                                               \
  X(int, primitive_attr_create, void **)                                                          \
  X(int, primitive_attr_set_scratchpad_mode, void *, int)

#define DNNL_FIELD(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
  DNNL_FUNCTIONS(DNNL_FIELD)
} dnnl_api;

#endif
