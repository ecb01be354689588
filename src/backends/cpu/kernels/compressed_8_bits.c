/* 8-bit weights in blocks, times activations that are rounded to bytes. */
#include <float.h>
#include <math.h>

#include "backends/cpu/kernels/compressed_parts.h"
#include "backends/cpu/kernels/simd_math.h"
#include "base/integer.h"

#if defined(DOT_INSTRUCTION)
enum { HAS_DOT = true, PAIRS_SATURATE = true, DOT_OFFSET = 0 };
#elif defined(ISA_NEON)
/* sdot takes the levels as signed, which lowers them by this much. */
enum { HAS_DOT = true, PAIRS_SATURATE = false, DOT_OFFSET = 128 };
#else
enum { HAS_DOT = false, PAIRS_SATURATE = false, DOT_OFFSET = 0 };
#endif

/* ---- Rounding ---- */

/* So many vectors are taken at once, where a group has them. */
enum { RUN_VECTORS = 4, RUN = RUN_VECTORS * LANES };

/* vpmaddubsw adds two products in 16 bits. With `bounds_pairs`, the sum of two neighbours thus
 * counts as a magnitude too, so that their levels add up to 128 at most: 128 * 255 < 32768. That
 * costs nothing where one value stands out, which is where precision is scarce. */
INLINE vfloat half_magnitude(vfloat x, bool bounds_pairs) {
  const vfloat half = x * 0.5f;
  if (!bounds_pairs) return v_abs(half);
  return v_max(v_abs(half), v_abs(half + v_permute(half, v_lane_numbers() ^ 1)));
}

INLINE float scale_of(const float *from, int64_t count, bool bounds_pairs) {
  vfloat most = {0};
  int64_t k = 0;
  for (; k + RUN <= count; k += RUN) {
    vfloat sizes[RUN_VECTORS];
    UNROLL for (int v = 0; v < RUN_VECTORS; v++) {
      sizes[v] = half_magnitude(v_load(from + k + v * LANES), bounds_pairs);
    }
    most = v_max(v_max(v_max(sizes[0], sizes[1]), v_max(sizes[2], sizes[3])), most);
  }
  for (; k < count; k += LANES) {
    most = v_max(half_magnitude(v_load_up_to(from + k, count - k), bounds_pairs), most);
  }
  return v_max_lanes(most) * (2.0f / INT8_MAX);
}

/* Gives the levels as floats. */
INLINE vfloat store_levels(int8_t *to, vfloat x, vfloat factor) {
  const vfloat shifted = v_fma(x, factor, v_splat(ROUNDER));
  v_store_bytes((uint8_t *)to, (vint)shifted);
  return shifted - ROUNDER;
}

/* A last vector may be written past the levels, where a group has room for it. */
INLINE void round_group(const float *from, int64_t count, int64_t size, long_group *group,
                        int zero) {
  const float scale = group->scale;
  const vfloat factor = v_splat(scale >= FLT_MIN ? 1 / scale : 0);
  vfloat sums = {0};
  int64_t k = 0;
  for (; k + RUN <= count; k += RUN) {
    vfloat levels[RUN_VECTORS];
    UNROLL for (int v = 0; v < RUN_VECTORS; v++) {
      levels[v] = store_levels(group->levels + k + v * LANES, v_load(from + k + v * LANES), factor);
    }
    sums += (levels[0] + levels[1]) + (levels[2] + levels[3]);
  }
  for (; k < size; k += LANES) {
    sums += store_levels(group->levels + k,
                         k < count ? v_load_up_to(from + k, count - k) : v_splat(0), factor);
  }
  /* An infinity or NaN has no level, and reaches the result through the scale. */
  const float sum = v_sum_lanes(sums);
  if (isnan(sum)) group->scale = NAN;
  group->sum = sum * scale;
  group->start = isnan(sum) ? 0 : -zero * (int32_t)sum;
}

