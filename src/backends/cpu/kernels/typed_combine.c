#include "backends/cpu/kernels/typed_combine.h"

#include "backends/cpu/kernels/simd_float64.h"
#include "base/integer.h"

/* These wait for memory, so AVX-512 takes AVX2's. */
#if !defined(ISA_AVX512)

/* Every operation is a function of vectors, and of a `flip` whose bits it takes an exclusive or
 * with on the way in and out. That lets the greatest signed number stand for all four extremes. */
typedef vword operation(vword total, vword x);

#define EXTREME(bits)                                                       \
  INLINE vword larger_##bits(vword total, vword x) {                        \
    typedef int##bits##_t lanes __attribute__((vector_size(sizeof total))); \
    const vword wins = (vword)((lanes)x > (lanes)total);                    \
    return (wins & x) | (~wins & total);                                    \
  }
EXTREME(8)
EXTREME(16)
EXTREME(32)
EXTREME(64)

/* All ones are a NaN. */
INLINE vword larger_real(vword total, vword x) {
  return (vword)r_max((vreal)x, (vreal)total) | ~(vword)((vreal)x <= INFINITY);
}

#define ARITHMETIC(name, lanes, magnitude)            \
  INLINE vword sum_##name(vword total, vword x) {     \
    return (vword)((lanes)total + (lanes)x);          \
  }                                                   \
  INLINE vword product_##name(vword total, vword x) { \
    return (vword)((lanes)total * (lanes)x);          \
  }                                                   \
  INLINE vword abs_##name(vword total, vword x) {     \
    return sum_##name(total, (vword)(magnitude));     \
  }                                                   \
  INLINE vword square_##name(vword total, vword x) {  \
    return sum_##name(total, product_##name(x, x));   \
  }
ARITHMETIC(32, vuint, larger_32(x, (vword)(-(vuint)x)))
ARITHMETIC(64, vword, larger_64(x, -x))
ARITHMETIC(real, vreal, r_abs((vreal)x))

enum { VECTOR = sizeof(vword), BATCH = 32 };

/* Each of `lines` results takes in `count` whole vectors. Distances are in bytes. Only this much is
 * compiled for each operation; rows, columns and their ends are made of it. */
typedef struct {
  const char *x, *start; /* the second may be NULL */
  char *out;
  int64_t lines, line_step, count, stride;
} sweep;

typedef struct method method;
typedef void sweep_function(const method *m, const sweep *s);

struct method {
  sweep_function *add, *merge; /* for elements, and for results */
  vword flip, identity;        /* the identity is flipped */
  int64_t size;
  const char *end; /* of the input */
};

INLINE vword load(const void *from) {
  return (vword)v_load(from);
}

/* Compiled for size, one copy serves every operation. */
#if defined(__OPTIMIZE_SIZE__)
static
#else
INLINE
#endif
    void
    run_sweep(const method *m, sweep s, operation *add, operation *merge, bool flips) {
  const vword flip = flips ? m->flip : (vword){0}, identity = m->identity;
  for (int64_t line = 0; line < s.lines; line++) {
    const char *x = s.x + line * s.line_step;
    vword total = s.start ? load(s.start + line * VECTOR) ^ flip : identity;
    int64_t i = 0;
    for (; i + 4 <= s.count; i += 4) {
      vword part = load(x + i * s.stride) ^ flip;
      if (add != merge) part = add(identity, part);
      UNROLL for (int k = 1; k < 4; k++) part = add(part, load(x + (i + k) * s.stride) ^ flip);
      total = merge(total, part);
    }
    for (; i < s.count; i++) total = add(total, load(x + i * s.stride) ^ flip);
    v_store(s.out + line * VECTOR, (vfloat)(total ^ flip));
  }
}

#define SWEEP(add, merge, flips)                             \
  static void sweep_##add(const method *m, const sweep *s) { \
    run_sweep(m, *s, add, merge, flips);                     \
  }
