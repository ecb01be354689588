#include <string.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/halves.h"
#include "backends/cpu/product/compressed/packing.h"
#include "backends/cpu/product/weights.h"
#include "base/integer.h"
#include "base/processor.h"

enum { PART_BYTES = 1 << 19, STAGED_ROWS = 32 };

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

static void pack(const void *context, int64_t part, void *packed) {
  const step *s = context;
  const compressed_step *c = s->compiled;
  const compressed_matrix *m = &c->matrix;
  int64_t width = c->kernels->width, begin = part * c->panels_in_part * width;
  int64_t end = min_i64(m->columns, begin + c->panels_in_part * width);
  for (int64_t first = begin; first < end; first += width) {
    char *panel = (char *)packed + first / width * m->blocks * c->block_bytes;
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
  if (m->depth_stride == 1) {
    size_t column_bytes = type_bits(m->levels->type) * m->column_stride / 8;
    value_evict(m->levels, (const char *)m->levels->data + begin * column_bytes,
                (end - begin - 1) * column_bytes);
  }
  const value *sources[] = {m->levels, m->scales, m->zeros};
  for (int i = 0; end == m->columns && i < COUNT_OF(sources); i++) constant_evict(sources[i]);
}

/* ---- From float32 ---- */

/* A part reads one range of the source: some rows if it is stored depth first, else some panels. */
static int64_t rows_in_part(const compressed_matrix *m) {
  return round_up(ceil_div(PART_BYTES, 2 * m->columns), BLOCK_MULTIPLE);
}

static void pack_floats(const void *context, int64_t part, void *packed) {
  const step *s = context;
  const compressed_step *c = s->compiled;
  const compressed_matrix *m = &c->matrix;
  const cpu_kernels *kernels = cpu_kernels_of(s->device);
  const bool by_depth = m->column_stride == 1;
  const int64_t width = c->kernels->width;
  const int64_t most_rows = by_depth ? rows_in_part(m) : m->depth;
  const int64_t most_columns = by_depth ? m->columns : c->panels_in_part * width;
  const int64_t row = by_depth ? part * most_rows : 0, column = by_depth ? 0 : part * most_columns;
  const int64_t rows = min_i64(most_rows, m->depth - row);
  const int64_t columns = min_i64(most_columns, m->columns - column);
  const char *from =
      (const char *)m->levels->data +
      (m->offset + row * m->depth_stride + column * m->column_stride) * sizeof(float);
  _Alignas(MEMORY_ALIGNMENT) float staged[STAGED_ROWS * MOST_PANEL_WIDTH];
  for (int64_t k = 0; k < rows; k += STAGED_ROWS) {
    const int64_t count = min_i64(STAGED_ROWS, rows - k);
    for (int64_t n = 0; n < columns; n += width) {
      kernels->gemm->pack(from + (k * m->depth_stride + n * m->column_stride) * sizeof(float),
                          m->depth_stride, m->column_stride, count, min_i64(width, columns - n),
                          staged, width, width);
      kernels->halves->narrow(
          staged, count * width, compressed_half_format(m),
          (uint16_t *)packed + (column + n) * m->blocks * m->block_depth + (row + k) * width);
    }
  }
  const tensor region = weights_matrix(from, rows, columns, m->depth_stride, m->column_stride);
  weights_evict(&region, m->levels);
}

void compressed_request_weights(lowering *l, step *s, const compressed_matrix *matrix) {
  compressed_step *c = s->compiled;
  c->matrix = *matrix;
  c->kernels = cpu_kernels_of(s->device)->compressed;
  const bool narrows = matrix->levels->type == WEFT_FLOAT32;
  int64_t column_bytes =
      (int64_t)type_bytes(narrows ? WEFT_FLOAT16 : matrix->levels->type, matrix->block_depth);
  if (matrix->scales) {
    column_bytes += block_header_bytes(!matrix->zero_stride);
    memset(c->shared_zeros, (int)zero_point(matrix, 0), sizeof c->shared_zeros);
  }
  c->block_bytes = c->kernels->width * column_bytes;
  c->has_dot_product = processor_has_byte_dot_product(
      processor_get(), cpu_kernels_of(s->device)->lanes * (int)sizeof(float));
  c->panels = ceil_div(matrix->columns, c->kernels->width);
  c->panels_in_part = ceil_div(PART_BYTES, matrix->blocks * c->block_bytes);
  const compressed_matrix *m = matrix;
  cpu_request_weights(
      l,
      &(weight_request){
          memory_bytes(c->panels * m->blocks * c->block_bytes),
          narrows && m->column_stride == 1 ? ceil_div(m->depth, rows_in_part(m))
                                           : ceil_div(c->panels, c->panels_in_part),
          narrows ? pack_floats : pack,
          s,
          &c->packed,
          "compressed",
          {m->levels, m->scales, m->zeros},
          .settings = INTS(m->depth, m->columns, m->depth_stride, m->column_stride, m->block_depth,
                           m->block_stride, m->scale_stride, m->columns_per_scale, m->offset)});
}
