#include "backends/cpu/kernels/bytes.h"

#include "backends/cpu/kernels/simd_levels.h"
#include "base/processor.h"

INLINE vfloat dequantize(const uint8_t *from, int64_t left, affine a) {
  return v_centered(v_load_bytes_up_to(from, left), a) * a.scale;
}

INLINE vfloat load_sums(const void *sums, int64_t at, bool real) {
  vfloat x = v_load((const float *)sums + at);
  return real ? x : __builtin_convertvector((vint)x, vfloat);
}

static void sums_to_floats(const row_transfer *transfer, const rescaling *given) {
  const row_transfer t = *transfer;
  const rescaling how = *given, *r = &how; /* a copy, which the stores cannot change */
  const vfloat low = v_splat(r->low), high = v_splat(r->high);
  for (int64_t row = 0; row < t.rows; row++) {
    for (int64_t c = 0; c < t.columns; c += LANES) {
      vfloat x = load_sums(t.from, row * t.from_stride + c, r->real_sums);
      x = v_fma(x, v_load(r->scales + c) * r->factor, v_load(r->bias + c));
      v_store_up_to((float *)t.to + row * t.to_stride + c, v_min(high, v_max(low, x)),
                    t.columns - c);
    }
  }
}

/* Plain sums are int32, and are rounded once. The last kind quantises those, and adds other bytes.
 */
typedef enum {
  FROM_PLAIN_SUMS,
  FROM_ANY_SUMS,
  FROM_FLOATS,
  FROM_TWO_OPERANDS,
  FROM_SUMS_AND_BYTES
} source_kind;

/* What is to be quantised, with the fields that its kind needs. */
typedef struct {
  row_transfer t;
  affine result;
  float inverse;
  rescaling how;
  const uint8_t *b;
  affine operands[2];
  /* For sums that stand for the first operand: 1 / their own scale, the bounds of their quotients,
   * and what takes a quotient plus ROUNDER to the operand's level less its zero point. */
  float sums_inverse, rounded_zero;
  vfloat sums_low, sums_high;
} source;

INLINE column_factors factors_at(source_kind kind, const source *s, int64_t column) {
  if (kind == FROM_SUMS_AND_BYTES) return factors_of(&s->how, s->sums_inverse, column);
  if (kind != FROM_PLAIN_SUMS && kind != FROM_ANY_SUMS) return (column_factors){0};
  return factors_of(&s->how, s->inverse, column);
}

/* Sums, as quantising and dequantising them would leave them. */
INLINE vfloat requantize(const source *s, column_factors factors, int64_t at) {
  const vfloat x = v_fma(load_sums(s->t.from, at, false), factors.scales, factors.bias);
  return (v_min(s->sums_high, v_max(s->sums_low, x)) + ROUNDER - s->rounded_zero) *
         s->operands[0].scale;
}

INLINE vfloat quotient_at(source_kind kind, const source *s, column_factors factors, int64_t row,
                          int64_t column, int64_t left) {
  const int64_t at = row * s->t.from_stride + column;
  if (kind == FROM_TWO_OPERANDS || kind == FROM_SUMS_AND_BYTES) {
    vfloat x = (kind == FROM_TWO_OPERANDS
                    ? dequantize((const uint8_t *)s->t.from + at, left, s->operands[0])
                    : requantize(s, factors, at)) +
               dequantize(s->b + row * s->t.to_stride + column, left, s->operands[1]);
    return v_divide(x, s->result.scale, s->inverse);
  }
  if (kind == FROM_FLOATS) {
    vfloat x = v_load_up_to((const float *)s->t.from + at, left);
    vfloat quotient = v_quotient(x, s->result.scale, s->inverse);
    return v_select(v_is_nan(x), v_splat((float)-s->result.zero), quotient);
  }
  vfloat x = load_sums(s->t.from, at, kind == FROM_ANY_SUMS && s->how.real_sums);
  x = v_fma(x, factors.scales, factors.bias);
  return kind == FROM_ANY_SUMS && s->how.rounds_twice ? v_quotient(x, s->result.scale, s->inverse)
                                                      : x;
}