#define SWEEPS(name)                        \
  SWEEP(sum_##name, sum_##name, false)      \
  SWEEP(abs_##name, sum_##name, false)      \
  SWEEP(square_##name, sum_##name, false)   \
  SWEEP(larger_##name, larger_##name, true) \
  SWEEP(product_##name, product_##name, false)
SWEEP(larger_8, larger_8, true)
SWEEP(larger_16, larger_16, true)
SWEEPS(32)
SWEEPS(64)
SWEEPS(real)

static __attribute__((noinline)) vword load_exactly(const char *from, int64_t bytes) {
  vword x = {0};
  memcpy(&x, from, (size_t)bytes);
  return x;
}

/* Takes `more` into `totals`. */
static void take_in(const method *m, sweep_function *function, vword *totals, const vword *more,
                    int64_t lines) {
  function(m, &(sweep){(const char *)more, (char *)totals, (char *)totals, lines, VECTOR, 1});
}

/* All ones in the first `bytes` bytes. */
INLINE vword first_bytes(int64_t bytes) {
  static const int64_t edge[8] = {-1, -1, -1, -1};
  return load((const char *)edge + 32 - bytes);
}

/* The first `bytes` of each of `totals`, `step` apart. `room` bytes from `out` on may be written,
 * as all that follows those bytes is written later. */
static void store_parts(char *out, int64_t step, const vword *totals, int64_t lines, int64_t bytes,
                        int64_t room) {
  for (int64_t i = 0; i < lines; i++) {
    if (room - i * step >= VECTOR) {
      v_store(out + i * step, (vfloat)totals[i]);
    } else {
      memcpy(out + i * step, &totals[i], (size_t)bytes);
    }
  }
}

static void along_rows(const method *m, const typed_combination *f) {
  const int64_t bytes = f->count * m->size, left = bytes % VECTOR;
  const vword kept = first_bytes(left), padding = (m->identity ^ m->flip) & ~kept;
  vword totals[BATCH], more[BATCH];
  for (int64_t first = 0; first < f->repeats; first += BATCH) {
    const int64_t lines = min_i64(BATCH, f->repeats - first);
    const char *x = (const char *)f->x + first * f->x_step;
    m->add(m, &(sweep){x, NULL, (char *)totals, lines, f->x_step, bytes / VECTOR, VECTOR});
    for (int64_t i = 0; left && i < lines; i++) {
      const char *rest = x + i * f->x_step + bytes - left;
      more[i] =
          ((m->end - rest >= VECTOR ? load(rest) : load_exactly(rest, left)) & kept) | padding;
    }
    if (left) take_in(m, m->add, totals, more, lines);
    for (int half = VECTOR / 2; half >= m->size; half /= 2) {
      for (int64_t i = 0; i < lines; i++) {
        more[i] = half >= 4 ? (vword)v_permute((vfloat)totals[i], v_lane_numbers() ^ half / 4)
                            : totals[i] >> 8 * half;
      }
      take_in(m, m->merge, totals, more, lines);
    }
    store_parts((char *)f->out + first * m->size, m->size, totals, lines, m->size,
                (f->repeats - first) * m->size);
  }
}

/* The columns after the last whole vector. Reading on past them is harmless, but for the last few
 * rows of the input. Those are copied, in the fours that a sweep takes, so that a sum's order is
 * the same wherever the input ends. */
static void down_last_columns(const method *m, const typed_combination *f, int64_t column) {
  const int64_t left = f->width - column, reach = (f->count - 1) * f->stride + VECTOR;
  vword totals[BATCH], copies[4];
  for (int64_t first = 0; first < f->repeats; first += BATCH) {
    const int64_t lines = min_i64(BATCH, f->repeats - first);
    const char *x = (const char *)f->x + first * f->x_step + column;
    for (int64_t i = 0; i < lines; i++) {
      totals[i] =
          f->start ? load_exactly((const char *)f->start + column, left) : m->identity ^ m->flip;
    }
    int64_t safe = lines;
    while (safe > 0 && m->end - x < (safe - 1) * f->x_step + reach) safe--;
    m->add(m, &(sweep){x, (char *)totals, (char *)totals, safe, f->x_step, f->count, f->stride});
    for (int64_t i = safe; i < lines; i++) {
      const char *block = x + i * f->x_step;
      char *total = (char *)&totals[i];
      int64_t row = f->count / 4 * 4;
      while (row > 0 && m->end - block < (row - 1) * f->stride + VECTOR) row -= 4;
      m->add(m, &(sweep){block, total, total, 1, 0, row, f->stride});
      for (; row < f->count; row += 4) {
        const int64_t count = min_i64(4, f->count - row);
        for (int64_t k = 0; k < count; k++)
          copies[k] = load_exactly(block + (row + k) * f->stride, left);
        m->add(m, &(sweep){(const char *)copies, total, total, 1, 0, count, VECTOR});
      }
    }
    store_parts((char *)f->out + first * f->width + column, f->width, totals, lines, left,
                (f->repeats - first) * f->width - column);
  }
}

static void down_columns(const method *m, const typed_combination *f) {
  const int64_t vectors = f->width / VECTOR;
  if (f->width % VECTOR) down_last_columns(m, f, vectors * VECTOR);
  for (int64_t i = 0; vectors && i < f->repeats; i++) {
    m->add(m, &(sweep){(const char *)f->x + i * f->x_step, f->start, (char *)f->out + i * f->width,
                       vectors, VECTOR, f->count, f->stride});
  }
}

#define SWEEP_OF(name, kind)                          \
  ((kind) == COMBINE_SUM       ? sweep_sum_##name     \
   : (kind) == COMBINE_ABS     ? sweep_abs_##name     \
   : (kind) == COMBINE_SQUARE  ? sweep_square_##name  \
   : (kind) == COMBINE_PRODUCT ? sweep_product_##name \
                               : sweep_larger_##name)

static sweep_function *sweep_of(combine_kind kind, data_type type, int64_t size) {
  if (type == WEFT_FLOAT64) return SWEEP_OF(real, kind);
  if (size < 4) return size == 1 ? sweep_larger_8 : sweep_larger_16;
  return size == 4 ? SWEEP_OF(32, kind) : SWEEP_OF(64, kind);
}

static void combine(const typed_combination *request) {
  typed_combination f = *request; /* with its distances in bytes */
  const int64_t size = type_bits(f.type) / 8;
  const bool is_extreme = f.kind == COMBINE_MAX || f.kind == COMBINE_MIN;
  const bool is_signed = type_is_signed(f.type);
  if (f.kind == COMBINE_ABS && !is_signed) f.kind = COMBINE_SUM;
  f.x_step *= size;
  f.stride *= size;
  f.width *= size;
  method m = {sweep_of(f.kind, f.type, size), sweep_of(combine_of_parts(f.kind), f.type, size),
              .size = size, .end = f.x};
  if (f.count) m.end += (f.repeats - 1) * f.x_step + (f.count - 1) * f.stride + f.width;
  if (f.type == WEFT_FLOAT64) {
    m.identity = (vword)r_splat(is_extreme ? -INFINITY : f.kind == COMBINE_PRODUCT ? 1 : 0);
    m.flip += f.kind == COMBINE_MIN ? REAL_SIGN : 0;
  } else {
    const uint64_t ones = size == 8 ? 1
                                    : UINT64_C(0x100000001) * (size == 4   ? 1
                                                               : size == 2 ? 0x10001
                                                                           : 0x1010101);
    const uint64_t signs = ones << (8 * size - 1);
    m.identity += is_extreme ? signs : f.kind == COMBINE_PRODUCT ? ones : 0;
    if (is_extreme) m.flip += (is_signed ? 0 : signs) ^ (f.kind == COMBINE_MIN ? UINT64_MAX : 0);
  }
  (f.stride == size && !f.is_columns ? along_rows : down_columns)(&m, &f);
}

const struct typed_combine_kernels ISA_NAME(typed_combine_kernels) = {combine};

#endif
