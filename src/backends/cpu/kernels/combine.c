#include "backends/cpu/kernels/combine.h"

#include "backends/cpu/kernels/simd_math.h"
#include "base/integer.h"

/* A sum restarts after each block, which bounds its rounding error. */
enum { WAYS = 4, BLOCK = 256 * LANES };

INLINE vfloat identity(combine_kind kind) {
  if (kind == COMBINE_MAX || kind == COMBINE_MIN)
    return v_splat(kind == COMBINE_MAX ? -INFINITY : INFINITY);
  return v_splat(kind == COMBINE_PRODUCT ? 1 : 0);
}

INLINE vfloat combine(combine_kind kind, vfloat total, vfloat x, vfloat centre) {
  switch (kind) {
  case COMBINE_ABS:
    return total + v_abs(x);
  case COMBINE_SQUARE:
    return v_fma(x - centre, x - centre, total);
  case COMBINE_EXP:
    return total + v_exp_nonpositive(x - centre);
  case COMBINE_MAX:
    return v_max_nan(x, total);
  case COMBINE_MIN:
    return v_min_nan(x, total);
  case COMBINE_PRODUCT:
    return total * x;
  default:
    return total + x;
  }
}

INLINE float combine_lanes(combine_kind kind, vfloat x) {
  if (kind == COMBINE_MAX || kind == COMBINE_MIN) {
    if (v_any(v_is_nan(x))) return NAN;
    return kind == COMBINE_MAX ? v_max_lanes(x) : -v_max_lanes(-x);
  }
  if (kind != COMBINE_PRODUCT) return v_sum_lanes(x);
  double product = 1;
  for (int i = 0; i < LANES; i++) product *= x[i];
  return (float)product;
}

/* Passing NaN on would take twice the work. A sum of the elements shows if there may be one. */
INLINE float extreme_of_row(combine_kind kind, const float *x, int64_t count) {
  vfloat parts[WAYS], sums[WAYS];
  UNROLL for (int i = 0; i < WAYS; i++) {
    parts[i] = identity(kind);
    sums[i] = v_splat(0);
  }
  int64_t at = 0;
  for (; at + WAYS * LANES <= count; at += WAYS * LANES) {
    vfloat next[WAYS];
    UNROLL for (int i = 0; i < WAYS; i++) next[i] = v_load(x + at + i * LANES);
    UNROLL for (int i = 0; i < WAYS; i++) {
      parts[i] = kind == COMBINE_MAX ? v_max(next[i], parts[i]) : v_min(next[i], parts[i]);
      sums[i] += next[i];
    }
  }
  UNROLL for (int i = 1; i < WAYS; i++) {
    parts[0] = kind == COMBINE_MAX ? v_max(parts[i], parts[0]) : v_min(parts[i], parts[0]);
    sums[0] += sums[i];
  }
  if (v_any(v_is_nan(sums[0]))) at = 0;
  for (; at < count; at += LANES) {
    const vfloat more = combine(kind, parts[0], v_load_up_to(x + at, count - at), parts[0]);
    parts[0] = v_select(v_lane_numbers() < (int32_t)min_i64(count - at, LANES), more, parts[0]);
  }
  return combine_lanes(kind, parts[0]);
}

INLINE float combine_row(combine_kind kind, const float *x, int64_t count, float centre) {
  if (kind == COMBINE_MAX || kind == COMBINE_MIN) return extreme_of_row(kind, x, count);
  const int ways = kind == COMBINE_EXP ? 1 : WAYS;
  vfloat total = identity(kind), carry = identity(kind), centres = v_splat(centre);
  int64_t at = 0;
  while (at + ways * LANES <= count) {
    vfloat parts[WAYS];
    UNROLL for (int i = 0; i < ways; i++) parts[i] = i == 0 ? carry : identity(kind);
    for (int64_t end = at + BLOCK < count ? at + BLOCK : count; at + ways * LANES <= end;) {
      UNROLL for (int i = 0; i < ways; i++, at += LANES) {
        parts[i] = combine(kind, parts[i], v_load(x + at), centres);
      }
    }
    UNROLL for (int i = 1; i < ways; i++) {
      parts[0] = combine(combine_of_parts(kind), parts[0], parts[i], centres);
    }
    if (combine_of_parts(kind) == COMBINE_SUM) {
      carry = v_add_carrying(&total, parts[0]);
    } else {
      total = combine(kind, total, parts[0], centres);
    }
  }
  for (; at < count; at += LANES) {
    vfloat more = combine(kind, total, v_load_up_to(x + at, count - at), centres);
    total = v_select(v_lane_numbers() < (int32_t)(count - at), more, total);
  }
  return combine_lanes(kind, total);
}

