#include "formats/quantize/rounding.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/half.h"
#include "base/integer.h"

/* A task has so many channels, which share cache lines if they are the last axis. */
enum { TASK_CHANNELS = 16, TASK_HALVES = 1 << 16 };

typedef struct {
  const weight *weight;
  const float *importance;
} rounding_job;

static inline __attribute__((always_inline)) float element_of(const weight *w, int64_t index) {
  if (w->stored.type != WEFT_FLOAT32)
    return (float)element_real(w->stored.type, w->stored.raw, index);
  float x;
  memcpy(&x, w->stored.raw + index * (int64_t)sizeof x, sizeof x);
  return x;
}

float weight_largest(const weight *w) {
  float most = 0;
  for (int64_t i = 0; i < w->stored.count && !isnan(most); i++) {
    const float size = fabsf(element_of(w, i));
    if (!(size <= most)) most = size;
  }
  return most;
}

float weight_smallest(const weight *w) {
  float least = INFINITY;
  for (int64_t i = 0; i < w->stored.count; i++) {
    const float size = fabsf(element_of(w, i));
    if (size > 0 && size < least) least = size;
  }
  return least;
}

bool weight_is_whole(const weight *w) {
  for (int64_t i = 0; i < w->stored.count; i++) {
    if (element_of(w, i) != truncf(element_of(w, i))) return false;
  }
  return true;
}

bool weight_fits_float16(const weight *w) {
  for (int64_t i = 0; i < w->stored.count; i++) {
    if (element_of(w, i) != float16_to_float(float16_from_double(element_of(w, i)))) return false;
  }
  return true;
}

void weight_add_squares(const weight *w, double *sums) {
  const int64_t rows = w->stored.shape[0], columns = w->stored.shape[1];
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column++) {
      const double x = element_of(w, row * columns + column);
      sums[w->channel_axis == 0 ? column : row] += x * x;
    }
  }
}

/* Stores a scale in its type, and gives what was stored. One that would lose much is rounded up, so
 * that the levels still reach. */
static float store_scale(const weight *w, int64_t index, float scale) {
  const data_type type = weight_scale_type(w);
  const float least_step = type == WEFT_FLOAT16 ? 0x1p-24f : FLT_MIN;
  element_set_real(type, w->scales.data, index, fmaxf(scale, least_step));
  if (element_real(type, w->scales.data, index) < scale * 0.99f) {
    element_set_real(type, w->scales.data, index, scale + least_step);
  }
  return (float)element_real(type, w->scales.data, index);
}

/* Adding this rounds a small number to a whole one. */
#define ROUNDER 0x1.8p23f

static inline __attribute__((always_inline)) int level_of(float quotient, float low, float high) {
  quotient = quotient < low ? low : quotient;
  return (int)((quotient > high ? high : quotient) + ROUNDER - ROUNDER);
}

/* ---- float16, and one scale for each channel ---- */

static void round_halves(void *context, int64_t task, int thread) {
  (void)thread;
  const weight *w = ((const rounding_job *)context)->weight;
  for (int64_t i = task * TASK_HALVES; i < min_i64((task + 1) * TASK_HALVES, w->stored.count);
       i++) {
    ((uint16_t *)w->levels.data)[i] = float16_from_double(element_of(w, i));
  }
}

static float balanced_element(const weight *w, int64_t index) {
  if (!w->factors.data) return element_of(w, index);
  const int64_t columns = w->stored.shape[1];
  return element_of(w, index) /
         weight_factor(w, w->channel_axis == 0 ? index % columns : index / columns);
}

static void round_channels(void *context, int64_t task, int thread) {
  (void)thread;
  const weight *w = ((const rounding_job *)context)->weight;
  const int64_t channels = weight_channels(w);
  int64_t inner = 1;
  for (int axis = w->channel_axis + 1; axis < w->stored.rank; axis++)
    inner *= w->stored.shape[axis];
  for (int64_t c = task * TASK_CHANNELS; c < min_i64((task + 1) * TASK_CHANNELS, channels); c++) {
    float most = 0;
    for (int64_t run = c * inner; run < w->stored.count; run += channels * inner) {
      for (int64_t i = run; i < run + inner; i++) {
        const float size = fabsf(balanced_element(w, i));
        most = size > most ? size : most;
      }
    }
    const float factor = 1 / store_scale(w, c, most / INT8_MAX);
    for (int64_t run = c * inner; run < w->stored.count; run += channels * inner) {
      for (int64_t i = run; i < run + inner; i++) {
        ((int8_t *)w->levels.data)[i] =
            (int8_t)level_of(balanced_element(w, i) * factor, -127, 127);
      }
    }
  }
}

/* ---- Blocks ---- */

typedef float four_floats __attribute__((vector_size(16)));
typedef int32_t four_masks __attribute__((vector_size(16)));

typedef struct {
  float scale;
  int zero;
  float gain; /* how much less its weighted squared error is than that of all zeros */
} grid;

