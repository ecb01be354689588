#include "backends/cpu/kernels/planes.h"

#include "backends/cpu/kernels/simd_gather.h"

/* Unoptimised, GCC keeps the partial loads that copy_spaced's constant count rules out. */
#if !defined(__OPTIMIZE__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

enum { WAYS = 4 };

static void fill(float *to, int64_t count, float x) {
  for (int64_t i = 0; i < count; i += LANES) v_store(to + i, v_splat(x));
}

INLINE bool copy_spaced(line_move m, int64_t spacing) {
  vint nans = {0}; /* only a NaN's bits carry into the sign */
  for (; m.lines > 0; m.lines--, m.from += m.from_pitch, m.to += m.to_pitch) {
    int64_t i = 0;
    for (; i + LANES < m.width; i += LANES) {
      const vfloat x = v_load_spaced(m.from + i * spacing, spacing, LANES + 1);
      nans |= (vint)((vuint)v_abs(x) + 0x7FFFFF);
      v_store(m.to + i, x);
    }
    const vfloat x = v_load_spaced(m.from + i * spacing, spacing, m.width - i);
    nans |= (vint)((vuint)v_abs(x) + 0x7FFFFF);
    v_store_up_to(m.to + i, x, m.width - i);
  }
  return v_any(nans < 0);
}

static bool copy_lines(const line_move *move) {
  if (move->spacing == 2) return copy_spaced(*move, 2);
  return move->spacing == 1 ? copy_spaced(*move, 1) : copy_spaced(*move, move->spacing);
}

/* Short lines go side by side, since a load waits for a partial store that it overlaps. */
static void add_lines(const line_move *move) {
  const line_move m = *move;
  for (int64_t line = 0; m.spacing > 1 && line < m.lines; line++) {
    float *to = m.to + line * m.to_pitch;
    for (int64_t i = 0; i < m.width; i++) to[i * m.spacing] += m.from[line * m.from_pitch + i];
  }
  const int64_t together = m.width > WAYS * LANES ? 1 : m.lines;
  for (int64_t first = 0; m.spacing == 1 && first < m.lines; first += together) {
    for (int64_t i = 0, left = m.width; left > 0; i += LANES, left -= LANES) {
      for (int64_t line = first; line < first + together; line++) {
        float *to = m.to + line * m.to_pitch + i;
        v_store_up_to(to,
                      v_load_up_to(to, left) + v_load_up_to(m.from + line * m.from_pitch + i, left),
                      left);
      }
    }
  }
}

/* WAYS vectors: below each other, or else side by side. The first stands in for any past the end.
 */
INLINE void combine_vectors(const tap_combination *c, int64_t line, int64_t column, bool below) {
  int64_t lines[WAYS], columns[WAYS];
  const float *x[WAYS];
  vfloat totals[WAYS];
  UNROLL for (int i = 0; i < WAYS; i++) {
    lines[i] = below && line + i < c->lines ? line + i : line;
    columns[i] = !below && column + i * LANES < c->width ? column + i * LANES : column;
    x[i] = c->x + lines[i] * c->pitch + columns[i];
    totals[i] = v_splat(c->start);
  }
#define EACH_TAP \
  for (int64_t t = 0; t < c->taps; t++) UNROLL for (int i = 0; i < WAYS; i++)
  if (c->is_maximum && c->has_no_nan) {
    EACH_TAP totals[i] = v_max(totals[i], v_load(x[i] + c->offsets[t]));
  } else if (c->is_maximum) {
    EACH_TAP totals[i] = v_max_nan(v_load(x[i] + c->offsets[t]), totals[i]);
  } else if (c->weights) {
    EACH_TAP totals[i] = v_fma(v_load(x[i] + c->offsets[t]), v_splat(c->weights[t]), totals[i]);
  } else {
    EACH_TAP totals[i] += v_load(x[i] + c->offsets[t]);
  }
  UNROLL for (int i = 0; i < WAYS; i++) {
    if (c->line_factors) {
      const vfloat factor = v_load(c->column_factors + columns[i]) * c->line_factors[lines[i]];
      totals[i] = v_if_less(v_splat(0), factor, totals[i] * factor, v_splat(0));
    }
    v_store_up_to(c->out + lines[i] * c->out_pitch + columns[i], totals[i], c->width - columns[i]);
  }
}

static void combine_taps(const tap_combination *combination) {
  const tap_combination c = *combination;
  const bool below = c.lines > 2;
  for (int64_t line = 0; line < c.lines; line += below ? WAYS : 1) {
    for (int64_t column = 0; column < c.width; column += below ? LANES : WAYS * LANES) {
      combine_vectors(&c, line, column, below);
    }
  }
}

static void find_maxima(const maxima_search *search) {
  const maxima_search s = *search;
  for (int64_t at = 0; at < s.output_width; at += LANES) {
    const vint origins = (v_lane_numbers() + (int32_t)at) * (int32_t)s.stride - (int32_t)s.before;
    vfloat best = v_splat(0);
    vint places = (vint){0} - 1;
    for (int64_t z = 0; z < s.counts[0]; z++) {
      for (int64_t y = 0; y < s.counts[1]; y++) {
        const int32_t line = (int32_t)(z * s.strides[0] + y * s.strides[1]);
        for (int64_t k = 0; k < s.window; k++) {
          const vint x = origins + (int32_t)(k * s.dilation);
          const vint place = (x + line) | (x | ((int32_t)s.input_width - 1 - x)) >> 31;
          const vfloat met = v_gather_floats(s.x, place);
          const vint wins = (place >= 0) & ((places < 0) | (~(met <= best) & ~v_is_nan(best)));
          best = v_select(wins, met, best);
          places = (vint)v_select(wins, (vfloat)place, (vfloat)places);
        }
      }
    }
    typedef int64_t vlong __attribute__((vector_size(8 * LANES)));
    const vlong wide = __builtin_convertvector(places, vlong);
    const vlong indices = (wide + s.first_index) & ~(wide >> 63);
    if (at + LANES <= s.output_width) {
      memcpy(s.out + at, &indices, sizeof indices);
    } else {
      memcpy(s.out + at, &indices, (size_t)(s.output_width - at) * sizeof *s.out);
    }
  }
}

const struct planes_kernels ISA_NAME(planes_kernels) = {fill, copy_lines, add_lines, combine_taps,
                                                        find_maxima};
