/* The step for topK where it picks a few floats from each row, as a router of experts does. */
#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/selection.h"

/* Inserting in order takes up to k moves for an element, so a larger k is left to a sort. */
enum { MOST_PICKS = 64 };

static bool is_better(float a, float b, bool largest) {
  return largest ? !(a <= b) && !isnan(b) : !(b <= a) && !isnan(a);
}

static void pick_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const top_k_options *o = call->options;
  const int64_t size = call->inputs[0].shape[o->axis], k = o->k;
  for (int64_t row = begin; row < end; row++) {
    const float *x = (const float *)call->inputs[0].data + row * size;
    float *best = (float *)call->outputs[0].data + row * k;
    int64_t *places = (int64_t *)call->outputs[1].data + row * k;
    for (int64_t i = 0; i < size; i++) {
      if (i >= k && !is_better(x[i], best[k - 1], o->largest)) continue;
      int64_t at = min_i64(i, k - 1);
      for (; at > 0 && is_better(x[i], best[at - 1], o->largest); at--) {
        best[at] = best[at - 1];
        places[at] = places[at - 1];
      }
      best[at] = x[i];
      places[at] = i;
    }
  }
}

static weft_status run(step_call *call) {
  const tensor *x = &call->inputs[0];
  cpu_for_ranges(call, tensor_span(x, 0, x->rank - 1), 4 * (double)x->shape[x->rank - 1], pick_rows,
                 call);
  return WEFT_OK;
}

static const step_kind top_k_kind = {.name = "top k", .run = run};

bool cpu_lower_top_k(lowering *l, const node *n) {
  if (n->op != OP_TOP_K) return false;
  const top_k_options *o = n->options;
  const value *x = n->inputs.items[0];
  if (x->type != WEFT_FLOAT32 || o->axis != x->rank - 1 || !dim_is_static(o->k) ||
      o->k > MOST_PICKS) {
    return false;
  }
  lowering_add_dense_step(l, &top_k_kind, n, 0);
  return true;
}