/* Packs vectors along the rows as far as those allow, and then vectors from several rows. */
INLINE void quantize(source_kind kind, source s, float low, float high) {
  const levels l = levels_of(s.result, low, high);
  const row_transfer t = s.t;
  s.inverse = 1 / s.result.scale;
  column_factors factors[PACKED_VECTORS];
  vfloat x[PACKED_VECTORS];
  int64_t c = 0;
  for (; c + VECTOR_BYTES <= t.columns; c += VECTOR_BYTES) {
    UNROLL for (int i = 0; i < PACKED_VECTORS; i++) factors[i] =
        factors_at(kind, &s, c + i * LANES);
    for (int64_t row = 0; row < t.rows; row++) {
      UNROLL for (int i = 0; i < PACKED_VECTORS; i++) {
        x[i] = quotient_at(kind, &s, factors[i], row, c + i * LANES, LANES);
      }
      v_store((uint8_t *)t.to + row * t.to_stride + c, (vfloat)v_pack_levels(x, &l));
    }
  }
  for (; c < t.columns; c += LANES) {
    const int64_t left = t.columns - c;
    uint8_t *to = (uint8_t *)t.to + c;
    int64_t row = 0;
    factors[0] = factors_at(kind, &s, c);
    const int64_t usual = HAS_BYTE_MASKS ? left : LANES;
    for (; left >= usual && row + PACKED_VECTORS <= t.rows; row += PACKED_VECTORS) {
      UNROLL for (int i = 0; i < PACKED_VECTORS; i++) {
        x[i] = quotient_at(kind, &s, factors[0], row + i, c, usual);
      }
      v_store_pieces(to + row * t.to_stride, t.to_stride, v_pack_levels(x, &l), PACKED_VECTORS,
                     usual);
    }
    for (; row < t.rows; row++) {
      x[0] = x[1] = x[2] = x[3] = quotient_at(kind, &s, factors[0], row, c, left);
      v_store_pieces(to + row * t.to_stride, 0, v_pack_levels(x, &l), 1, left);
    }
  }
}

static void sums_to_bytes(const row_transfer *t, const rescaling *r, affine result) {
  if (r->real_sums || r->rounds_twice) {
    quantize(FROM_ANY_SUMS, (source){*t, result, .how = *r}, r->low, r->high);
  } else {
    quantize(FROM_PLAIN_SUMS, (source){*t, result, .how = *r}, r->low, r->high);
  }
}

static void floats_to_bytes(const row_transfer *t, affine result) {
  quantize(FROM_FLOATS, (source){*t, result}, -INFINITY, INFINITY);
}

static void add(const row_transfer *t, const uint8_t *b, const byte_sum *sum) {
  quantize(FROM_TWO_OPERANDS, (source){*t, sum->result, .b = b, .operands = {sum->a, sum->b}},
           sum->low, sum->high);
}

static void add_to_sums(const row_transfer *t, const rescaling *r, affine own, const uint8_t *b,
                        const byte_sum *sum) {
  const levels l = levels_of(own, r->low, r->high);
  quantize(FROM_SUMS_AND_BYTES,
           (source){*t, sum->result, .how = *r, .b = b, .operands = {sum->a, sum->b},
                    .sums_inverse = 1 / own.scale,
                    .rounded_zero = ROUNDER + (float)(sum->a.zero - own.zero), .sums_low = l.low,
                    .sums_high = l.high},
           sum->low, sum->high);
}

INLINE void dequantize_row(float *to, const uint8_t *from, int64_t count, affine quantization) {
  int64_t c = 0;
  for (; c + LANES <= count; c += LANES) v_store(to + c, dequantize(from + c, LANES, quantization));
  if (c < count) v_store_part(to + c, dequantize(from + c, count - c, quantization), count - c);
}

static void bytes_to_floats(const row_transfer *transfer, affine quantization) {
  const row_transfer t = *transfer;
  for (int64_t row = 0; row < t.rows; row++) {
    dequantize_row((float *)t.to + row * t.to_stride, (const uint8_t *)t.from + row * t.from_stride,
                   t.columns, quantization);
  }
}

