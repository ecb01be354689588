#include "backends/cpu/kernels/float64.h"

#include "backends/cpu/kernels/simd_float64.h"
#include "backends/cpu/kernels/simd_wide.h"
#include "base/split_mix.h"

#define ZERO r_splat(0)
#define ONE r_splat(1)

INLINE vreal round_down(vreal x) {
  const vreal nearest = r_round_even(x);
  return r_if_less(x, nearest, nearest - 1, nearest);
}

static vreal sine(vreal x, unsigned quarters) {
  vreal y = r_sine_moderate(x, quarters);
  if (!v_any((vint)(r_abs(x) > MODERATE_ANGLE))) return y;
  for (int i = 0; i < REAL_LANES; i++) {
    if (fabs(x[i]) > MODERATE_ANGLE) y[i] = quarters ? cos(x[i]) : sin(x[i]);
  }
  return y;
}

/* With the sign of x. Only a fused product gives it exactly, and only for a moderate quotient. */
static vreal rest_of(vreal x, vreal y) {
  const vreal a = r_abs(x), b = r_abs(y), quotient = a / b;
  vreal rest = r_fma(-r_round_even(quotient), b, a);
  rest = r_copy_sign(r_if_less(rest, ZERO, rest + b, rest), x);
  const vword rare = ~(vword)((quotient < (HAS_FMA ? 0x1p50 : 0)) & (b < INFINITY));
  if (!v_any((vint)rare)) return rest;
  for (int i = 0; i < REAL_LANES; i++) rest[i] = rare[i] ? fmod(x[i], y[i]) : rest[i];
  return rest;
}

/* With the sign of y. */
INLINE vreal modulo(vreal x, vreal y) {
  const vreal rest = rest_of(x, y);
  return r_copy_sign(r_if_less(rest * r_copy_sign(ONE, y), ZERO, rest + y, rest), y);
}

/* A case of the switch. Its formula has the first operand as x, and the second as Y. */
#define EACH(name, result)                            \
  case OP_##name:                                     \
    for (int64_t i = 0; i < count; i += REAL_LANES) { \
      const vreal x = r_load(a + i);                  \
      r_store(out + i, result);                       \
    }                                                 \
    return true;
#define Y r_load(b + i)

static bool map(const float64_operator *f, double *out, const double *a, const double *b,
                int64_t count) {
  const vreal alpha = r_splat(f->alpha), beta = r_splat(f->beta);
  switch (f->op) {
    EACH(ABS, r_abs(x))
    EACH(CEIL, -round_down(-x))
    EACH(CLAMP, r_min(beta, r_max(alpha, x)))
    EACH(COS, sine(x, 1))
    EACH(EXP, r_exp(x))
    EACH(FLOOR, round_down(x))
    EACH(LEAKY_RELU, r_if_less(x, ZERO, alpha * x, x))
    EACH(LINEAR, alpha * x + beta)
    EACH(LOG, r_log(x))
    EACH(NEG, -x)
    EACH(RECIPROCAL, 1 / x)
    EACH(RELU, r_max(ZERO, x) + 0)
    EACH(ROUND_EVEN, r_round_even(x))
    EACH(SIGMOID, 1 / (1 + r_exp(-x)))
    EACH(SIGN, r_if_less(ZERO, r_abs(x), r_copy_sign(ONE, x), x))
    EACH(SILU, x / (1 + r_exp(-x)))
    EACH(SIN, sine(x, 0))
    EACH(SQRT, r_sqrt(x))
    EACH(TANH, r_tanh(x))
    EACH(ADD, x + Y)
    EACH(DIV, x / Y)
    EACH(MAX, r_unless_nan(x, r_max(x, Y)))
    EACH(MIN, r_unless_nan(x, r_min(x, Y)))
    EACH(MOD, modulo(x, Y))
    EACH(MUL, x * Y)
    EACH(PRELU, r_if_less(x, ZERO, x * Y, x))
    EACH(REMAINDER, rest_of(x, Y))
    EACH(SUB, x - Y)
  default:
    return false;
  }
}

/* The rounded quotient is off by less than 1, and what it leaves is exact. If that has the wrong
 * sign, one more divisor mends both. */
