/* Random numbers. Each element's follows from its place, so threads draw the same ones as one. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/kernels/float64.h"
#include "backends/cpu/parallel/tasks.h"
#include "base/split_mix.h"
#include "reference/random.h"

enum { PIECE = 512 };

typedef struct {
  const step_call *call;
  uint64_t state;
} drawing;

static void draw_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const drawing *d = context;
  const bool normal = ((const random_options *)d->call->options)->normal;
  const tensor *out = d->call->outputs;
  double drawn[PIECE];
  float singles[PIECE];
  uint64_t rounded[PIECE];
  typed_run r = {cpu_kernels_of(d->call->step->device), NULL, rounded, {drawn}, {NULL, singles}};
  for (int64_t at = begin; at < end; at += PIECE) {
    const int64_t count = min_i64(PIECE, end - at);
    r.count = round_up(count, ELEMENT_RUN);
    r.kernels->float64->draw(d->state + (uint64_t)(at << normal) * SPLIT_MIX_STEP, normal,
                             random_uniform_bits(out->type), drawn, r.count);
    cast_run(&r, out->type, WEFT_FLOAT64);
    memcpy((char *)out->data + type_bytes(out->type, at), rounded, type_bytes(out->type, count));
  }
}

static weft_status run_random(step_call *call) {
  const random_options *options = call->options;
  const int64_t count = tensor_count(call->outputs);
  cpu_for_ranges(call, count, options->normal ? 10 : 2, draw_range,
                 &(drawing){call, random_claim(options, count)});
  return WEFT_OK;
}

static const step_kind random_kind = {.name = "random", .run = run_random};

bool cpu_lower_random(lowering *l, const node *n) {
  if (n->op != OP_RANDOM_NUMBERS) return false;
  lowering_add_dense_step(l, &random_kind, n, 0);
  return true;
}
