/* dft */
#include "graph/ops/numerical.h"
#include "reference/family.h"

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
  for (int64_t half = 1, spacing = size / 2; half < size && !stop_requested();
       half *= 2, spacing /= 2) {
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
  const tensor *window = optional_input(call, DFT_WINDOW);
  const dft_options *options = call->options;
  const int64_t size = in->shape[in->rank - 2], parts = in->shape[in->rank - 1];
  const int64_t length = window ? window->shape[0] : size, frames = window ? out->shape[1] : 1;
  const int64_t results = out->shape[out->rank - 2];
  const double sign = options->inverse ? -1 : 1, divisor = options->inverse ? (double)length : 1;
  fourier_plan plan;
  TRY(plan_fourier(call, length, &plan));
  for (int64_t row = 0, rows = tensor_span(out, 0, out->rank - 2); row < rows && !stop_requested();
       row++) {
    const int64_t start = row / frames * size + row % frames * options->step;
    for (int64_t k = 0; k < length; k++) {
      const int64_t at = (start + k) * parts;
      const double weight = real_or(window, k, 1), im = parts == 2 ? real_at(in, at + 1) : 0;
      plan.work[k] = (complex_number){weight * real_at(in, at), sign * weight * im};
    }
    transform(&plan);
    for (int64_t k = 0; k < results; k++) {
      /* These bins are real, and the sign of a rounding error would turn their phase by 2 pi. */
      if (parts == 1 && 2 * k % length == 0) plan.work[k].im = 0;
      set_real(out, 2 * (row * results + k), plan.work[k].re / divisor);
      set_real(out, 2 * (row * results + k) + 1, sign * plan.work[k].im / divisor);
    }
  }
  return WEFT_OK;
}

evaluator *fourier_evaluator(op_id op) {
  return op == OP_DFT ? evaluate_dft : NULL;
}
