#include "backends/cpu/kernels/fourier.h"

#include "backends/cpu/kernels/simd.h"

enum { ITEM = 2 * LANES }; /* floats */

typedef struct {
  vfloat re, im;
} vcomplex;

/* Item `at`. A single signal's is put in every lane, and taken from the first. */
INLINE vcomplex load(const float *x, int64_t at, bool is_single) {
  if (is_single) return (vcomplex){v_splat(x[2 * at]), v_splat(x[2 * at + 1])};
  return (vcomplex){v_load(x + at * ITEM), v_load(x + at * ITEM + LANES)};
}

INLINE void store(float *x, int64_t at, vcomplex a, bool is_single) {
  if (is_single) {
    x[2 * at] = a.re[0];
    x[2 * at + 1] = a.im[0];
  } else {
    v_store(x + at * ITEM, a.re);
    v_store(x + at * ITEM + LANES, a.im);
  }
}

INLINE vcomplex add(vcomplex a, vcomplex b) {
  return (vcomplex){a.re + b.re, a.im + b.im};
}

INLINE vcomplex subtract(vcomplex a, vcomplex b) {
  return (vcomplex){a.re - b.re, a.im - b.im};
}

INLINE vcomplex times(vcomplex a, vcomplex b) {
  return (vcomplex){v_fma(a.re, b.re, -(a.im * b.im)), v_fma(a.re, b.im, a.im * b.re)};
}

INLINE vcomplex conjugate(vcomplex a) {
  return (vcomplex){a.re, -a.im};
}

/* a + i b, and a - i b */
INLINE vcomplex add_turned(vcomplex a, vcomplex b) {
  return (vcomplex){a.re - b.im, a.im + b.re};
}

INLINE vcomplex subtract_turned(vcomplex a, vcomplex b) {
  return (vcomplex){a.re + b.im, a.im - b.re};
}

/* One transform of `radix` items. Result k is multiplied by root `k * turn`. */
typedef struct {
  float *to;
  const float *from, *roots;
  int64_t to_step, from_step, turn;
} butterfly;

INLINE void put(const butterfly *b, int k, vcomplex a) {
  if (k > 0 && b->turn > 0) a = times(a, load(b->roots, k * b->turn, true));
  store(b->to, k * b->to_step, a, false);
}

INLINE vcomplex take(const butterfly *b, int j) {
  return load(b->from, j * b->from_step, false);
}

INLINE void even_butterfly(const butterfly *b, int radix) {
  const vcomplex sum = add(take(b, 0), take(b, radix / 2));
  const vcomplex difference = subtract(take(b, 0), take(b, radix / 2));
  if (radix == 2) {
    put(b, 0, sum);
    put(b, 1, difference);
    return;
  }
  const vcomplex odd_sum = add(take(b, 1), take(b, 3));
  const vcomplex odd_difference = subtract(take(b, 1), take(b, 3));
  put(b, 0, add(sum, odd_sum));
  put(b, 1, subtract_turned(difference, odd_difference));
  put(b, 2, subtract(sum, odd_sum));
  put(b, 3, add_turned(difference, odd_difference));
}

/* Items j and radix - j meet the same cosines and opposite sines, and so do such results. */
#define DEFINE_ODD_BUTTERFLY(name, most, LOOP)                                                 \
  INLINE void name(const butterfly *b, int radix) {                                            \
    vcomplex sums[(most) / 2], differences[(most) / 2];                                        \
    const vcomplex first = take(b, 0);                                                         \
    vcomplex total = first;                                                                    \
    LOOP for (int j = 0; j < radix / 2; j++) {                                                 \
      sums[j] = add(take(b, j + 1), take(b, radix - 1 - j));                                   \
      differences[j] = subtract(take(b, j + 1), take(b, radix - 1 - j));                       \
      total = add(total, sums[j]);                                                             \
    }                                                                                          \
    put(b, 0, total);                                                                          \
    LOOP for (int k = 1; k <= radix / 2; k++) {                                                \
      vcomplex even = first, odd = {{0}, {0}};                                                 \
      int angle = 0;                                                                           \
      LOOP for (int j = 0; j < radix / 2; j++) {                                               \
        angle += angle + k < radix ? k : k - radix;                                            \
        const vcomplex w = load(b->roots, angle * b->from_step, true);                         \
        even = (vcomplex){v_fma(sums[j].re, w.re, even.re), v_fma(sums[j].im, w.re, even.im)}; \
        odd.re = v_fma(differences[j].re, w.im, odd.re);                                       \
        odd.im = v_fma(differences[j].im, w.im, odd.im);                                       \
      }                                                                                        \
      put(b, k, add_turned(even, odd));                                                        \
      put(b, radix - k, subtract_turned(even, odd));                                           \
    }                                                                                          \
  }