static bool divide_wholes(whole_division how, void *out, const void *a, const void *b,
                          int64_t count) {
  const uint64_t bias = how.is_signed ? UINT64_C(1) << 50 : 0;
  const vreal inverse = 1 / r_from_whole((vword)r_load(b));
  vword seen = {0};
  for (int64_t at = 0; at < 8 * count; at += sizeof seen) {
    const vword left = (vword)r_load((const char *)a + at);
    const vword right = (vword)r_load((const char *)b + at);
    seen |= (left + bias) | (right + bias);
    const vreal x = r_from_whole(left), y = r_from_whole(right);
    vreal quotient = (how.single_divisor ? x * inverse : x / y) + REAL_ROUNDER - REAL_ROUNDER;
    const vreal sign = how.op == OP_MOD ? y : x;
    const vreal excess = r_copy_sign(ONE, sign * y);
    quotient = r_if_less(r_fma(-quotient, y, x) * sign, ZERO, quotient - excess, quotient);
    const vreal result = how.op == OP_DIV ? quotient : r_fma(-quotient, y, x);
    r_store((char *)out + at, (vreal)r_to_whole(r_if_less(ZERO, r_abs(y), result, ZERO)));
  }
  return !v_any((vint)(seen >> (how.is_signed ? 51 : 50)) != 0);
}

/* Dividing by 0 or -1 is multiplying by it, which cannot overflow a conversion. */
static void divide_int32(op_id op, int32_t *out, const int32_t *a, const int32_t *b,
                         int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    const vint y = (vint)v_load(b + i), trivial = (vuint)y + 1 <= 1;
    /* At -O0, GCC 12 crashes on widening 16 integers that lie on the stack. */
    register const vint x = (vint)v_load(a + i), divisor = (y & ~trivial) | (trivial & 1);
    vint result = __builtin_convertvector(WIDEN(x) / WIDEN(divisor), vint);
    if (op == OP_DIV) {
      result = (vint)v_select(trivial, (vfloat)((vint)(0 - (vuint)x) & y), (vfloat)result);
    } else {
      result = x - result * divisor;
      if (op == OP_MOD) result += y & (result != 0) & ((result ^ y) < 0);
    }
    v_store(out + i, (vfloat)result);
  }
}

/* The top `bits` bits, as a fraction. 53 are too many to convert at once. */
static vreal uniform(vword state, int bits) {
  SPLIT_MIX(state);
  const vword whole = state >> (64 - bits) << (53 - bits);
  return r_from_whole(whole >> 32) * 0x1p-21 + r_from_whole(whole & UINT32_MAX) * 0x1p-53;
}

static void draw(uint64_t state, bool normal, int bits, double *out, int64_t count) {
  const uint64_t step = (1 + normal) * SPLIT_MIX_STEP;
  vword states = {0};
  for (int i = 0; i < REAL_LANES; i++) states[i] = state + SPLIT_MIX_STEP + (uint64_t)i * step;
  for (int64_t i = 0; i < count; i += REAL_LANES, states += REAL_LANES * step) {
    vreal x = uniform(states, normal ? 53 : bits);
    if (normal) {
      const vreal angle = 2 * M_PI * uniform(states + SPLIT_MIX_STEP, 53);
      x = r_sqrt(-2 * r_log(1 - x)) * r_sine_moderate(angle, 1);
    }
    r_store(out + i, x);
  }
}

/* `x` with zeros after its first `left` lanes. */
INLINE vreal first_lanes(vreal x, int64_t left) {
  return left >= REAL_LANES ? x : (vreal)((vint)x & (v_lane_numbers() < 2 * (int32_t)left));
}

static double softmax(const double *x, double *out, int64_t count, double largest) {
  vreal sums = {0};
  for (int64_t i = 0; i < count; i += REAL_LANES) {
    const vreal e = first_lanes(r_exp(r_load_up_to(x + i, count - i) - largest), count - i);
    if (out) r_store_up_to(out + i, e, count - i);
    sums += e;
  }
  const double sum = r_sum_lanes(sums), factor = 1 / sum;
  for (int64_t i = 0; out && i < count; i += REAL_LANES) {
    r_store_up_to(out + i, r_load_up_to(out + i, count - i) * factor, count - i);
  }
  return sum;
}

/* The mean of the distances from `centre`, or of their squares. */
static double average(const double *x, int64_t count, double centre, bool squares) {
  vreal sums = {0};
  for (int64_t i = 0; i < count; i += REAL_LANES) {
    const vreal y = first_lanes(r_load_up_to(x + i, count - i) - centre, count - i);
    sums += squares ? y * y : y;
  }
  return r_sum_lanes(sums) / (double)count;
}

static void normalize(const double *x, double *out, int64_t count,
                      const float64_normalization *how) {
  const double mean = how->centres ? average(x, count, 0, false) : 0;
  const double factor = 1 / sqrt(average(x, count, mean, true) + how->epsilon);
  for (int64_t i = 0; i < count; i += REAL_LANES) {
    vreal y = (r_load_up_to(x + i, count - i) - mean) * factor;
    if (how->scale) y *= r_load_up_to(how->scale + i, count - i);
    if (how->bias) y += r_load_up_to(how->bias + i, count - i);
    r_store_up_to(out + i, y, count - i);
  }
}

const struct float64_kernels ISA_NAME(float64_kernels) = {map,  divide_wholes, divide_int32,
                                                          draw, softmax,       normalize};
