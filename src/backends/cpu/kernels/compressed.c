#include "backends/cpu/kernels/compressed.h"

#include <float.h>

#include "backends/cpu/kernels/compressed_parts.h"

INLINE int bits_of(stored_form form) {
  return form == STORED_4_BITS ? 4 : 8;
}

/* Where level `i` of a word starts. */
INLINE int shift_of(int i) {
  return i % 4 * 8 + i / 4 * 4;
}

INLINE void expand_levels(const compressed_panel *panel, float *out, int bits) {
  const char *at = panel->data;
  for (int64_t block = 0; block < panel->blocks; block++) {
    vfloat scales[VECTORS], zeros[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) {
      scales[v] = v_load(at + v * sizeof(vfloat));
      zeros[v] = load_zero_points(panel, at, v);
    }
    at += header_bytes(panel);
    for (int64_t k = 0; k < panel->block_depth; k += 32 / bits, at += WIDTH * sizeof(uint32_t)) {
      prefetch_weights(at, WIDTH * sizeof(uint32_t), panel->stream_end);
      for (int i = 0; i < 32 / bits; i++) {
        const int shift = shift_of(i);
        UNROLL for (int v = 0; v < VECTORS; v++, out += LANES) {
          vint level = (vint)((vuint)v_load(at + v * sizeof(vfloat)) >> shift & ((1u << bits) - 1));
          v_store(out, (__builtin_convertvector(level, vfloat) - zeros[v]) * scales[v]);
        }
      }
    }
  }
}

INLINE void expand(const compressed_panel *panel, float *out, stored_form form) {
  if (form < STORED_FLOAT16) {
    expand_levels(panel, out, bits_of(form));
    return;
  }
  for (int64_t i = 0, count = panel->blocks * panel->block_depth * WIDTH; i < count; i += LANES) {
    v_store(out + i, load_halves(form, panel->data + 2 * i));
  }
}

/* A level is masked where it lies in its word, which saves a shift, and the row makes up for that.
 * The last is shifted after all, as its top bit would be a sign. */
static void prepare_row(stored_form form, float *row, int64_t blocks, int64_t block_depth) {
  if (form >= STORED_FLOAT16) return;
  float factors[BLOCK_MULTIPLE], *block_sums = row + blocks * block_depth;
  for (int i = 0, bits = bits_of(form); i < BLOCK_MULTIPLE; i++) {
    int shift = shift_of(i % (32 / bits));
    factors[i] = shift + bits == 32 ? 1 : 1 / (float)(1 << shift);
  }
  for (int64_t block = 0; block < blocks; block++) {
    float sums[BLOCK_MULTIPLE] = {0};
    for (int64_t k = 0; k < block_depth; k += BLOCK_MULTIPLE, row += BLOCK_MULTIPLE) {
      for (int i = 0; i < BLOCK_MULTIPLE; i++) sums[i] += row[i];
      for (int i = 0; i < BLOCK_MULTIPLE; i++) row[i] *= factors[i];
    }
    block_sums[block] = 0;
    for (int i = 0; i < BLOCK_MULTIPLE; i++) block_sums[block] += sums[i];
  }
}

INLINE void gemv_levels(const compressed_panel *panel, const float *row, vfloat *totals, int bits,
                        panel_part part) {
  const float *block_sums = row + panel->blocks * panel->block_depth;
  const int in_word = 32 / bits;
  const char *at = panel->data;
  for (int64_t block = 0; block < panel->blocks; block++) {
    const char *header = at;
    vfloat sums[2][VECTORS];
    prefetch_header(panel, at);
    UNROLL for (int v = 0; v < part.vectors; v++) {
      sums[0][v] = load_zero_points(panel, header, part.first + v) * -block_sums[block];
      sums[1][v] = v_splat(0);
    }
    at += header_bytes(panel);
    for (const float *end = row + panel->block_depth; row < end; at += WIDTH * sizeof(uint32_t)) {
      prefetch_levels(panel, at, part);
      UNROLL for (int i = 0; i < in_word; i++, row++) {
        UNROLL for (int v = 0; v < part.vectors; v++) {
          vuint word = (vuint)v_load(at + (part.first + v) * sizeof(vfloat));
          word = i + 1 == in_word ? word >> shift_of(i) : word & ((1u << bits) - 1) << shift_of(i);
          vfloat level = __builtin_convertvector((vint)word, vfloat);
          sums[i % 2][v] = v_fma(level, v_splat(*row), sums[i % 2][v]);
        }
      }
    }
    UNROLL for (int v = 0; v < part.vectors; v++) {
      totals[v] = v_fma(sums[0][v] + sums[1][v], v_load(header + (part.first + v) * sizeof(vfloat)),
                        totals[v]);
    }
  }
}

