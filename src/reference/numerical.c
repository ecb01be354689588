#include "graph/ops/numerical.h"

#include "graph/ops/reduction.h"
#include "reference/family.h"

/* ---- The Fourier transform ---- */

typedef struct {
  double re, im;
} complex_number;

static complex_number times(complex_number a, complex_number b) {
  return (complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static complex_number conjugate(complex_number a) {
  return (complex_number){a.re, -a.im};
}

/* exp(-2 pi i * step / steps) */
static complex_number rotation(int64_t step, int64_t steps) {
  double angle = -2 * M_PI * (double)step / (double)steps;
  return (complex_number){cos(angle), sin(angle)};
}

/* A length that is no power of two goes through Bluestein's convolution with a chirp. */
typedef struct {
  int64_t length, padded;
  complex_number *work, *twiddles, *chirp, *chirp_spectrum; /* `padded` items each */
} fourier_plan;

/* The forward transform of `padded` items, in place. */
static void radix_2(const fourier_plan *plan, complex_number *x) {
  int64_t size = plan->padded;
  for (int64_t i = 1, reversed = 0; i < size; i++) {
    int64_t bit = size / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i >= reversed) continue;
    complex_number held = x[i];
    x[i] = x[reversed];
    x[reversed] = held;
  }
  for (int64_t half = 1, spacing = size / 2; half < size; half *= 2, spacing /= 2) {
    for (complex_number *low = x; low < x + size; low += 2 * half) {
      for (int64_t k = 0; k < half; k++) {
        complex_number a = low[k], b = times(low[half + k], plan->twiddles[k * spacing]);
        low[k] = (complex_number){a.re + b.re, a.im + b.im};
        low[half + k] = (complex_number){a.re - b.re, a.im - b.im};
      }
    }
  }
}

static weft_status plan_fourier(reference_call *call, int64_t length, fourier_plan *plan) {
  bool direct = (length & (length - 1)) == 0;
  int64_t padded = 1;
  while (padded < (direct ? length : 2 * length - 1)) padded *= 2;
  complex_number *items = reference_scratch(call, 4 * padded, sizeof *items);
  TRY_ALLOC(items);
  *plan =
      (fourier_plan){length, padded, items, items + padded, items + 2 * padded, items + 3 * padded};
  for (int64_t k = 0; k < padded / 2; k++) plan->twiddles[k] = rotation(k, padded);
  if (direct) return WEFT_OK;
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
    plan->chirp[k] = rotation(square, 2 * length);
    plan->chirp_spectrum[k] = conjugate(plan->chirp[k]);
    plan->chirp_spectrum[(padded - k) % padded] = conjugate(plan->chirp[k]);
  }
  radix_2(plan, plan->chirp_spectrum);
  return WEFT_OK;
}

/* The forward transform of the first `length` items of `work`. */
static void transform(const fourier_plan *plan) {
  complex_number *x = plan->work;
  if (plan->padded == plan->length) {
    radix_2(plan, x);
    return;
  }
  for (int64_t k = 0; k < plan->padded; k++) {
    x[k] = k < plan->length ? times(x[k], plan->chirp[k]) : (complex_number){0};
  }
  radix_2(plan, x);
  for (int64_t k = 0; k < plan->padded; k++) x[k] = conjugate(times(x[k], plan->chirp_spectrum[k]));
  radix_2(plan, x);
  complex_number scale = {1 / (double)plan->padded};
  for (int64_t k = 0; k < plan->length; k++) {
    x[k] = times(times(conjugate(x[k]), scale), plan->chirp[k]);
  }
}

/* The inverse is the conjugate of the forward transform of the conjugate. */
static weft_status evaluate_dft(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  bool inverse = ((const dft_options *)call->options)->inverse;
  int64_t length = in->shape[in->rank - 2];
  double sign = inverse ? -1 : 1, divisor = inverse ? (double)length : 1;
  fourier_plan plan;
  TRY(plan_fourier(call, length, &plan));
  for (int64_t row = 0, end = tensor_count(in); row < end; row += 2 * length) {
    for (int64_t k = 0; k < length; k++) {
      plan.work[k] =
          (complex_number){real_at(in, row + 2 * k), sign * real_at(in, row + 2 * k + 1)};
    }
    transform(&plan);
    for (int64_t k = 0; k < length; k++) {
      set_real(out, row + 2 * k, plan.work[k].re / divisor);
      set_real(out, row + 2 * k + 1, sign * plan.work[k].im / divisor);
    }
  }
  return WEFT_OK;
}

/* ---- The others ---- */

