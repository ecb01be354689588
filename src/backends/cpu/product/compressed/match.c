#include "backends/cpu/product/compressed/match.h"
#include "backends/cpu/common/cpu.h"
#include "backends/cpu/common/half_fit.h"
#include "backends/cpu/product/gemm.h"
#include "backends/narrow_weights.h"
#include "base/integer.h"
#include "graph/ops/elementwise.h"

/* The constant that `v` is a reshape of, or that it repeats the only element of; else NULL. */
static const value *stored_constant(graph *g, const value *v) {
  bool repeats = false;
  for (; value_made_by(v, OP_RESHAPE) || value_made_by(v, OP_EXPAND);
       v = v->producer->inputs.items[0]) {
    repeats |= v->producer->op == OP_EXPAND;
  }
  return v->data && (!repeats || value_count(g, v) == 1) ? v : NULL;
}

/* Sees a static shape as a matrix of its first axis by all others. */
static void as_matrix(const value *v, int64_t out_shape[2]) {
  tensor t = tensor_dense(v->type, v->rank, v->shape, NULL);
  out_shape[0] = t.shape[0];
  out_shape[1] = tensor_span(&t, 1, t.rank);
}

static bool match_blocks(compressed_matrix *m, const value *levels, const value *scales) {
  if (levels->rank < 2 || !value_is_static(levels) || !value_is_static(scales)) return false;
  /* Of several trailing axes, only the first may have blocks. */
  for (int axis = 2; axis < scales->rank; axis++) {
    if (scales->shape[axis] != 1) return false;
  }
  int64_t size[2], counts[2];
  as_matrix(levels, size);
  as_matrix(scales, counts);
  int along = m->depth_stride == 1, across = !along;
  const int64_t strides[] = {size[1], 1}, scale_strides[] = {counts[1], 1};
  if (m->depth_stride != strides[along] || m->column_stride != strides[across] ||
      m->depth > size[along] || m->columns > size[across]) {
    return false;
  }
  m->columns_per_scale = size[across] / counts[across];
  m->scale_stride = scale_strides[across];
  if (counts[along] == 1) return true;
  m->block_stride = scale_strides[along];
  m->block_depth = size[along] / counts[along];
  return m->block_depth % BLOCK_MULTIPLE == 0;
}

static bool match_matrix(const node *n, const view *w, compressed_matrix *m) {
  tensor t;
  if (!view_constant(w, &t) || tensor_span(&t, 0, t.rank - 2) != 1 || tensor_count(&t) == 0) {
    return false;
  }
  *m = (compressed_matrix){n,
                           .levels = w->base,
                           .offset = w->offset,
                           .depth = t.shape[t.rank - 2],
                           .columns = t.shape[t.rank - 1],
                           .depth_stride = t.strides[t.rank - 2],
                           .column_stride = t.strides[t.rank - 1]};
  m->block_depth = even_block_depth(m->depth);
  m->blocks = ceil_div(m->depth, m->block_depth);
  return m->depth <= GEMM_FLOAT_DEPTH;
}

bool match_compressed_product(graph *g, const node *n, compressed_matrix *out_matrix) {
  if (n->op != OP_MATMUL || n->inputs.items[0]->type != WEFT_FLOAT32) return false;
  view w = view_strided(g, n->inputs.items[1]);
  const node *source = w.base->producer;
  if (!source || (source->op != OP_CAST && source->op != OP_DEQUANTIZE_LINEAR)) return false;
  const value *stored[3] = {NULL};
  for (int i = 0; i < source->inputs.count; i++) {
    const value *v = source->inputs.items[i];
    stored[i] = stored_constant(g, v);
    if (!stored[i] || (i < 2 && value_count(g, stored[i]) != value_count(g, v))) return false;
  }
  w.base = stored[0];
  compressed_matrix *m = out_matrix;
  if (w.offset != 0 || !match_matrix(n, &w, m)) return false;
  const data_type type = m->levels->type;
  if (source->op == OP_CAST) {
    if (!type_is_half(type)) return false;
    m->form = type == WEFT_FLOAT16 ? STORED_FLOAT16 : STORED_BFLOAT16;
  } else {
    m->form = type_bits(type) == 4 ? STORED_4_BITS : STORED_8_BITS;
    m->takes_bytes = ((const dequantize_options *)source->options)->accuracy_level == ACCURACY_INT8;
    m->scales = stored[1];
    m->zeros = stored[2];
    m->zero_stride = m->zeros && value_count(g, m->zeros) > 1;
    if (type_bits(type) > 8 || type == WEFT_BOOL ||
        !match_blocks(m, source->inputs.items[0], source->inputs.items[1])) {
      return false;
    }
  }
  m->blocks = ceil_div(m->depth, m->block_depth);
  return true;
}

bool match_widened_product(const lowering *l, const node *n, compressed_matrix *out_matrix) {
  if (n->op != OP_MATMUL) return false;
  const cpu_kernels *kernels = cpu_kernels_of(l->device);
  const view w = view_strided(l->graph, n->inputs.items[1]);
  compressed_matrix *m = out_matrix;
  if (!match_matrix(n, &w, m) || m->depth * m->columns < LEAST_LARGE_ELEMENTS) return false;
  /* Whole panels would take more room and time than so few columns do as floats. */
  const int64_t width = kernels->compressed->width;
  if (round_up(m->columns, width) >= 2 * round_up(m->columns, kernels->lanes)) return false;
  const bool by_depth = m->column_stride == 1;
  const constant_rows rows = {m->levels, m->offset, by_depth ? m->depth : m->columns,
                              by_depth ? m->columns : m->depth,
                              by_depth ? m->depth_stride : m->column_stride};
  if ((!by_depth && m->depth_stride != 1) || rows.stride < rows.length) return false;
  const half_format format = half_format_of(l, &rows);
  m->form = format == HALF_BFLOAT16 ? STORED_BFLOAT16 : STORED_FLOAT16;
  return format != NO_HALF;
}
