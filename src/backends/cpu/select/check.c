/* check. Threads only look for a bad element; the reference evaluator then names the first. */
#include <stdatomic.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/typed_combine.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/indexing.h"
#include "reference/access.h"
#include "reference/reference.h"

enum { LEAST_FOR_VECTORS = 128 };

typedef struct {
  const cpu_kernels *kernels;
  const tensor *input;
  const element_check *options;
  int64_t places; /* elements in a tuple, which each have a size of their own */
  atomic_bool failed;
} search;

static inline int64_t element_of(const tensor *t, int64_t at) {
  if (t->type == WEFT_INT64) return ((const int64_t *)t->data)[at];
  return t->type == WEFT_INT32 ? ((const int32_t *)t->data)[at] : int_at(t, at);
}

/* Most checks pass on one look at the least or greatest element, read as an unsigned number. */
static bool passes_at_once(const search *s, int64_t begin, int64_t end) {
  const tensor *t = s->input;
  const int bits = type_bits(t->type);
  if (s->places > 1 || (bits != 32 && bits != 64) || end - begin < LEAST_FOR_VECTORS) return false;
  const bool divides = s->options->need == NEEDS_DIVISOR;
  const data_type type = bits == 32 ? WEFT_UINT32 : WEFT_UINT64;
  uint64_t extreme;
  s->kernels->typed_combine->combine(&(typed_combination){
      divides ? COMBINE_MIN : COMBINE_MAX, type, (const char *)t->data + begin * (bits / 8),
      &extreme, 1, 0, end - begin, 1, 1});
  const uint64_t found = (uint64_t)element_int(type, &extreme, 0);
  return divides ? found != 0 : found <= INT32_MAX && found < (uint64_t)s->options->sizes.items[0];
}

/* An element is in range if its distance from the least, as an unsigned number, is small. The
 * divisors' range starts at 1 and wraps around to -1. */
static void search_tuples(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  search *s = context;
  if (passes_at_once(s, begin, end)) return;
  const tensor input = *s->input;
  const element_need need = s->options->need;
  for (int64_t place = 0, places = s->places; place < places; place++) {
    uint64_t least = 1, count = UINT64_MAX;
    if (need != NEEDS_DIVISOR) {
      const uint64_t size = (uint64_t)s->options->sizes.items[place];
      least = need == NEEDS_INDEX && type_is_signed(input.type) ? -size : 0;
      count = size - least + (need == NEEDS_LENGTH);
    }
    bool failed = false;
    for (int64_t i = begin; i < end; i++) {
      failed |= (uint64_t)element_of(&input, i * places + place) - least >= count;
    }
    if (failed) s->failed = true;
  }
}

static weft_status run_check(step_call *call) {
  const element_check *options = call->options;
  search s = {cpu_kernels_of(call->step->device), call->inputs, options,
              max_i64(options->sizes.count, 1)};
  cpu_for_ranges(call, tensor_count(s.input) / s.places, (double)s.places, search_tuples, &s);
  if (s.failed) {
    return reference_run(&(reference_call){OP_CHECK, options, 1, 1, call->inputs, call->outputs});
  }
  if (call->outputs[0].data != s.input->data) cpu_copy(call, &call->outputs[0], s.input);
  return WEFT_OK;
}

static const step_kind check_kind = {.name = "check", .run = run_check};

bool cpu_lower_check(lowering *l, const node *n) {
  if (n->op != OP_CHECK) return false;
  step *s = lowering_add_dense_step(l, &check_kind, n, 0);
  if (s) s->overwritable = 1;
  return true;
}