/* `ways` whole vectors of columns, or one that may be partial. */
INLINE void combine_strip(combine_kind kind, const column_combination *f, const float *x,
                          float *out, int64_t column, int ways) {
  int64_t left = ways > 1 ? LANES : f->width - column;
  vfloat totals[WAYS], centres[WAYS];
  bool centred = (kind == COMBINE_SQUARE || kind == COMBINE_EXP) && f->centres;
  UNROLL for (int i = 0; i < ways; i++) {
    totals[i] = identity(kind);
    centres[i] = centred ? v_load_up_to(f->centres + column + i * LANES, left) : v_splat(0);
  }
  for (int64_t a = 0; a < f->counts[0]; a++) {
    for (int64_t b = 0; b < f->counts[1]; b++) {
      const float *line = x + a * f->strides[0] + b * f->strides[1] + column;
      for (int64_t c = 0; c < f->counts[2]; c++) {
        UNROLL for (int i = 0; i < ways; i++) {
          vfloat next = v_load_up_to(line + c * f->strides[2] + i * LANES, left);
          totals[i] = combine(kind, totals[i], next, centres[i]);
        }
      }
    }
  }
  UNROLL for (int i = 0; i < ways; i++) {
    float *to = out + column + i * LANES;
    if (f->accumulates) {
      totals[i] = combine(combine_of_parts(kind), totals[i], v_load_up_to(to, left), centres[i]);
    }
    v_store_up_to(to, totals[i] * f->factor, left);
  }
}

INLINE void combine_columns(combine_kind kind, const column_combination *job) {
  const column_combination f = *job;
  const bool is_common = kind == COMBINE_SUM || kind == COMBINE_SQUARE || kind == COMBINE_MAX;
  for (int64_t i = 0; i < f.repeats; i++) {
    const float *x = (const float *)f.x + i * f.x_step;
    float *out = (float *)f.out + i * f.out_step;
    int64_t column = 0;
    for (; is_common && column + WAYS * LANES <= f.width; column += WAYS * LANES) {
      combine_strip(kind, &f, x, out, column, WAYS);
    }
    for (; column < f.width; column += LANES) combine_strip(kind, &f, x, out, column, 1);
  }
}

#define COMBINATIONS(X) \
  X(COMBINE_SUM)        \
  X(COMBINE_ABS) X(COMBINE_SQUARE) X(COMBINE_EXP) X(COMBINE_MAX) X(COMBINE_MIN) X(COMBINE_PRODUCT)
#define DEFINE_COMBINATION(kind)                                         \
  static float row_##kind(const float *x, int64_t count, float centre) { \
    return combine_row(kind, x, count, centre);                          \
  }                                                                      \
  static void columns_##kind(const column_combination *f) {              \
    combine_columns(kind, f);                                            \
  }
COMBINATIONS(DEFINE_COMBINATION)

/* Where there is a NaN, it is what is wanted. */
INLINE vint matches(vfloat x, vfloat wanted) {
  return (x == wanted) | v_is_nan(x);
}

static int64_t find_in_row(const float *x, int64_t count, float wanted, bool last) {
  int64_t passed = 0;
  for (; passed + LANES < count; passed += LANES) {
    if (v_any(matches(v_load(x + (last ? count - LANES - passed : passed)), v_splat(wanted))))
      break;
  }
  for (;; passed++) {
    int64_t at = last ? count - 1 - passed : passed;
    if (x[at] == wanted || isnan(x[at]) || passed == count - 1) return at;
  }
}

static void find_in_columns(const float *x, int32_t rows, int64_t stride, int64_t width,
                            const float *wanted, bool last, int32_t *out_rows) {
  for (int64_t c = 0; c < width; c += LANES) {
    vfloat targets = v_load_up_to(wanted + c, width - c), found = {0};
    for (int32_t i = 0; i < rows; i++) {
      int32_t row = last ? i : rows - 1 - i;
      vint hits = matches(v_load_up_to(x + row * stride + c, width - c), targets);
      found = v_select(hits, (vfloat)((vint){0} + row), found);
    }
    v_store_up_to(out_rows + c, found, width - c);
  }
}

static void add_rows(const float *totals, const float *x, float *carries, float *out,
                     int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    vfloat total = v_load_up_to(totals + i, left);
    v_store(carries + i, v_add_carrying(&total, v_load_up_to(x + i, left) + v_load(carries + i)));
    v_store_up_to(out + i, total, left);
  }
}

static void divide(float *x, int64_t count, float divisor) {
  for (int64_t i = 0; i < count; i += LANES) {
    v_store_up_to(x + i, v_load_up_to(x + i, count - i) / divisor, count - i);
  }
}

static void square_roots(float *x, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    v_store_up_to(x + i, v_sqrt(v_load_up_to(x + i, count - i)), count - i);
  }
}

#define ROW(kind) row_##kind,
#define COLUMNS(kind) columns_##kind,
const struct combine_kernels ISA_NAME(combine_kernels) = {
    {COMBINATIONS(ROW)}, {COMBINATIONS(COLUMNS)}, find_in_row, find_in_columns, add_rows, divide,
    square_roots};
