#include "backends/cpu/attention/masks.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/map.h"

/* Masks use -10000 or less. This only picks the keys to try: their scores decide. */
#define HIDING_LEVEL (-1000.0f)

/* A padding mask often comes with a copy of its row for each query. */
static bool has_equal_rows(plane mask, int64_t rows, int64_t columns) {
  if (mask.row_stride == 0) return true;
  if (mask.column_stride != 1) return false;
  const size_t size = type_bytes(mask.type, 1);
  for (int64_t i = rows - 1; i > 0; i--) {
    const char *row = (const char *)mask.data + i * mask.row_stride * size;
    if (memcmp(row, mask.data, (size_t)columns * size) != 0) return false;
  }
  return true;
}

static plane dense_floats(const block_masks *m, plane mask, int64_t rows, int64_t columns) {
  if (mask.type == WEFT_FLOAT32 && mask.column_stride == 1) return mask;
  for (int64_t i = 0; i < rows; i++) {
    m->kernels->map->load(mask.type, plane_at(mask, i, 0).data, mask.column_stride, columns,
                          m->scratch->rows + i * KEY_BLOCK);
  }
  return (plane){m->scratch->rows, WEFT_FLOAT32, KEY_BLOCK, 1};
}

static score_operand operand_of(const block_masks *m, plane mask, key_range keys, int64_t width) {
  const int64_t count = keys.end - keys.begin;
  mask = plane_at(mask, 0, keys.begin);
  if (has_equal_rows(mask, m->queries, count)) {
    return (score_operand){dense_floats(m, mask, 1, count).data, true};
  }
  if (mask.type != WEFT_FLOAT32) mask = dense_floats(m, mask, m->queries, count);
  m->kernels->gemm->pack(mask.data, mask.column_stride, mask.row_stride, count, m->queries,
                         m->scratch->transposed, width, width);
  return (score_operand){m->scratch->transposed, false};
}

void masks_apply(const block_masks *m, key_range keys, score_block *b) {
  const score_block_kernels *kernels = m->kernels->score_block;
  if (m->keep.data) kernels->keep(b, operand_of(m, m->keep, keys, b->width), m->fill);
  if (m->bias.data) kernels->add(b, operand_of(m, m->bias, keys, b->width));
}

static bool hides(const block_masks *m, int64_t query, int64_t key) {
  float level = m->bias.data ? *(const float *)plane_at(m->bias, query, key).data : 0;
  if (m->keep.data && !*(const uint8_t *)plane_at(m->keep, query, key).data) level += m->fill;
  return level <= HIDING_LEVEL;
}

/* A quick look, which spares most blocks a pass over their masks. */
static bool may_hide(const block_masks *m, int64_t key) {
  return hides(m, 0, key) && hides(m, m->queries - 1, key);
}

static void largest_by_key(const block_masks *m, plane mask, key_range keys, float *out) {
  const int64_t count = keys.end - keys.begin;
  mask = plane_at(mask, 0, keys.begin);
  const int64_t rows = has_equal_rows(mask, m->queries, count) ? 1 : m->queries;
  mask = dense_floats(m, mask, rows, count);
  m->kernels->score_block->column_maxima(mask.data, mask.row_stride, rows, count, out);
}

key_range masks_trim(const block_masks *m, key_range keys, float *level) {
  if (!may_hide(m, keys.begin) && !may_hide(m, keys.end - 1)) return keys;
  const int64_t first = keys.begin;
  float levels[KEY_BLOCK] = {0}, kept[KEY_BLOCK];
  if (m->bias.data) largest_by_key(m, m->bias, keys, levels);
  if (m->keep.data) {
    largest_by_key(m, m->keep, keys, kept);
    for (int64_t i = 0; i < keys.end - first; i++) levels[i] += kept[i] == 0 ? m->fill : 0;
  }
  while (keys.begin < keys.end && levels[keys.end - 1 - first] <= HIDING_LEVEL) {
    const float x = levels[--keys.end - first];
    if (x > *level) *level = x;
  }
  while (keys.begin < keys.end && levels[keys.begin - first] <= HIDING_LEVEL) {
    const float x = levels[keys.begin++ - first];
    if (x > *level) *level = x;
  }
  return keys;
}
