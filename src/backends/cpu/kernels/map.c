#include "backends/cpu/kernels/map.h"

#include "backends/cpu/kernels/simd_inverse.h"
#include "backends/cpu/kernels/simd_wide.h"
#include "base/half.h"

typedef vfloat formula(vfloat x, vfloat y, vfloat z, vfloat alpha, vfloat beta);

INLINE void apply(const map_args *args, int operands, formula *f) {
  const vfloat alpha = v_splat(args->alpha), beta = v_splat(args->beta);
  const int64_t columns = args->columns;
  for (int64_t row = 0; row < args->rows; row++) {
    const float *in[3];
    UNROLL for (int i = 0; i < operands; i++) in[i] = args->in[i] + row * args->in_strides[i];
    float *out = args->out + row * args->out_stride;
    vfloat x[3] = {0};
    int64_t at = 0;
    for (; at + LANES <= columns; at += LANES) {
      UNROLL for (int i = 0; i < operands; i++) x[i] = v_load(in[i] + at);
      v_store(out + at, f(x[0], x[1], x[2], alpha, beta));
    }
    if (at == columns) continue;
    UNROLL for (int i = 0; i < operands; i++) x[i] = v_load_part(in[i] + at, columns - at);
    v_store_part(out + at, f(x[0], x[1], x[2], alpha, beta), columns - at);
  }
}

/* The same with one copy of the formula, for those that take long enough to hide the tests. */
INLINE void apply_compactly(const map_args *args, int operands, formula *f) {
  const int64_t columns = args->columns;
  for (int64_t row = 0; row < args->rows; row++) {
    const float *first = args->in[0] + row * args->in_strides[0];
    const float *last = args->in[operands - 1] + row * args->in_strides[operands - 1];
    float *out = args->out + row * args->out_stride;
    for (int64_t at = 0; at < columns; at += LANES) {
      const vfloat x = v_load_up_to(first + at, columns - at);
      const vfloat y = operands > 1 ? v_load_up_to(last + at, columns - at) : x;
      v_store_up_to(out + at, f(x, y, y, y, y), columns - at);
    }
  }
}

INLINE void apply_together(const float *in, int64_t in_step, float *out, int64_t out_step,
                           int count, formula *f) {
  vfloat x[TOGETHER];
  UNROLL for (int i = 0; i < count; i++) x[i] = v_load(in + i * in_step);
  UNROLL for (int i = 0; i < count; i++) x[i] = f(x[i], x[i], x[i], x[i], x[i]);
  UNROLL for (int i = 0; i < count; i++) v_store(out + i * out_step, x[i]);
}

/* Works on TOGETHER vectors at once: of several rows if there are, else of one. */
INLINE void apply_long(const map_args *args, formula *f, map_function *plain) {
  map_args a = *args;
  if (a.in_strides[0] == a.columns && a.out_stride == a.columns) {
    a.columns *= a.rows;
    a.rows = 1;
  }
  const int64_t whole = a.columns / LANES * LANES, rows = a.rows / TOGETHER * TOGETHER;
  for (int64_t row = 0; row < a.rows; row += row < rows ? TOGETHER : 1) {
    const bool down = row < rows;
    const int64_t in_step = down ? a.in_strides[0] : LANES, out_step = down ? a.out_stride : LANES;
    const int64_t advance = down ? LANES : TOGETHER * LANES;
    const float *in = a.in[0] + row * a.in_strides[0];
    float *out = a.out + row * a.out_stride;
    int64_t at = 0;
    for (; at + advance <= whole; at += advance) {
      apply_together(in + at, in_step, out + at, out_step, TOGETHER, f);
    }
    if (TOGETHER > 4 && at + 4 * LANES <= whole) {
      apply_together(in + at, LANES, out + at, LANES, 4, f);
      at += 4 * LANES;
    }
    if (at == a.columns) continue;
    plain(&(map_args){
        down ? TOGETHER : 1, a.columns - at, out + at, a.out_stride, {in + at}, {a.in_strides[0]}});
  }
}