static inline __attribute__((always_inline)) four_floats pick(four_masks mask, four_floats if_true,
                                                              four_floats if_false) {
  return (four_floats)((mask & (four_masks)if_true) | (~mask & (four_masks)if_false));
}

/* Gives each element its level on this grid, and then the levels their least-squares scale. */
static grid fit_grid(const float *x, const float *importance, int64_t count, float factor,
                     int zero) {
  const four_floats low = (four_floats){0} - (float)zero, high = low + 15;
  four_floats products = {0}, squares = {0};
  for (int64_t i = 0; i < count; i += 4) {
    four_floats values, weights;
    memcpy(&values, x + i, sizeof values);
    memcpy(&weights, importance + i, sizeof weights);
    four_floats level = values * factor + ROUNDER - ROUNDER;
    level = pick(level < low, low, pick(level > high, high, level));
    products += weights * level * values;
    squares += weights * level * level;
  }
  const float product = products[0] + products[1] + products[2] + products[3];
  const float square = squares[0] + squares[1] + squares[2] + squares[3];
  return square > 0 ? (grid){product / square, zero, product * product / square} : (grid){0};
}

/* A grid that clips the extremes a little, or that the values happen to lie near, has less error
 * than the one that just spans them. */
static grid search_grid(const float *values, const float *by_depth, int64_t count, float low,
                        float high) {
  enum { SPANS = 10 };
  const float range = high - low;
  grid best = {range / 15, 8};
  if (range < FLT_MIN) return best;
  /* Scaled to keep their squares in range. Large weights tend to meet large activations. */
  float x[MOST_BLOCK], importance[MOST_BLOCK], mean_square = 0;
  for (int64_t i = 0; i < count; i++) {
    x[i] = values[i] / range;
    mean_square += x[i] * x[i] / (float)count;
  }
  for (int64_t i = 0; i < count; i++) importance[i] = by_depth[i] * (mean_square + x[i] * x[i]);
  for (int i = 0; i < SPANS; i++) {
    const float steps = 14 + 0.4f * (float)i;
    const int below = (int)floorf(7.5f - (low + high) / 2 / range * steps);
    for (int zero = below; zero <= below + 1; zero++) {
      const grid tried = fit_grid(x, importance, count, steps, (int)clamp_i64(zero, 0, 15));
      if (tried.gain > best.gain) best = (grid){tried.scale * range, tried.zero, tried.gain};
    }
  }
  return best;
}

static void round_block(const rounding_job *job, int64_t channel, int64_t block) {
  const weight *w = job->weight;
  const int64_t depth = weight_depth(w), first = block * w->block,
                index = channel * w->blocks + block;
  const int64_t count = min_i64(w->block, depth - first);
  const int64_t step = w->channel_axis == 0 ? 1 : weight_channels(w);
  const int64_t start = (w->channel_axis == 0 ? channel * depth : channel) + first * step;
  float x[MOST_BLOCK], low = 0, high = 0;
  for (int64_t i = 0; i < w->block; i++) {
    x[i] = i < count ? balanced_element(w, start + i * step) : 0;
    low = x[i] < low ? x[i] : low;
    high = x[i] > high ? x[i] : high;
  }
  uint8_t *levels = (uint8_t *)w->levels.data + index * w->block * w->bits / 8;
  if (w->bits == 8) {
    const float factor = 1 / store_scale(w, index, fmaxf(high, -low) / INT8_MAX);
    for (int64_t i = 0; i < w->block; i++)
      levels[i] = (uint8_t)(128 + level_of(x[i] * factor, -127, 127));
    return;
  }
  const grid g = search_grid(x, job->importance + first, w->block, low, high);
  const float factor = 1 / store_scale(w, index, g.scale);
  for (int64_t i = 0; i < w->block; i++) {
    const int level = g.zero + level_of(x[i] * factor, (float)-g.zero, (float)(15 - g.zero));
    levels[i / 2] |= (uint8_t)(level << (i & 1) * 4);
  }
  uint8_t *zeros = (uint8_t *)w->zeros.data + channel * ceil_div(w->blocks, 2);
  zeros[block / 2] |= (uint8_t)(g.zero << (block & 1) * 4);
}

static void round_blocks(void *context, int64_t task, int thread) {
  (void)thread;
  const rounding_job *job = context;
  const int64_t end = min_i64((task + 1) * TASK_CHANNELS, weight_channels(job->weight));
  for (int64_t block = 0; block < job->weight->blocks; block++) {
    for (int64_t c = task * TASK_CHANNELS; c < end; c++) round_block(job, c, block);
  }
}

void weight_round(const weight *w, const float *importance, const team *threads) {
  rounding_job job = {w, importance};
  if (w->form == FORM_HALVES) {
    team_run(threads, ceil_div(w->stored.count, TASK_HALVES), round_halves, &job);
  } else {
    team_run(threads, ceil_div(weight_channels(w), TASK_CHANNELS),
             w->form == FORM_BLOCKS ? round_blocks : round_channels, &job);
  }
}
