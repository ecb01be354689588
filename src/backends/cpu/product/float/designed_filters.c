#include "backends/cpu/product/float/designed_filters.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/product/weights.h"

/* Trained weights, even in bfloat16, pass both limits within their first hundred or so. */
enum { MOST_DISTINCT = 32, MOST_UNITS = 4096 };

/* What the weights that have been seen have in common. */
typedef struct {
  bool has_positive, has_negative;
  float largest, unit; /* `unit` is the greatest power of 2 that divides them all */
  int distinct_count;
  float distinct[MOST_DISTINCT + 1];
} weight_traits;

static float lowest_bit(float size) {
  uint32_t bits, rest;
  memcpy(&bits, &size, sizeof bits);
  if ((bits & 0x7FFFFF) == 0) return size;
  rest = bits & (bits - 1);
  float without;
  memcpy(&without, &rest, sizeof without);
  return size - without;
}

static void add_weight(weight_traits *t, float weight) {
  const float size = fabsf(weight);
  t->has_positive |= weight > 0;
  t->has_negative |= weight < 0;
  t->largest = fmaxf(t->largest, size);
  t->unit = fminf(t->unit, lowest_bit(size));
  if (t->distinct_count > MOST_DISTINCT) return;
  bool seen = false;
  for (int i = 0; i < t->distinct_count; i++) seen |= t->distinct[i] == weight;
  if (!seen) t->distinct[t->distinct_count++] = weight;
}

static bool looks_trained(const weight_traits *t) {
  return t->has_positive && t->has_negative && t->distinct_count > MOST_DISTINCT && t->unit < 1 &&
         t->largest > MOST_UNITS * t->unit;
}

static float weight_at(const tensor *filter, int64_t index) {
  float weight;
  memcpy(&weight, (const char *)filter->data + index * (int64_t)sizeof weight, sizeof weight);
  return weight;
}

/* Trained weights that were rounded to int8 have zeros, but at no tap in every channel. They are
 * many different multiples of one 127th of the largest. That step has many bits, unlike the
 * step of whole or fixed-point numbers, whose sums are exact. */
static bool column_looks_rounded(const tensor *filter, int64_t first, int64_t taps) {
  const int64_t channels = filter->shape[FILTER_CHANNELS], step = filter->strides[FILTER_CHANNELS];
  float largest = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    const int64_t at = first + tensor_offset(filter, FILTER_HEIGHT, FILTER_CHANNELS, tap);
    float most = 0;
    for (int64_t channel = 0; channel < channels; channel++) {
      const float size = fabsf(weight_at(filter, at + channel * step));
      most = size > most ? size : most;
    }
    if (most == 0) return false;
    largest = fmaxf(largest, most);
  }
  const float factor = INT8_MAX / largest;
  bool seen[2 * INT8_MAX + 1] = {0};
  for (int64_t tap = 0; tap < taps; tap++) {
    const int64_t at = first + tensor_offset(filter, FILTER_HEIGHT, FILTER_CHANNELS, tap);
    for (int64_t channel = 0; channel < channels; channel++) {
      const float level = weight_at(filter, at + channel * step) * factor + INT8_MAX;
      if (!(fabsf(level - INT8_MAX) < INT8_MAX + 0.25f)) return false;
      const int nearest = (int)(level + 0.5f);
      if (fabsf(level - (float)nearest) > 1e-3f) return false;
      seen[nearest] = true;
    }
  }
  int below = 0, above = 0;
  for (int i = 0; i < INT8_MAX; i++) {
    below += seen[i];
    above += seen[INT8_MAX + 1 + i];
  }
  const float unit = largest / INT8_MAX;
  return below > 0 && above > 0 && below + above > MOST_DISTINCT && lowest_bit(unit) < 1 &&
         unit > MOST_UNITS * lowest_bit(unit);
}

static bool column_looks_designed(const tensor *filter, int64_t column) {
  const int64_t first = tensor_offset(filter, 0, FILTER_HEIGHT, column);
  const int64_t taps = tensor_span(filter, FILTER_HEIGHT, FILTER_CHANNELS);
  weight_traits traits = {.unit = INFINITY};
  int masked_windows = 0;
  for (int64_t channel = 0; channel < filter->shape[FILTER_CHANNELS]; channel++) {
    int64_t zeros = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t at = first + channel * filter->strides[FILTER_CHANNELS] +
                   tensor_offset(filter, FILTER_HEIGHT, FILTER_CHANNELS, tap);
      const float weight = weight_at(filter, at);
      if (weight != 0) add_weight(&traits, weight);
      zeros += weight == 0;
    }
    /* Rounding to 16 bits makes a zero now and then, but hardly two. */
    if (zeros > 0 && zeros < taps && ++masked_windows > 1) {
      return !column_looks_rounded(filter, first, taps);
    }
    if (looks_trained(&traits)) return false;
  }
  /* A filter of zeros, which pruning leaves, is exact by any method. */
  return traits.distinct_count > 0;
}

bool filters_look_designed(weight_log *log, const tensor *filter, const value *source) {
  int64_t part[1 + 2 * FILTER_RANK] = {(const char *)filter->data - (const char *)source->data};
  memcpy(part + 1, filter->shape, FILTER_RANK * sizeof *part);
  memcpy(part + 1 + FILTER_RANK, filter->strides, FILTER_RANK * sizeof *part);
  const uint64_t question = hash_bytes(part, sizeof part);
  const int known = weight_log_recall(log, source, question, 2);
  if (known >= 0) return known;
  bool designed = false;
  for (int64_t column = 0; !designed && column < tensor_span(filter, 0, FILTER_HEIGHT); column++) {
    designed = column_looks_designed(filter, column);
  }
  weights_evict(filter, source);
  weight_log_note(log, source, question, designed);
  return designed;
}