INLINE void dequantize_halves(float *to, const uint8_t *from, int64_t count, affine a) {
  for (int64_t c = 0; c < count; c += LANES) {
    const vint bytes = v_load_bytes_up_to(from + c, count - c);
    v_store_up_to(to + c, v_centered(bytes & 15, a) * a.scale, count - c);
    v_store_up_to(to + count + c, v_centered(bytes >> 4, a) * a.scale, count - c);
  }
}

static void rows_to_floats(const raw_plane *planes, int64_t rows, int64_t columns,
                           row_levels kind) {
  enum { AHEAD = 512 };
  const raw_plane to = planes[0], from = planes[1], scales = planes[2], zeros = planes[3];
  const uint8_t flip = kind == ROW_OF_INT8 ? 128 : 0;
  for (int64_t row = 0; row < rows; row++) {
    const affine quantization = {((const float *)scales.data)[row * scales.row_stride],
                                 ((uint8_t)zeros.data[row * zeros.row_stride] ^ flip) - flip, flip};
    float *out = (float *)to.data + row * to.row_stride;
    const uint8_t *bytes = (const uint8_t *)from.data + row * from.row_stride;
    /* Short rows take so many instructions that the stores alone would not keep memory busy. */
    __builtin_prefetch(out + AHEAD, 1);
    __builtin_prefetch(out + AHEAD + CACHE_LINE / sizeof *out, 1);
    if (kind == ROW_OF_HALVES) {
      dequantize_halves(out, bytes, columns, quantization);
    } else {
      dequantize_row(out, bytes, columns, quantization);
    }
  }
}

#if defined(HAS_BYTE_PRODUCTS) && defined(X86)

/* A shuffle looks up 16 entries, and gives 0 for a negative index. Taking 16 from the index each
 * time, a byte in piece k of its half of the table meets pieces 0 to k. So each piece is stored as
 * its difference, by exclusive or, from the one before. */
enum { PIECE = 16, HALF = BYTE_VALUES / 2 };

typedef struct {
  vbyte pieces[BYTE_VALUES / PIECE];
} vector_table;

INLINE void load_table(const uint8_t *table, vector_table *out) {
  vbyte previous = {0};
  for (int at = 0; at < BYTE_VALUES; at += PIECE) {
    vbyte piece = (vbyte)v_permute(v_load_part(table + at, PIECE / 4), v_lane_numbers() % 4);
    out->pieces[at / PIECE] = at % HALF ? piece ^ previous : piece;
    previous = piece;
  }
}

INLINE vbyte v_look_up(const vector_table *table, vbyte x) {
  vbyte result = {0};
  native indices[2] = {(native)x, (native)(x ^ HALF)};
  UNROLL for (int i = 0; i < BYTE_VALUES / PIECE; i++) {
    native *index = &indices[i * PIECE / HALF];
    result ^= (vbyte)X86(shuffle_epi8)((native)table->pieces[i], *index);
    SETTLE(result);
    *index = X86(subs_epi8)(*index, X86(set1_epi8)(PIECE));
  }
  return result;
}

#else

typedef struct {
  uint8_t entries[BYTE_VALUES];
} vector_table;

INLINE void load_table(const uint8_t *table, vector_table *out) {
  memcpy(out->entries, table, BYTE_VALUES);
}

INLINE vbyte v_look_up(const vector_table *table, vbyte x) {
#if defined(ISA_NEON)
  vbyte result = {0};
  UNROLL for (int at = 0; at < BYTE_VALUES; at += 64) {
    result = vqtbx4q_u8(result, vld1q_u8_x4(table->entries + at), x - (uint8_t)at);
  }
  return result;
#else
  for (int i = 0; i < VECTOR_BYTES; i++) x[i] = table->entries[x[i]];
  return x;
#endif
}

#endif

static void look_up(const row_transfer *transfer, const uint8_t table[BYTE_VALUES]) {
  const row_transfer t = *transfer;
  vector_table vectors;
  load_table(table, &vectors);
  for (int64_t row = 0; row < t.rows; row++) {
    const uint8_t *from = (const uint8_t *)t.from + row * t.from_stride;
    uint8_t *to = (uint8_t *)t.to + row * t.to_stride;
    int64_t c = 0;
    for (; c + VECTOR_BYTES <= t.columns; c += VECTOR_BYTES) {
      v_store(to + c, (vfloat)v_look_up(&vectors, (vbyte)v_load(from + c)));
    }
    for (; c < t.columns; c++) to[c] = table[from[c]];
  }
}

