#include "backends/cpu/product/int8/form.h"

#include <stdlib.h>

#include "backends/cpu/kernels/int8_guard.h"
#include "backends/cpu/product/int8/limits.h"
#include "backends/cpu/product/weights.h"

enum { SAMPLED_PAIRS = 4096 };

/* With weights that are smaller on average, their guard has runs and few repairs. Fewer columns do
 * not repay a copy of each row. */
enum { LEAST_LIMITED_WEIGHT = 16, LEAST_LIMITED_COLUMNS = 48 };

/* The questions that the weight log answers. ASKS_SAMPLE has the weights' zero point added, as its
 * answer depends on that. */
enum { ASKS_RANGE, ASKS_SAMPLE };

static void byte_range(const lowering *l, const value *v, int *out_least, int *out_most) {
  enum { LEVELS = UINT8_MAX + 1 };
  const int known = weight_log_recall(l->log, v, ASKS_RANGE, LEVELS * LEVELS);
  if (known >= 0) {
    *out_least = known / LEVELS;
    *out_most = known % LEVELS;
    return;
  }
  const tensor t = value_tensor(v);
  cpu_kernels_of(l->device)->bytes->range(t.data, tensor_count(&t), flip_of(v->type), out_least,
                                          out_most);
  weight_log_note(l->log, v, ASKS_RANGE, *out_least * LEVELS + *out_most);
  constant_evict(v);
}

/* Counts over a sample of the weights less their zero point. A sample is enough to choose a form
 * by, since every form gives exact sums. */
typedef struct {
  int64_t pairs, saturating, magnitudes;
} weight_sample;

static weight_sample sample_weights(const value *weights, int zero) {
  tensor t = value_tensor(weights);
  const uint8_t *x = t.data, flip = flip_of(t.type);
  const int64_t pairs = tensor_count(&t) / 2;
  weight_sample sample = {0};
  for (int64_t i = 0; i < pairs; i += 1 + pairs / SAMPLED_PAIRS, sample.pairs++) {
    const int first = (x[2 * i] ^ flip) - zero, second = (x[2 * i + 1] ^ flip) - zero;
    sample.saturating += abs(first + second) > 2 * SMALL_WEIGHT;
    sample.magnitudes += abs(first) + abs(second);
  }
  return sample;
}

/* An input whose zero point is its type's least, as after a ReLU, has mostly small bytes. */
static bool can_limit_input(const int8_product *p) {
  const value *zero = p->input_zero;
  const int64_t *size = p->filter.shape;
  if (zero && !zero->data) return false;
  return (zero ? element_int(zero->type, zero->data, 0) : 0) == -flip_of(p->input.base->type) &&
         size[FILTER_CHANNELS] % (RUN_MULTIPLE * UNIT_BYTES) == 0 &&
         size[FILTER_COLUMNS] >= LEAST_LIMITED_COLUMNS &&
         tensor_span(&p->filter, FILTER_HEIGHT, FILTER_RANK) <= MOST_LIMITED_UNITS * UNIT_BYTES;
}

/* For weights that can saturate a pair of products. */
static unit_form form_of_large_weights(const lowering *l, const int8_product *p, int zero) {
  enum { ARE_LARGE = 1, OFTEN_SATURATE = 2, ANSWERS = 4 };
  int traits = weight_log_recall(l->log, p->weights, ASKS_SAMPLE + zero, ANSWERS);
  if (traits < 0) {
    const weight_sample sample = sample_weights(p->weights, zero);
    const int lanes = cpu_kernels_of(l->device)->lanes;
    traits = sample.magnitudes >= 2 * sample.pairs * LEAST_LIMITED_WEIGHT ? ARE_LARGE : 0;
    /* A vector has two pairs in each lane. Widening all costs the same as repairing a third. */
    if (sample.saturating * 2 * lanes * 5 > sample.pairs * 2) traits |= OFTEN_SATURATE;
    weight_log_note(l->log, p->weights, ASKS_SAMPLE + zero, traits);
    constant_evict(p->weights);
  }
  if (traits & ARE_LARGE && can_limit_input(p)) return UNIT_LIMITED_QUADS;
  return traits & OFTEN_SATURATE ? UNIT_PAIRS : UNIT_GUARDED_QUADS;
}

void int8_choose_form(const lowering *l, int8_step *q) {
  const int8_product *p = &q->product;
  q->form = cpu_kernels_of(l->device)->int8_gemm->best_form();
  if (q->form == UNIT_PAIRS) return;
  int least, most, least_zero = flip_of(p->weights->type), most_zero = least_zero;
  byte_range(l, p->weights, &least, &most);
  if (p->zeros) byte_range(l, p->zeros, &least_zero, &most_zero);
  least -= most_zero;
  most -= least_zero;
  q->small_weights = least >= -SMALL_WEIGHT && most <= SMALL_WEIGHT;
  if (least < INT8_MIN || most > INT8_MAX) {
    q->form = UNIT_PAIRS;
  } else if (q->form == UNIT_GUARDED_QUADS && !q->small_weights) {
    q->form = form_of_large_weights(l, p, least_zero);
  }
}