void ISA_NAME(store_sums)(const vfloat *sums, const float *addend, const sum_ending *ending,
                          int64_t row, float *c, int64_t columns) {
  for (int64_t at = 0; at < columns; at += LANES) {
    vfloat x = sums[at / LANES];
    if (addend) x += v_load_up_to(addend + at, columns - at);
    if (ending && ending->residual) {
      x += v_load_up_to(ending->residual + row * ending->residual_stride + at, columns - at);
    }
    if (ending) x = v_min(v_splat(ending->high), v_max(v_splat(ending->low), x));
    v_store_up_to(c + at, x, columns - at);
  }
}

static void store_row(const compressed_tile *t, int row, const vfloat totals[VECTORS]) {
  ISA_NAME(store_sums)(totals, t->bias, t->ending, row, t->c + row * t->c_stride, t->columns);
}

/* Each block has a sum of its own, which bounds the rounding error. */
INLINE void gemv_halves(const compressed_panel *panel, const float *row, vfloat *totals,
                        stored_form form, panel_part part) {
  const char *at = panel->data + 2 * LANES * part.first;
  for (int64_t block = 0; block < panel->blocks; block++) {
    vfloat sums[2][VECTORS] = {0};
    for (const float *end = row + panel->block_depth; row < end; row += 2, at += 4 * WIDTH) {
      UNROLL for (int i = 0; i < 2; i++) {
        const char *halves = at + 2 * i * WIDTH;
        if (i == 0 && part.vectors == VECTORS)
          prefetch_weights(halves, 4 * WIDTH, panel->stream_end);
        if (part.vectors < VECTORS) prefetch_weights(halves, 2 * LANES, panel->stream_end);
        UNROLL for (int v = 0; v < part.vectors; v++) {
          sums[i][v] =
              v_fma(load_halves(form, halves + 2 * v * LANES), v_splat(row[i]), sums[i][v]);
        }
      }
    }
    UNROLL for (int v = 0; v < part.vectors; v++) totals[v] += sums[0][v] + sums[1][v];
  }
}

INLINE void gemv(const compressed_panel *panel, const compressed_tile *tile, stored_form form,
                 panel_part part) {
  vfloat totals[VECTORS] = {0};
  if (form < STORED_FLOAT16) {
    gemv_levels(panel, tile->rows, totals, bits_of(form), part);
  } else {
    gemv_halves(panel, tile->rows, totals, form, part);
  }
  vfloat sums[VECTORS] = {0};
  UNROLL for (int v = 0; v < part.vectors; v++) sums[v] = totals[v];
  store_row(tile, 0, sums);
}

/* ---- Activations in bytes ---- */

enum { GROUP_VECTORS = MOST_GROUP_DEPTH / LANES };

static void round_group(const float *from, int64_t count, int zero, byte_group *group) {
  vfloat x[GROUP_VECTORS], most = {0}, sum = {0};
  UNROLL for (int v = 0; v < GROUP_VECTORS; v++) {
    x[v] = count > v * LANES ? v_load_up_to(from + v * LANES, count - v * LANES) : v_splat(0);
    most = v_max(v_abs(x[v]), most);
  }
  float range = v_max_lanes(most);
  group->scale = range / INT8_MAX;
  float factor = group->scale >= FLT_MIN ? INT8_MAX / range : 0;
  UNROLL for (int v = 0; v < GROUP_VECTORS; v++) {
    vfloat level = v_round_even(x[v] * factor);
    sum += level;
    level = v_max(level, v_splat(-INT8_MAX));
    v_store_bytes((uint8_t *)group->levels + v * LANES, __builtin_convertvector(level, vint));
  }
  /* An infinity or NaN has no level, and reaches the result through the scale. */
  const float total = v_sum_lanes(sum);
  const bool is_finite = fabsf(total) <= FLT_MAX;
  if (!is_finite) group->scale = NAN;
  group->sum = is_finite ? total : 0;
  group->start = -zero * (int32_t)group->sum;
}