/* By elimination with partial pivoting, which overwrites the matrix. */
static double determinant(double *matrix, int64_t size) {
  double result = 1;
  for (int64_t column = 0; column < size && result != 0; column++) {
    double *top = matrix + column * size, *pivot = top, *end = matrix + size * size;
    for (double *row = top; row < end; row += size) {
      if (fabs(row[column]) > fabs(pivot[column]) || isnan(row[column])) pivot = row;
    }
    result *= pivot == top ? pivot[column] : -pivot[column];
    for (int64_t k = column; k < size; k++) {
      double held = top[k];
      top[k] = pivot[k];
      pivot[k] = held;
    }
    for (double *row = top + size; result != 0 && row < end; row += size) {
      double factor = row[column] / top[column];
      for (int64_t k = column; k < size; k++) row[k] -= factor * top[k];
    }
  }
  return result;
}

static weft_status evaluate_determinant(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  int64_t size = in->shape[in->rank - 1];
  double *matrix = reference_scratch(call, size * size, sizeof *matrix);
  TRY_ALLOC(matrix);
  for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
    for (int64_t k = 0; k < size * size; k++) matrix[k] = real_at(in, i * size * size + k);
    set_real(out, i, determinant(matrix, size));
  }
  return WEFT_OK;
}

static weft_status evaluate_cumulative_product(reference_call *call) {
  const cumulative_sum_options *options = call->options;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  tensor lines = without_axes(in, INTS(options->axis));
  int64_t size = in->shape[options->axis];
  int64_t step = options->reversed ? -in->strides[options->axis] : in->strides[options->axis];
  for (walk w = WALK(&lines); !w.done; walk_next(&w)) {
    int64_t first = w.at[0] + (options->reversed ? (1 - size) * step : 0), integer = 1;
    double real = 1;
    for (int64_t i = 0; i < size; i++) {
      int64_t factor = i - options->exclusive;
      if (type_is_float(in->type)) {
        if (factor >= 0) real *= real_at(in, first + factor * step);
        set_real(out, first + i * step, real);
      } else {
        if (factor >= 0) integer = wrapping_mul(integer, int_at(in, first + factor * step));
        set_int(out, first + i * step, integer);
      }
    }
  }
  return WEFT_OK;
}

static weft_status evaluate_bit_cast(reference_call *call) {
  const tensor *out = &call->outputs[0];
  uint8_t *bytes = out->data;
  size_t size = tensor_bytes(out);
  memcpy(bytes, call->inputs[0].data, size);
  for (size_t i = 0; out->type == WEFT_BOOL && i < size; i++) bytes[i] = bytes[i] != 0;
  return WEFT_OK;
}

/* SplitMix64, whose state only counts, so that concurrent runs can each claim a stretch of it. */
#define STATE_STEP UINT64_C(0x9E3779B97F4A7C15)

/* A multiple of 2^-bits in [0, 1). */
static double next_uniform(uint64_t *state, int bits) {
  uint64_t x = *state += STATE_STEP;
  x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
  return (double)((x ^ x >> 31) >> (64 - bits)) / (double)(UINT64_C(1) << bits);
}

/* With more bits than the type holds, a number could round up to 1. */
static int significand_bits(data_type type) {
  return type == WEFT_FLOAT64 ? 53 : type == WEFT_FLOAT32 ? 24 : type == WEFT_FLOAT16 ? 11 : 8;
}

/* Box and Muller's method. */
static double next_normal(uint64_t *state) {
  int bits = significand_bits(WEFT_FLOAT64);
  double radius = sqrt(-2 * log(1 - next_uniform(state, bits)));
  return radius * cos(2 * M_PI * next_uniform(state, bits));
}

static weft_status evaluate_random(reference_call *call) {
  const random_options *options = call->options;
  const tensor *out = &call->outputs[0];
  int64_t count = tensor_count(out);
  uint64_t state = atomic_fetch_add(options->state, 2 * (uint64_t)count * STATE_STEP);
  int bits = significand_bits(out->type);
  for (int64_t i = 0; i < count; i++) {
    set_real(out, i, options->normal ? next_normal(&state) : next_uniform(&state, bits));
  }
  return WEFT_OK;
}

evaluator *numerical_evaluator(op_id op) {
  switch (op) {
  case OP_DFT:
    return evaluate_dft;
  case OP_DETERMINANT:
    return evaluate_determinant;
  case OP_CUMULATIVE_PRODUCT:
    return evaluate_cumulative_product;
  case OP_BIT_CAST:
    return evaluate_bit_cast;
  case OP_RANDOM_NUMBERS:
    return evaluate_random;
  default:
    return NULL;
  }
}
