#include "reference/random.h"

#include "base/split_mix.h"
#include "reference/family.h"

uint64_t random_claim(const random_options *options, int64_t count) {
  return atomic_fetch_add(options->state, 2 * (uint64_t)count * SPLIT_MIX_STEP);
}

/* A multiple of 2^-bits in [0, 1). */
static double next_uniform(uint64_t *state, int bits) {
  uint64_t x = *state += SPLIT_MIX_STEP;
  SPLIT_MIX(x);
  return (double)(x >> (64 - bits)) / (double)(UINT64_C(1) << bits);
}

int random_uniform_bits(data_type type) {
  return type == WEFT_FLOAT64 ? 53 : type == WEFT_FLOAT32 ? 24 : type == WEFT_FLOAT16 ? 11 : 8;
}

/* Box and Muller's method. */
static double next_normal(uint64_t *state) {
  int bits = random_uniform_bits(WEFT_FLOAT64);
  double radius = sqrt(-2 * log(1 - next_uniform(state, bits)));
  return radius * cos(2 * M_PI * next_uniform(state, bits));
}

static weft_status evaluate_random(reference_call *call) {
  const random_options *options = call->options;
  const tensor *out = &call->outputs[0];
  int64_t count = tensor_count(out);
  uint64_t state = random_claim(options, count);
  int bits = random_uniform_bits(out->type);
  for (int64_t i = 0; i < count && keeps_going(i); i++) {
    set_real(out, i, options->normal ? next_normal(&state) : next_uniform(&state, bits));
  }
  return WEFT_OK;
}

evaluator *random_evaluator(op_id op) {
  return op == OP_RANDOM_NUMBERS ? evaluate_random : NULL;
}