static void round_row(const compressed_panel *panel, const float *row, int64_t depth,
                      byte_group *groups, int64_t pitch) {
  const int64_t size = group_depth_of(panel->block_depth);
  for (int64_t k = 0; k < panel->blocks * panel->block_depth; k += size, groups += pitch) {
    round_group(k < depth ? row + k : row, depth - k < size ? depth - k : size,
                panel->shared_zeros ? panel->shared_zeros[0] : 0, groups);
  }
}

/* Adds to each lane its four levels times the four bytes. Without a `dot` instruction, a lane holds
 * two 16-bit sums, which a group cannot overflow: 8 * 15 * 127 < 32768. */
INLINE vuint add_products(vuint sums, vuint levels, const int8_t *bytes, bool dot) {
  const vuint a = v_splat_unit((const uint8_t *)bytes);
  if (dot) return v_add_quads(sums, levels, a);
#if defined(HAS_BYTE_PRODUCTS)
  vshort products = v_byte_products((vbyte)levels, (vbyte)a);
#else
  vshort products =
      ((vshort)levels & 0xFF) * ((vshort)(a << 8) >> 8) + ((vshort)levels >> 8) * ((vshort)a >> 8);
#endif
  sums = (vuint)((vshort)sums + products);
  SETTLE(sums);
  return sums;
}

INLINE void add_word(vuint sums[][VECTORS], const char *at, const byte_group *groups, int64_t k,
                     int rows, bool dot, panel_part part) {
  UNROLL for (int half = 0; half < 2; half++) {
    vuint levels[VECTORS];
    UNROLL for (int v = 0; v < part.vectors; v++) {
      levels[v] = (vuint)v_load(at + (part.first + v) * sizeof(vfloat)) >> 4 * half & 0x0F0F0F0F;
    }
    EACH_SUM(r, v) {
      sums[r][v] = add_products(sums[r][v], levels[v], groups[r].levels + k + 4 * half, dot);
    }
  }
}

/* Adds one group of each row, times the levels at `at`, to `totals`. */
INLINE void add_group(vfloat totals[][VECTORS], const compressed_panel *panel, const char *header,
                      const char *at, const byte_group *groups, int64_t size, int rows, bool dot,
                      panel_part part) {
  vuint sums[BYTE_ROWS][VECTORS];
  EACH_SUM(r, v) sums[r][v] = dot ? v_splat_unit((const uint8_t *)&groups[r].start) : (vuint){0};
  add_word(sums, at, groups, 0, rows, dot, part);
  if (size > BLOCK_MULTIPLE)
    add_word(sums, at + WIDTH * sizeof(uint32_t), groups, BLOCK_MULTIPLE, rows, dot, part);
  UNROLL for (int v = 0; v < part.vectors; v++) {
    const vfloat scale = v_load(header + (part.first + v) * sizeof(vfloat));
    vfloat reals[BYTE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) {
      if (!dot) sums[r][v] = v_sum_pairs((vshort)sums[r][v]) + (uint32_t)groups[r].start;
      reals[r] = __builtin_convertvector((vint)sums[r][v], vfloat);
    }
    if (!panel->shared_zeros) {
      const vfloat minus_zero = -load_zero_points(panel, header, part.first + v);
      UNROLL for (int r = 0; r < rows; r++) {
        reals[r] = v_fma(minus_zero, v_splat(groups[r].sum), reals[r]);
      }
    }
    UNROLL for (int r = 0; r < rows; r++) {
      totals[r][v] = v_fma(reals[r] * groups[r].scale, scale, totals[r][v]);
    }
  }
}

