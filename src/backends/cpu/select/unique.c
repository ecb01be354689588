/* unique, by sorting. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/select/ranking.h"
#include "graph/ops/selection.h"

static weft_status bind(step_call *call) {
  TRY(ranking_check_count(call->inputs[0].shape[0]));
  call->scratch_bytes = (size_t)call->inputs[0].shape[0] * 2 * sizeof(ranked);
  return WEFT_OK;
}

static inline bool opens_group(const ranked *sorted, int64_t at) {
  return at == 0 || sorted[at].key != sorted[at - 1].key;
}

/* Gives the item that opens each group the number of groups that open before it in the input. */
static void number_by_occurrence(const ranked *sorted, int64_t size, int32_t *out_numbers) {
  for (int64_t i = 0; i < size; i++) out_numbers[sorted[i].place] = opens_group(sorted, i);
  for (int32_t i = 0, groups = 0; i < size; i++) {
    const int32_t opens = out_numbers[i];
    out_numbers[i] = groups;
    groups += opens;
  }
}

static weft_status run(step_call *call) {
  const tensor *in = &call->inputs[0];
  const bool keeps_sorted = ((const unique_options *)call->options)->sorted;
  int64_t size = in->shape[0], count = 0;
  ranking r = ranking_of(call, in, false);
  r.stride = r.length = tensor_span(in, 1, in->rank);
  r.team = call;
  ranked *sorted = call->scratch;
  for (int64_t i = 0; i < size; i++) sorted[i].place = (int32_t)i;
  if (size > 0) ranking_sort(&r, sorted, sorted + size, size);
  for (int64_t i = 0; i < size; i++) count += opens_group(sorted, i);
  for (int i = 0; i < 3; i++) TRY(call->size_output(call, i, 1, i == 1 ? &size : &count));
  if (size == 0) return WEFT_OK;
  int64_t *firsts = call->outputs[0].data, *groups = call->outputs[1].data;
  int64_t *counts = call->outputs[2].data;
  int32_t *numbers = (int32_t *)(sorted + size);
  if (!keeps_sorted) number_by_occurrence(sorted, size, numbers);
  for (int64_t begin = 0, end = 0, rank = 0; begin < size; begin = end, rank++) {
    const int64_t group = keeps_sorted ? rank : numbers[sorted[begin].place];
    for (; end < size && sorted[end].key == sorted[begin].key; end++) {
      groups[sorted[end].place] = group;
    }
    firsts[group] = sorted[begin].place;
    counts[group] = end - begin;
  }
  return WEFT_OK;
}

static const step_kind unique_kind = {.name = "unique", .bind = bind, .run = run};

bool cpu_lower_unique(lowering *l, const node *n) {
  if (n->op != OP_UNIQUE) return false;
  const value *x = n->inputs.items[0];
  if (!ranking_takes(l->graph, x->type, x->shape[0])) return false;
  lowering_add_dense_step(l, &unique_kind, n, 0);
  return true;
}
