/* Finding compressed weights in a graph, and packing them. */
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/quantized/compressed.h"
#include "backends/cpu/quantized/step.h"
#include "base/integer.h"
#include "base/processor.h"
#include "graph/ops/elementwise.h"

enum { PART_BYTES = 1 << 19 };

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
  tensor t;
  if (w.offset != 0 || !view_constant(&w, &t) || tensor_span(&t, 0, t.rank - 2) != 1 ||
      tensor_count(&t) == 0) {
    return false;
  }
  compressed_matrix *m = out_matrix;
  *m = (compressed_matrix){n,
                           .levels = w.base,
                           .depth = t.shape[t.rank - 2],
                           .columns = t.shape[t.rank - 1],
                           .depth_stride = t.strides[t.rank - 2],
                           .column_stride = t.strides[t.rank - 1]};
  /* Without blocks of its own, the depth is cut evenly into some of about a stretch. */
  m->block_depth = round_up(ceil_div(m->depth, ceil_div(m->depth, STRETCH_DEPTH)), BLOCK_MULTIPLE);
  if (source->op == OP_CAST) {
    if (t.type != WEFT_FLOAT16 && t.type != WEFT_BFLOAT16) return false;
    m->form = t.type == WEFT_FLOAT16 ? STORED_FLOAT16 : STORED_BFLOAT16;
  } else {
    m->form = type_bits(t.type) == 4 ? STORED_4_BITS : STORED_8_BITS;
    m->takes_bytes = m->form == STORED_4_BITS &&
                     ((const dequantize_options *)source->options)->accuracy_level == ACCURACY_INT8;
    m->scales = stored[1];
    m->zeros = stored[2];
    m->zero_stride = m->zeros && value_count(g, m->zeros) > 1;
    if (type_bits(t.type) > 8 || t.type == WEFT_BOOL ||
        !match_blocks(m, source->inputs.items[0], source->inputs.items[1])) {
      return false;
    }
  }
  m->blocks = ceil_div(m->depth, m->block_depth);
  return true;
}

/* A column's levels from `k` on, made unsigned by `flips`. Past the depth they are `zero`. */
static uint32_t pack_word(const compressed_matrix *m, int64_t column, int64_t k, uint32_t flips,
                          uint32_t zero) {
  const uint8_t *levels = m->levels->data;
  const int bits = m->form == STORED_4_BITS ? 4 : 8;
  int64_t at = (column * m->column_stride + k * m->depth_stride) * bits;
  uint32_t word = 0;
  if (m->depth_stride == 1 && at % 8 == 0 && (m->depth - k) * bits >= 32) {
    memcpy(&word, levels + at / 8, sizeof word);
    return word ^ flips;
  }
  for (int shift = 0; shift < 32; shift += bits, k++, at += m->depth_stride * bits) {
    uint32_t level = k < m->depth ? (uint32_t)levels[at >> 3] >> (at & 7) ^ flips : zero;
    word |= (level & ((1u << bits) - 1)) << shift;
  }
  return word;
}

/* From the eight levels in order to the first four in the bytes' low halves. */
static uint32_t interleave_halves(uint32_t word) {
  word = (word & 0xFF0000FF) | (word & 0x0000FF00) << 8 | (word & 0x00FF0000) >> 8;
  return (word & 0xF00FF00F) | (word & 0x00F000F0) << 4 | (word & 0x0F000F00) >> 4;
}

/* Made unsigned, as the levels are. */
static uint32_t zero_point(const compressed_matrix *m, int64_t scale) {
  int64_t zero = m->zeros ? element_int(m->zeros->type, m->zeros->data, scale * m->zero_stride) : 0;
  return (uint32_t)(zero - type_lowest(m->levels->type));
}

static void pack_levels(const compressed_step *c, int64_t first, int64_t count, char *panel) {
  const compressed_matrix *m = &c->matrix;
  const int64_t width = c->kernels->width, in_word = m->form == STORED_4_BITS ? 8 : 4;
  uint32_t flips = 0;
  if (type_lowest(m->levels->type) < 0) flips = m->form == STORED_4_BITS ? 0x88888888 : 0x80808080;
  for (int64_t i = 0; i < count; i++) {
    int64_t scale = (first + i) / m->columns_per_scale * m->scale_stride, k = 0;
    for (char *block = panel; k < m->depth; block += c->block_bytes, scale += m->block_stride) {
      uint32_t zero = zero_point(m, scale);
      memcpy((float *)block + i, (const char *)m->scales->data + scale * sizeof(float),
             sizeof(float));
      if (m->zero_stride) block[width * sizeof(float) + i] = (char)zero;
      uint32_t *word = (uint32_t *)(block + width * block_header_bytes(!m->zero_stride)) + i;
      for (int64_t end = k + m->block_depth; k < end; k += in_word, word += width) {
        uint32_t levels = pack_word(m, first + i, k, flips, zero);
        *word = m->form == STORED_4_BITS ? interleave_halves(levels) : levels;
      }
    }
  }
}

void compressed_pack(const step *s, int part) {
  const compressed_step *c = s->compiled;
  const compressed_matrix *m = &c->matrix;
  int64_t width = c->kernels->width, begin = part * c->panels_in_part * width;
  int64_t end = min_i64(m->columns, begin + c->panels_in_part * width);
  for (int64_t first = begin; first < end; first += width) {
    char *panel = (char *)s->packed + first / width * m->blocks * c->block_bytes;
    int64_t count = min_i64(width, end - first);
    if (m->scales) {
      pack_levels(c, first, count, panel);
      continue;
    }
    raw_plane from = {(char *)m->levels->data + 2 * first * m->column_stride, m->depth_stride,
                      m->column_stride};
    cpu_kernels_of(s->device)->copy->block(&(raw_plane){panel, width, 1}, &from, m->depth, count,
                                           2);
  }
  if (m->depth_stride == 1 && m->levels->storage && m->levels->storage->file.data) {
    size_t column_bytes = type_bits(m->levels->type) * m->column_stride / 8;
    mapped_file_evict((const char *)m->levels->data + begin * column_bytes,
                      (end - begin - 1) * column_bytes);
  }
  const value *sources[] = {m->levels, m->scales, m->zeros};
  for (int i = 0; end == m->columns && i < COUNT_OF(sources); i++) constant_evict(sources[i]);
}

void compressed_set_weights(step *s, const compressed_matrix *matrix) {
  compressed_step *c = s->compiled;
  c->matrix = *matrix;
  c->kernels = cpu_kernels_of(s->device)->compressed;
  int64_t column_bytes = (int64_t)type_bytes(matrix->levels->type, matrix->block_depth);
  if (matrix->scales) {
    column_bytes += block_header_bytes(!matrix->zero_stride);
    memset(c->shared_zeros, (int)zero_point(matrix, 0), sizeof c->shared_zeros);
  }
  c->block_bytes = c->kernels->width * column_bytes;
  c->has_dot_product =
      processor_has_byte_dot_product(cpu_kernels_of(s->device)->lanes * (int)sizeof(float));
  c->panels = ceil_div(matrix->columns, c->kernels->width);
  c->panels_in_part = ceil_div(PART_BYTES, matrix->blocks * c->block_bytes);
  s->packed_bytes = (size_t)(c->panels * matrix->blocks * c->block_bytes);
  s->pack_parts = (int)ceil_div(c->panels, c->panels_in_part);
}