DEFINE_ODD_BUTTERFLY(small_odd_butterfly, 5, UNROLL)
DEFINE_ODD_BUTTERFLY(odd_butterfly, FOURIER_MOST_RADIX, )

/* `known` is the radix if that is a constant, else 0. */
INLINE void butterflies(butterfly b, int radix, int known) {
  for (b.turn = 0; b.turn < b.from_step; b.turn += b.to_step) {
    for (int64_t i = 0; i < b.to_step; i++, b.from += ITEM, b.to += ITEM) {
      if (known == 0) {
        odd_butterfly(&b, radix);
      } else if (known % 2) {
        small_odd_butterfly(&b, known);
      } else {
        even_butterfly(&b, known);
      }
    }
    b.to += (radix - 1) * b.to_step * ITEM;
  }
}

static void pass(float *to, const float *from, int64_t length, int64_t done, int radix,
                 const float *roots) {
  const butterfly b = {to, from, roots, done, length / radix};
  if (radix == 4) {
    butterflies(b, 4, 4);
  } else if (radix == 2) {
    butterflies(b, 2, 2);
  } else if (radix == 3) {
    butterflies(b, 3, 3);
  } else if (radix == 5) {
    butterflies(b, 5, 5);
  } else {
    butterflies(b, radix, 0);
  }
}

static void weigh(float *x, int64_t count, part_weights weights, bool is_single) {
  for (int64_t i = 0; i < count; i++) {
    const float *w = weights.first + i * weights.step;
    const vcomplex a = load(x, i, is_single);
    store(x, i, (vcomplex){a.re * w[0], a.im * w[weights.apart]}, is_single);
  }
}

static void multiply(float *to, const float *from, int64_t step, const float *factors,
                     int64_t count, bool is_single) {
  for (int64_t i = 0; i < count; i++) {
    store(to, i, times(load(from, i * step, is_single), load(factors, i, true)), is_single);
  }
}

static void multiply_bundles(float *x, const float *factors, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    store(x, i, times(load(x, i, false), load(factors, i, false)), false);
  }
}

static void untangle(float *to, const float *from, int64_t half, const float *roots, bool is_whole,
                     bool is_single) {
  const vcomplex first = load(from, 0, is_single);
  store(to, 0, (vcomplex){first.re + first.im, {0}}, is_single);
  store(to, half, (vcomplex){first.re - first.im, {0}}, is_single);
  for (int64_t k = 1; k <= half / 2; k++) {
    vcomplex a = load(from, k, is_single), b = load(from, half - k, is_single);
    a = (vcomplex){a.re * 0.5f, a.im * 0.5f};
    b = (vcomplex){b.re * 0.5f, b.im * -0.5f};
    const vcomplex even = add(a, b), odd = times(subtract(a, b), load(roots, k, true));
    store(to, half - k, conjugate(add_turned(even, odd)), is_single);
    store(to, k, subtract_turned(even, odd), is_single);
  }
  for (int64_t k = 1; is_whole && k < half; k++) {
    store(to, 2 * half - k, conjugate(load(to, k, is_single)), is_single);
  }
}

static void load_columns(float *bundle, const float *matrix, int64_t pitch, int64_t count,
                         int64_t width) {
  for (int64_t i = 0; i < count; i++) {
    const float *row = matrix + 2 * i * pitch;
    const vfloat low = v_load_up_to(row, 2 * width);
    const vfloat high = 2 * width > LANES ? v_load_up_to(row + LANES, 2 * width - LANES) : low;
    const vint even = v_lane_numbers() * 2;
    store(bundle, i, (vcomplex){v_pick(low, high, even), v_pick(low, high, even + 1)}, false);
  }
}

static void store_columns(const float *bundle, float *matrix, int64_t pitch, int64_t count,
                          int64_t width) {
  for (int64_t i = 0; i < count; i++) {
    float *row = matrix + 2 * i * pitch;
    const vcomplex a = load(bundle, i, false);
    const vint zip = v_lane_numbers() / 2 + v_lane_numbers() % 2 * LANES;
    v_store_up_to(row, v_pick(a.re, a.im, zip), 2 * width);
    if (2 * width <= LANES) continue;
    v_store_up_to(row + LANES, v_pick(a.re, a.im, zip + LANES / 2), 2 * width - LANES);
  }
}

const struct fourier_kernels ISA_NAME(fourier_kernels) = {
    pass, weigh, multiply, multiply_bundles, untangle, load_columns, store_columns};