/* All the scales come first, so that no group waits for its own. */
void ISA_NAME(round_long_groups)(const compressed_panel *panel, const float *row, int64_t depth,
                                 void *groups, bool dot) {
  const int64_t size = long_group_depth_of(panel->block_depth), pitch = long_group_bytes(size);
  const int64_t end = panel->blocks * panel->block_depth;
  const int zero = (panel->shared_zeros ? panel->shared_zeros[0] : 0) - (dot ? DOT_OFFSET : 0);
  char *at = groups;
  for (int64_t k = 0; k < end; k += size, at += pitch) {
    const int64_t count = min_i64(size, depth - k);
    const float *from = row + min_i64(k, depth);
    ((long_group *)at)->scale =
        PAIRS_SATURATE && !dot ? scale_of(from, count, true) : scale_of(from, count, false);
  }
  at = groups;
  for (int64_t k = 0; k < end; k += size, at += pitch) {
    round_group(row + min_i64(k, depth), min_i64(size, depth - k), size, (long_group *)at, zero);
  }
}

/* ---- Multiplying ---- */

/* Before a sum changes its type. Else GCC carries it through the loop in both, and spills. */
#if defined(X86) && !defined(EMULATED)
#define RENAME(sum) __asm__("" : "+" VECTOR_REGISTER(sum))
#else
#define RENAME(sum) (void)(sum)
#endif

/* Adds to each lane its four unsigned levels times the four signed bytes. */
INLINE vuint add_products(vuint sums, vuint levels, vuint bytes, bool dot) {
  if (dot) return v_add_quads(sums, levels, bytes);
#if defined(DOT_INSTRUCTION)
  sums += v_dot_pairs((vshort)X86(maddubs_epi16)((native)levels, (native)bytes), (vshort){0} + 1);
#else
  sums += v_dot_pairs((vshort)levels & 0xFF, (vshort)((vushort)bytes << 8) >> 8) +
          v_dot_pairs((vshort)((vushort)levels >> 8), (vshort)bytes >> 8);
#endif
  SETTLE(sums);
  return sums;
}

/* Adds one group of each row, times the levels at `at`, to `totals`. */
INLINE void add_group(vfloat totals[][VECTORS], const compressed_panel *panel, const char *header,
                      const char *at, const long_group *const *groups, int64_t size, int rows,
                      bool dot, panel_part part) {
  vuint sums[BYTE_ROWS][VECTORS];
  EACH_SUM(r, v) sums[r][v] = v_splat_unit((const uint8_t *)&groups[r]->start);
  int64_t k = 0;
  do {
    vuint levels[VECTORS];
    if (rows == 1) {
      prefetch_levels(panel, at, part);
    } else if (dot) {
      prefetch_weights(at, WIDTH * sizeof(uint32_t), NULL);
    }
    UNROLL for (int v = 0; v < part.vectors; v++) {
      levels[v] = (vuint)v_load(at + (part.first + v) * sizeof(vfloat));
      if (dot) levels[v] ^= DOT_OFFSET * 0x01010101u;
    }
    UNROLL for (int r = 0; r < rows; r++) {
      const vuint bytes = v_splat_unit((const uint8_t *)groups[r]->levels + k);
      UNROLL for (int v = 0; v < part.vectors; v++) {
        sums[r][v] = add_products(sums[r][v], levels[v], bytes, dot);
      }
    }
    at += WIDTH * sizeof(uint32_t);
  } while ((k += 4) < size);
  UNROLL for (int v = 0; v < part.vectors; v++) {
    const vfloat scale = v_load(header + (part.first + v) * sizeof(vfloat));
    UNROLL for (int r = 0; r < rows; r++) {
      RENAME(sums[r][v]);
      const vfloat sum = __builtin_convertvector((vint)sums[r][v], vfloat);
      totals[r][v] = v_fma(sum * groups[r]->scale, scale, totals[r][v]);
    }
  }
  for (int v = 0; !panel->shared_zeros && v < part.vectors; v++) {
    const vfloat minus_zero = -load_zero_points(panel, header, part.first + v) *
                              v_load(header + (part.first + v) * sizeof(vfloat));
    UNROLL for (int r = 0; r < rows; r++) {
      totals[r][v] = v_fma(minus_zero, v_splat(groups[r]->sum), totals[r][v]);
    }
  }
}