#define ZERO v_splat(0)
#define ONE v_splat(1)

INLINE vfloat truth(vint mask) {
  return (vfloat)(mask & (vint)ONE);
}

INLINE vfloat clamp(vfloat x, vfloat low, vfloat high) {
  return v_min(high, v_max(low, x));
}

INLINE vfloat round_down(vfloat x) {
  vfloat nearest = v_round_even(x);
  return v_if_less(x, nearest, nearest - 1, nearest);
}

INLINE vfloat softplus(vfloat x) {
  vfloat e = v_exp(-v_abs(x));
  return v_max(ZERO, x) + v_if_less(e, v_splat(0.41f), v_log1p_near_zero(e),
                                    v_log1p_near_zero((e - 1) * 0.5f) + (float)M_LN2);
}

INLINE vfloat round_to_float16(vfloat x) {
#if defined(ISA_AVX512)
  return _mm512_cvtph_ps(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(ISA_AVX2)
  return _mm256_cvtph_ps(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#else
  for (int i = 0; i < LANES; i++) x[i] = float16_to_float(float16_from_double(x[i]));
  return x;
#endif
}

/* X(operator, operands, formula) */
/* clang-format off */
#define OPERATORS(X) \
  X(ABS, 1, v_abs(x)) \
  X(CEIL, 1, -round_down(-x)) \
  X(CLAMP, 1, clamp(x, alpha, beta)) \
  X(ELU, 1, v_if_less(x, ZERO, alpha * v_expm1_nonpositive(v_min(ZERO, x)), x)) \
  X(FLOOR, 1, round_down(x)) \
  X(HARD_SIGMOID, 1, clamp(v_fma(alpha, x, beta), ZERO, ONE)) \
  X(HARD_SWISH, 1, x * (clamp(x + 3, ZERO, v_splat(6)) * (1.f / 6))) \
  X(IS_INFINITE, 1, truth(v_abs(x) == INFINITY)) \
  X(IS_NAN, 1, truth(v_is_nan(x))) \
  X(LEAKY_RELU, 1, v_if_less(x, ZERO, alpha * x, x)) \
  X(LINEAR, 1, v_fma(alpha, x, beta)) \
  X(LOGICAL_NOT, 1, truth(x == 0)) \
  X(NEG, 1, -x) \
  X(RECIPROCAL, 1, 1 / x) \
  X(RELU, 1, v_max(ZERO, x)) \
  X(ROUND_EVEN, 1, v_round_even(x)) \
  X(SIGN, 1, v_if_less(ZERO, v_abs(x), v_copy_sign(ONE, x), x)) \
  X(SOFTSIGN, 1, x / (1 + v_abs(x))) \
  X(SQRT, 1, v_sqrt(x)) \
  X(ADD, 2, x + y) \
  X(DIV, 2, x / y) \
  X(EQUAL, 2, truth(x == y)) \
  X(GREATER, 2, truth(x > y)) \
  X(GREATER_OR_EQUAL, 2, truth(x >= y)) \
  X(LESSER, 2, truth(x < y)) \
  X(LESSER_OR_EQUAL, 2, truth(x <= y)) \
  X(LOGICAL_AND, 2, truth((x != 0) & (y != 0))) \
  X(LOGICAL_OR, 2, truth((x != 0) | (y != 0))) \
  X(LOGICAL_XOR, 2, truth((x != 0) ^ (y != 0))) \
  X(MAX, 2, v_max_nan(x, y)) \
  X(MIN, 2, v_min_nan(x, y)) \
  X(MUL, 2, x * y) \
  X(NOT_EQUAL, 2, truth(x != y)) \
  X(PRELU, 2, v_if_less(x, ZERO, x * y, x)) \
  X(SUB, 2, x - y) \
  X(WHERE, 3, v_select(x != 0, y, z))

#define SLOW_OPERATORS(X) \
  X(ACOS, 1, v_acos(x)) \
  X(ACOSH, 1, v_acosh(x)) \
  X(ASIN, 1, v_asin(x)) \
  X(ASINH, 1, v_asinh(x)) \
  X(ATAN, 1, v_atan(x)) \
  X(ATANH, 1, v_atanh(x)) \
  X(COS, 1, v_cos(x)) \
  X(COSH, 1, v_cosh(x)) \
  X(LOG, 1, v_log(x)) \
  X(SIN, 1, v_sin(x)) \
  X(SINH, 1, v_sinh(x)) \
  X(SOFTPLUS, 1, softplus(x)) \
  X(TAN, 1, v_tan(x)) \
  X(MOD, 2, v_mod(x, y)) \
  X(POW, 2, v_pow(x, y)) \
  X(REMAINDER, 2, v_remainder(x, y))

#define LONG_OPERATORS(X) \
  X(ERF, 1, v_erf(x)) \
  X(EXP, 1, v_exp(x)) \
  X(GELU, 1, v_gelu(x)) \
  X(GELU_TANH, 1, v_times_sigmoid(x, x * POLYNOMIAL(x * x, 0.0713548163f, 1.59576912f))) \
  X(SIGMOID, 1, v_times_sigmoid(ONE, x)) \
  X(SILU, 1, v_times_sigmoid(x, x)) \
  X(TANH, 1, v_tanh(x))
/* clang-format on */

#define UNUSED __attribute__((unused))
#define DEFINE_WITH(loop, name, operands, result)                                               \
  INLINE vfloat formula_##name(vfloat x, UNUSED vfloat y, UNUSED vfloat z, UNUSED vfloat alpha, \
                               UNUSED vfloat beta) {                                            \
    return result;                                                                              \
  }                                                                                             \
  static void map_##name(const map_args *args) {                                                \
    loop(args, operands, formula_##name);                                                       \
  }
#define DEFINE(...) DEFINE_WITH(apply, __VA_ARGS__)
#define DEFINE_SLOW(...) DEFINE_WITH(apply_compactly, __VA_ARGS__)
#define LIST(name, operands, result) [OP_##name] = map_##name,

#define DEFINE_LONG(name, operands, result)           \
  DEFINE(name, operands, result)                      \
  static void map_long_##name(const map_args *args) { \
    apply_long(args, formula_##name, map_##name);     \
  }
#define LIST_LONG(name, operands, result) [OP_##name] = map_long_##name,

OPERATORS(DEFINE)
SLOW_OPERATORS(DEFINE_SLOW)
LONG_OPERATORS(DEFINE_LONG)
DEFINE(MULTIPLY_ADD, 3, (x * y) + z)
DEFINE(SCALE_SHIFT, 1, (x * alpha) + beta)
DEFINE(SCALED_HARD_SWISH, 1, (formula_HARD_SWISH(x, x, x, x, x) * alpha) + beta)
DEFINE(TO_FLOAT32, 1, x)
DEFINE(TO_FLOAT16, 1, round_to_float16(x))
DEFINE(TO_BOOL, 1, truth(x != 0))
DEFINE(TO_INTEGER, 1,
       __builtin_convertvector(
           __builtin_convertvector(v_select(v_is_nan(x), ZERO, clamp(x, alpha, beta)), vint),
           vfloat))

/* LANES elements of a type, each converted to a lane of the vector type `result`. */
#define CONVERTED(result, type, from)                                              \
  __extension__({                                                                  \
    typedef type elements                                                          \
        __attribute__((vector_size(sizeof(type) * LANES), aligned(1), may_alias)); \
    __builtin_convertvector(*(const elements *)(from), result);                    \
  })

#if defined(ISA_AVX512)
#define LOAD_FLOAT16(from) _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from)))
#define STORE_FLOAT16(to, x) \
  _mm256_storeu_si256((void *)(to), _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))
