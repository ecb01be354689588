#include "graph/flops.h"

#include "graph/ops/product.h"
#include "graph/ops/recurrent.h"
#include "graph/ops/window.h"

static double size_of(const value *v, int axis, const int64_t *binding) {
  int64_t size = dim_value(binding, v->shape[axis]);
  return size == DIM_UNBOUND ? 1 : (double)size;
}

static double count_of(const value *v, const int64_t *binding) {
  double count = 1;
  for (int axis = 0; axis < v->rank; axis++) count *= size_of(v, axis, binding);
  return count;
}

/* A filter is used once at each position of `image`, whose channels are not positions. */
static double window_products(const value *image, input_layout layout, const value *filter,
                              const int64_t *binding) {
  double channels = size_of(image, layout == LAYOUT_NCHW ? 1 : image->rank - 1, binding);
  return channels > 0 ? count_of(image, binding) / channels * count_of(filter, binding) : 0;
}

static double multiply_adds(const node *n, const int64_t *binding) {
  value *const *in = n->inputs.items, *const *out = n->outputs.items;
  switch (n->op) {
  case OP_MATMUL:
  case OP_MATMUL_INTEGER:
    return count_of(out[0], binding) * size_of(in[0], in[0]->rank - 1, binding);
  case OP_GEMM:
    return count_of(out[0], binding) *
           size_of(in[0], ((const gemm_options *)n->options)->a_transpose ? 0 : 1, binding);
  case OP_CONV2D:
  case OP_CONV3D:
  case OP_CONV_INTEGER:
    return window_products(out[0], ((const conv_options *)n->options)->layout, in[1], binding);
  case OP_CONV_TRANSPOSE2D:
  case OP_CONV_TRANSPOSE3D:
    return window_products(in[0], ((const conv_transpose_options *)n->options)->layout, in[1],
                           binding);
  case OP_LSTM:
  case OP_LSTM_CELL:
  case OP_GRU:
  case OP_GRU_CELL:
  case OP_RNN: {
    const value *x = in[RNN_INPUT];
    double rows = size_of(x, 0, binding) * (x->rank == 3 ? size_of(x, 1, binding) : 1);
    return rows * (count_of(in[RNN_WEIGHT], binding) + count_of(in[RNN_RECURRENT_WEIGHT], binding));
  }
  case OP_ATTENTION:
    return (count_of(in[ATTENTION_QUERY], binding) + count_of(out[0], binding)) *
           size_of(in[ATTENTION_KEY], 2, binding);
  default:
    return 0;
  }
}

double node_flops(const node *n, const int64_t *binding) {
  return 2 * multiply_adds(n, binding);
}
