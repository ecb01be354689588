/* lookup, with its elements shared among the threads. */
#include "graph/lookup.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/strings.h"

static void find_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  key_table_find_range(((const prepared_options *)call->options)->prepared, call->inputs->data,
                       begin, end, call->outputs->data);
}

static weft_status run(step_call *call) {
  const double cycles = call->inputs->type == WEFT_STRING ? 50 : 8;
  cpu_for_ranges(call, tensor_count(call->outputs), cycles, find_range, call);
  return WEFT_OK;
}

static const step_kind lookup_kind = {.name = "lookup", .run = run};

bool cpu_lower_lookup(lowering *l, const node *n) {
  if (n->op != OP_LOOKUP) return false;
  lowering_add_dense_step(l, &lookup_kind, n, 0);
  return true;
}
