#include "formats/quantize/balance.h"

#include <math.h>
#include <stdlib.h>

#include "formats/quantize/rounding.h"

/* The factors cost a product at run time, so one must be smaller than these to be worth it. */
#define NOTABLE_BY_GAIN (1.0f / 3)
#define NOTABLE_BY_WEIGHTS (1.0f / 16)
/* A large gain may only make up for a small input, so it is trusted no further than this. */
#define LEAST_BY_GAIN (1.0f / 16)
#define LEAST_BY_WEIGHTS 0x1p-40f

static double square_at(const weight *vector, int64_t depth, int64_t index) {
  if (!vector || vector->stored.count != depth) return 0;
  return pow(element_real(vector->stored.type, vector->stored.raw, index), 2);
}

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Brings a normalisation's large channels down to the median. Gives whether that matters. */
static bool factors_by_gain(arena *memory, const weight *w, float *factors) {
  const int64_t depth = weight_depth(w);
  for (int64_t k = 0; k < depth; k++) {
    factors[k] =
        (float)sqrt(square_at(w->input.gain, depth, k) + square_at(w->input.bias, depth, k));
    if (!isfinite(factors[k])) return false;
  }
  float *sorted = arena_copy(memory, factors, (size_t)depth, sizeof *sorted);
  if (!sorted) return false;
  qsort(sorted, (size_t)depth, sizeof *sorted, compare_floats);
  const float median = sorted[depth / 2];
  for (int64_t k = 0; k < depth; k++) {
    factors[k] = factors[k] > median ? fmaxf(median / factors[k], LEAST_BY_GAIN) : 1;
  }
  return median < NOTABLE_BY_GAIN * sorted[depth - 1];
}

/* Raises the depths that have small weights throughout, as those of raw features in large units do,
 * to the usual size. Gives whether that matters. */
static bool factors_by_weights(arena *memory, const weight *w, float *factors) {
  const int64_t depth = weight_depth(w);
  double *sizes = ARENA_NEW(memory, double, depth), mean = 0;
  if (!sizes) return false;
  weight_add_squares(w, sizes);
  for (int64_t k = 0; k < depth; k++) mean += sizes[k] / (double)depth;
  bool matters = false;
  for (int64_t k = 0; k < depth; k++) {
    factors[k] = sizes[k] < mean ? fmaxf((float)sqrt(sizes[k] / mean), LEAST_BY_WEIGHTS) : 1;
    matters |= sizes[k] > 0 && factors[k] < NOTABLE_BY_WEIGHTS;
  }
  return matters;
}

float *balance_factors(arena *memory, const weight *w) {
  /* 16-bit floats lack the range, and any matrix needs some room to grow. */
  if (w->stored.rank != 2 || w->form == FORM_HALVES || weight_scale_type(w) != WEFT_FLOAT32 ||
      weight_largest(w) > 0x1p100f) {
    return NULL;
  }
  float *factors = ARENA_NEW(memory, float, weight_depth(w));
  if (!factors) return NULL;
  /* After a normalisation, small weights mark unused channels as often as large ones. At 4 bits,
   * the error of the activations is the lesser one. */
  const bool matters =
      w->uses == USE_PRODUCT && w->input.is_normalized
          ? w->form == FORM_BLOCKS && w->bits == 8 && factors_by_gain(memory, w, factors)
          : factors_by_weights(memory, w, factors);
  return matters ? factors : NULL;
}

/* Makes each relative to their mean, and no less than a tenth of it; or 1, if they have none. */
static void normalize_squares(double *squares, int64_t count) {
  double mean = 0;
  for (int64_t k = 0; k < count; k++) mean += squares[k] / (double)count;
  for (int64_t k = 0; k < count; k++) {
    squares[k] = mean > 0 && isfinite(mean) ? 0.1 + squares[k] / mean : 1;
  }
}

/* An error in a weight counts as much as the square of the activation that it meets. That grows
 * with a normalisation's scale, and training leaves small weights where activations are large. */
float *balance_importance(arena *memory, const weight *w) {
  const int64_t depth = weight_depth(w);
  float *importance = ARENA_NEW(memory, float, w->blocks * w->block);
  double *gains = ARENA_NEW(memory, double, depth), *sizes = ARENA_NEW(memory, double, depth);
  if (!importance || !gains || !sizes) return NULL;
  if (w->uses & USE_PRODUCT) weight_add_squares(w, sizes);
  for (int64_t k = 0; k < depth; k++) {
    const double square = pow(weight_factor(w, k), 2);
    gains[k] = square_at(w->input.gain, depth, k) * square;
    sizes[k] /= square;
  }
  normalize_squares(gains, depth);
  normalize_squares(sizes, depth);
  for (int64_t k = 0; k < depth; k++) importance[k] = (float)(gains[k] / sizes[k]);
  return importance;
}