/* It prefetches the columns of `fetched`, if `fetches`. */
INLINE void add_blocks(vfloat totals[][VECTORS], const compressed_panel *panel,
                       const byte_group *groups, int rows, bool dot, panel_part part, bool fetches,
                       panel_part fetched) {
  const int64_t size = group_depth_of(panel->block_depth), row_bytes = WIDTH * sizeof(uint32_t);
  const char *at = panel->data;
  for (int64_t block = 0; block < panel->blocks; block++) {
    const char *header = at;
    if (fetches) prefetch_header(panel, at);
    at += header_bytes(panel);
    for (int64_t left = panel->block_depth; left > 0; left -= size, groups += rows) {
      if (fetches) prefetch_levels(panel, at, fetched);
      if (fetches && size > BLOCK_MULTIPLE) prefetch_levels(panel, at + row_bytes, fetched);
      add_group(totals, panel, header, at, groups, size, rows, dot, part);
      at += size * (row_bytes / BLOCK_MULTIPLE);
    }
  }
}

/* Several rows take half of the columns at a time, so that sums and totals both fit the registers.
 */
INLINE void multiply_bytes(const compressed_panel *panel, const compressed_tile *tile, int rows,
                           bool dot, panel_part whole) {
  const int vectors = rows > 1 ? whole.vectors / 2 : whole.vectors;
  vfloat results[BYTE_ROWS][VECTORS];
  for (int done = 0; done < whole.vectors; done += vectors) {
    if (rows > 1) OPAQUE(done);
    const panel_part part = {whole.first + done, vectors};
    vfloat totals[BYTE_ROWS][VECTORS];
    EACH_SUM(r, v) totals[r][v] = v_splat(0);
    add_blocks(totals, panel, tile->rows, rows, dot, part,
               rows == 1 || (done == 0 && panel->stream_end), whole);
    EACH_SUM(r, v) results[r][done + v] = totals[r][v];
  }
  for (int r = 0; r < rows; r++) store_row(tile, r, results[r]);
}

#define DEFINE_BYTES(name, rows, dot)                                            \
  static void name(const compressed_panel *panel, const compressed_tile *tile) { \
    if ((rows) > 1 || tile->vector == WHOLE_PANEL) {                             \
      multiply_bytes(panel, tile, rows, dot, (panel_part){0, VECTORS});          \
    } else {                                                                     \
      multiply_bytes(panel, tile, 1, dot, (panel_part){tile->vector, 1});        \
    }                                                                            \
  }
DEFINE_BYTES(byte_gemv, 1, false)
DEFINE_BYTES(byte_gemm, BYTE_ROWS, false)
#if defined(DOT_INSTRUCTION) || defined(ISA_NEON)
DEFINE_BYTES(dot_gemv, 1, true)
DEFINE_BYTES(dot_gemm, BYTE_ROWS, true)
#else
#define dot_gemv byte_gemv
#define dot_gemm byte_gemm
#endif

#define FORMS(X) X(STORED_4_BITS) X(STORED_8_BITS) X(STORED_FLOAT16) X(STORED_BFLOAT16)
#define DEFINE_FORM(form)                                                               \
  static void expand_##form(const compressed_panel *panel, float *out) {                \
    expand(panel, out, form);                                                           \
  }                                                                                     \
  static void gemv_##form(const compressed_panel *panel, const compressed_tile *tile) { \
    if (tile->vector == WHOLE_PANEL) {                                                  \
      gemv(panel, tile, form, (panel_part){0, VECTORS});                                \
    } else {                                                                            \
      gemv(panel, tile, form, (panel_part){tile->vector, 1});                           \
    }                                                                                   \
  }
FORMS(DEFINE_FORM)

#define EXPAND(form) expand_##form,
#define GEMV(form) gemv_##form,
const struct compressed_kernels ISA_NAME(compressed_kernels) = {
    WIDTH,
    {FORMS(EXPAND)},
    prepare_row,
    {FORMS(GEMV)},
    round_row,
    {byte_gemv, dot_gemv},
    {byte_gemm, dot_gemm},
    BYTE_ROWS,
    ISA_NAME(round_long_groups),
    {ISA_NAME(multiply_long_groups), ISA_NAME(dot_long_groups)},
    ISA_NAME(multiply_halves)};