/* A tile with fewer than `rows` has its last row multiplied again. */
INLINE void add_rows(vfloat totals[][VECTORS], const compressed_panel *panel,
                     const compressed_tile *tile, int rows, bool dot, panel_part part) {
  const int64_t size = long_group_depth_of(panel->block_depth), pitch = long_group_bytes(size);
  const long_group *groups[BYTE_ROWS];
  UNROLL for (int r = 0; r < rows; r++) {
    const int64_t row = r < tile->height ? r : tile->height - 1;
    groups[r] = (const long_group *)((const char *)tile->rows + row * tile->row_bytes);
  }
  EACH_SUM(r, v) totals[r][v] = v_splat(0);
  const char *at = panel->data;
  for (int64_t block = 0; block < panel->blocks; block++) {
    const char *header = at;
    prefetch_header(panel, at);
    at += header_bytes(panel);
    for (int64_t left = panel->block_depth; left > 0; left -= size, at += WIDTH * size) {
      /* The totals belong in memory, which leaves the registers to the sums. */
      if (rows > 1) OPAQUE(totals);
      add_group(totals, panel, header, at, groups, size, rows, dot, part);
      UNROLL for (int r = 0; r < rows; r++) {
        groups[r] = (const long_group *)((const char *)groups[r] + pitch);
      }
    }
  }
}

static void store_rows(const compressed_tile *t, vfloat totals[][VECTORS]) {
  const sum_ending *ending = t->ending;
  if (t->columns < WIDTH || !ending) {
    for (int64_t r = 0; r < t->height; r++) {
      ISA_NAME(store_sums)(totals[r], t->bias, ending, r, t->c + r * t->c_stride, t->columns);
    }
    return;
  }
  const vfloat low = v_splat(ending->low), high = v_splat(ending->high);
  vfloat bias[VECTORS];
  UNROLL for (int v = 0; v < VECTORS; v++) {
    bias[v] = t->bias ? v_load(t->bias + v * LANES) : v_splat(-0.0f);
  }
  const float *residual = ending->residual;
  float *c = t->c;
  for (int64_t r = 0, rows = t->height, stride = t->c_stride; r < rows; r++, c += stride) {
    UNROLL for (int v = 0; v < VECTORS; v++) {
      vfloat x = totals[r][v] + bias[v];
      if (residual) x += v_load(residual + r * ending->residual_stride + v * LANES);
      v_store(c + v * LANES, v_min(high, v_max(low, x)));
    }
  }
}

INLINE void prefetch_rows(const float *first, int64_t stride, int64_t rows) {
  for (int64_t r = 0; r < rows; r++) {
    UNROLL for (size_t i = 0; i < WIDTH * sizeof(float); i += CACHE_LINE) {
      __builtin_prefetch((const void *)((uintptr_t)(first + r * stride) + i));
    }
  }
}

INLINE void multiply(const compressed_panel *panel, const compressed_tile *tile, bool dot) {
  const panel_part whole = {0, VECTORS};
  vfloat totals[BYTE_ROWS][VECTORS];
  /* These arrive while the sums are made. */
  prefetch_rows(tile->c, tile->c_stride, tile->height);
  if (tile->ending && tile->ending->residual) {
    prefetch_rows(tile->ending->residual, tile->ending->residual_stride, tile->height);
  }
  if (tile->height > BYTE_ROWS / 2) {
    add_rows(totals, panel, tile, BYTE_ROWS, dot, whole);
  } else if (tile->height > 1) {
    add_rows(totals, panel, tile, BYTE_ROWS / 2, dot, whole);
  } else if (tile->vector == WHOLE_PANEL) {
    add_rows(totals, panel, tile, 1, dot, whole);
  } else {
    add_rows(totals, panel, tile, 1, dot, (panel_part){tile->vector, 1});
  }
  store_rows(tile, totals);
}

void ISA_NAME(multiply_long_groups)(const compressed_panel *panel, const compressed_tile *tile) {
  multiply(panel, tile, false);
}

void ISA_NAME(dot_long_groups)(const compressed_panel *panel, const compressed_tile *tile) {
  if (HAS_DOT) {
    multiply(panel, tile, true);
  } else {
    ISA_NAME(multiply_long_groups)(panel, tile);
  }
}