#elif defined(ISA_AVX2)
#define LOAD_FLOAT16(from) _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from)))
#define STORE_FLOAT16(to, x) \
  _mm_storeu_si128((void *)(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))
#endif

#define REALS(whole) __builtin_convertvector(whole, vfloat)
#define LOAD(type, formula)                                                  \
  case WEFT_##type:                                                          \
    for (int64_t at = 0; at < whole; at += LANES) v_store(to + at, formula); \
    return whole;

/* These convert the first whole vectors of a dense run, and give how many elements that was. */
static int64_t load_vectors(data_type type, const void *from, int64_t count, float *to) {
  const uint8_t *bytes = from;
  const int64_t whole = count / LANES * LANES;
  switch (type) {
    LOAD(BOOL, truth(v_load_bytes(bytes + at) != 0))
    LOAD(UINT8, REALS(v_load_bytes(bytes + at)))
    LOAD(INT8, REALS((v_load_bytes(bytes + at) ^ 128) - 128))
    LOAD(UINT16, REALS(CONVERTED(vint, uint16_t, bytes + 2 * at)))
    LOAD(INT16, REALS(CONVERTED(vint, int16_t, bytes + 2 * at)))
    LOAD(UINT32, CONVERTED(vfloat, uint32_t, bytes + 4 * at))
    LOAD(INT32, CONVERTED(vfloat, int32_t, bytes + 4 * at))
    LOAD(INT64, CONVERTED(vfloat, int64_t, bytes + 8 * at))
    LOAD(FLOAT64, CONVERTED(vfloat, double, bytes + 8 * at))
    LOAD(BFLOAT16, (vfloat)(CONVERTED(vuint, uint16_t, bytes + 2 * at) << 16))
#if defined(LOAD_FLOAT16)
    LOAD(FLOAT16, LOAD_FLOAT16(bytes + 2 * at))
#endif
  default:
    return 0;
  }
}