static void column_sums(const row_transfer *transfer, uint8_t flip) {
  const row_transfer t = *transfer;
  for (int64_t c = 0; c < t.columns; c += LANES) {
    vint sums = {0};
    for (int64_t row = 0; row < t.rows; row++) {
      sums += v_load_bytes_up_to((const uint8_t *)t.from + row * t.from_stride + c, t.columns - c) ^
              flip;
    }
    v_store((int32_t *)t.to + c, (vfloat)sums);
  }
}

static void flip_bytes(uint8_t *x, int64_t count, uint8_t flip) {
  for (int64_t at = 0; at < count; at += BYTE_RUN) {
    for (int i = 0; i < BYTE_RUN; i++) x[at + i] ^= flip;
  }
}

static void widen(uint16_t *restrict to, const uint8_t *restrict from, int64_t count,
                  uint8_t flip) {
  for (int64_t at = 0; at < count; at += BYTE_RUN) {
    for (int i = 0; i < BYTE_RUN; i++) to[at + i] = from[at + i] ^ flip;
  }
}

INLINE uint8_t larger(uint8_t a, uint8_t b) {
  return a > b ? a : b;
}

static void range(const uint8_t *x, int64_t count, uint8_t flip, int *out_least, int *out_most) {
  uint8_t most = 0, most_inverted = 0;
  int64_t whole = count & -(int64_t)(2 * BYTE_RUN), i = 0;
  for (; i < whole; i++) {
    most = larger(most, x[i] ^ flip);
    most_inverted = larger(most_inverted, (uint8_t) ~(x[i] ^ flip));
  }
  for (; i < count; i++) {
    most = larger(most, x[i] ^ flip);
    most_inverted = larger(most_inverted, (uint8_t) ~(x[i] ^ flip));
  }
  *out_least = UINT8_MAX - most_inverted;
  *out_most = most;
}

INLINE void window_maxima(const column_combination *f, const uint8_t *x, uint8_t *out, int width,
                          uint8_t flip) {
  uint8_t most[BYTE_RUN] = {0};
  for (int64_t a = 0; a < f->counts[0]; a++) {
    for (int64_t b = 0; b < f->counts[1]; b++) {
      for (int64_t c = 0; c < f->counts[2]; c++) {
        const uint8_t *at = x + a * f->strides[0] + b * f->strides[1] + c * f->strides[2];
        for (int i = 0; i < width; i++) most[i] = larger(most[i], at[i] ^ flip);
      }
    }
  }
  for (int i = 0; i < width; i++) most[i] ^= flip;
  memcpy(out, most, width);
}

/* The last `width` channels may overlap the ones before. */
INLINE void pixel_maxima(const column_combination *f, const uint8_t *x, uint8_t *out, int width,
                         uint8_t flip) {
  for (int64_t c = 0; c < f->width; c += width) {
    int64_t at = c + width <= f->width ? c : f->width - width;
    window_maxima(f, x + at, out + at, width, flip);
  }
}

static void maxima(const column_combination *combine, uint8_t flip) {
  const column_combination f = *combine;
  for (int64_t i = 0; i < f.repeats; i++) {
    const uint8_t *x = (const uint8_t *)f.x + i * f.x_step;
    uint8_t *out = (uint8_t *)f.out + i * f.out_step;
    if (f.width >= BYTE_RUN) {
      pixel_maxima(&f, x, out, BYTE_RUN, flip);
    } else if (f.width >= BYTE_RUN / 2) {
      pixel_maxima(&f, x, out, BYTE_RUN / 2, flip);
    } else {
      pixel_maxima(&f, x, out, 1, flip);
    }
  }
}

const struct bytes_kernels ISA_NAME(bytes_kernels) = {
    sums_to_floats, sums_to_bytes, floats_to_bytes, bytes_to_floats, add,
    look_up,        column_sums,   flip_bytes,      widen,           range,
    maxima,         add_to_sums,   rows_to_floats};
