/* lookup and countNgrams, with their elements or rows shared among the threads. */
#include "graph/lookup.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/strings.h"
#include "reference/text/ngrams.h"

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

static void count_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  ngram_count_rows(call->options, call->inputs, begin, end, call->outputs->data);
}

static weft_status run_ngrams(step_call *call) {
  const ngram_options *options = call->options;
  const double searches = (double)call->inputs->shape[1] * (double)(options->most_skipped + 1);
  cpu_for_ranges(call, call->inputs->shape[0], 20 * searches + (double)options->columns / 4,
                 count_rows, call);
  return WEFT_OK;
}

static const step_kind ngrams_kind = {.name = "n-grams", .run = run_ngrams};

bool cpu_lower_lookup(lowering *l, const node *n) {
  if (n->op != OP_LOOKUP && n->op != OP_COUNT_NGRAMS) return false;
  lowering_add_dense_step(l, n->op == OP_LOOKUP ? &lookup_kind : &ngrams_kind, n, 0);
  return true;
}
