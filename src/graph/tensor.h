/* Data of a known shape, as the reference evaluator and the kernels' steps see it. */
#ifndef WEFT_GRAPH_TENSOR_H
#define WEFT_GRAPH_TENSOR_H

#include "graph/data_type.h"

/* Above WebNN's 8, since compositions split axes. */
enum { MAX_RANK = 12, RANK_UNKNOWN = -1 };

typedef struct {
  data_type type;
  int rank; /* RANK_UNKNOWN stands for an optional operand that is absent */
  int64_t shape[MAX_RANK];
  int64_t strides[MAX_RANK]; /* in elements; may be 0 or negative */
  void *data;                /* the element whose indices are all 0 */
} tensor;

static inline bool tensor_present(const tensor *t) {
  return t->rank != RANK_UNKNOWN;
}

/* A row-major tensor over `data`. */
tensor tensor_dense(data_type type, int rank, const int64_t *shape, void *data);

/* The product of the sizes of axes `begin` to `end` - 1. */
int64_t tensor_span(const tensor *t, int begin, int end);
int64_t tensor_count(const tensor *t);
size_t tensor_bytes(const tensor *t);
bool tensor_is_dense(const tensor *t);

/* `t` seen with a shape that it broadcasts to: repeated axes get stride 0. */
tensor tensor_broadcast(const tensor *t, int rank, const int64_t *shape);

/* The offset in elements of item `index`, counted row-major over axes `begin` to `end` - 1. */
int64_t tensor_offset(const tensor *t, int begin, int end, int64_t index);

/* Drops axes of size 1 and merges neighbours that every one of `count` tensors of one shape steps
 * through evenly. At least one axis remains. */
void tensors_coalesce(tensor *tensors, int count);

/* The number of elements of a shape. Fails if a size is negative, or past MAX_ELEMENTS. */
#define MAX_ELEMENTS ((int64_t)1 << 46)
weft_status shape_count(int rank, const int64_t *shape, int64_t *out_count);

#endif