static int64_t store_vectors(data_type type, const float *from, int64_t count, void *to) {
  uint8_t *bytes = to;
  int64_t at = 0;
  for (; type != WEFT_FLOAT16 && at + LANES <= count; at += LANES) {
    v_store_bytes(bytes + at, __builtin_convertvector(v_load(from + at), vint));
  }
#if defined(STORE_FLOAT16)
  for (; at + LANES <= count; at += LANES) STORE_FLOAT16(bytes + 2 * at, v_load(from + at));
#endif
  return at;
}

static float load_one(data_type type, const void *from, int64_t index) {
  if (type == WEFT_INT64) return (float)((const int64_t *)from)[index];
  if (type == WEFT_UINT64) return (float)((const uint64_t *)from)[index];
  return (float)element_real(type, from, index);
}

static void load(data_type type, const void *from, int64_t stride, int64_t count, float *to) {
  if (stride == 0) {
    vfloat x = v_splat(load_one(type, from, 0));
    for (int64_t at = 0; at < count; at += LANES) v_store_up_to(to + at, x, count - at);
  } else if (type == WEFT_FLOAT32) {
    for (int64_t at = 0; at < count; at++) to[at] = ((const float *)from)[at * stride];
  } else {
    for (int64_t at = stride == 1 ? load_vectors(type, from, count, to) : 0; at < count; at++) {
      to[at] = load_one(type, from, at * stride);
    }
  }
}

static void store(data_type type, const float *from, int64_t count, void *to) {
  for (int64_t at = store_vectors(type, from, count, to); at < count; at++) {
    element_set_real(type, to, at, from[at]);
  }
}

const map_kernels ISA_NAME(map_kernels) = {
    .operators = {OPERATORS(LIST) SLOW_OPERATORS(LIST) LONG_OPERATORS(LIST_LONG)},
    .multiply_add = map_MULTIPLY_ADD,
    .scale_shift = map_SCALE_SHIFT,
    .scaled_hard_swish = map_SCALED_HARD_SWISH,
    .casts = {[WEFT_FLOAT32] = map_TO_FLOAT32,
              [WEFT_FLOAT16] = map_TO_FLOAT16,
              [WEFT_BOOL] = map_TO_BOOL,
              [WEFT_INT8] = map_TO_INTEGER,
              [WEFT_UINT8] = map_TO_INTEGER},
    .load = load,
    .store = store};
