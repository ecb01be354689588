#include "graph/ops/numerical.h"
#include "reference/family.h"

/* SplitMix64, whose state only counts, so that concurrent runs can each claim a range of it. */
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

evaluator *random_evaluator(op_id op) {
  return op == OP_RANDOM_NUMBERS ? evaluate_random : NULL;
}
