#include "runtime/ties/tie_set.h"

#include <inttypes.h>

weft_status tie_set_create(const plan *p, arena *memory, tie_set *out_set) {
  *out_set = (tie_set){p};
  TRY_ALLOC(out_set->of_input = ARENA_NEW(memory, tie *, p->graph->inputs.count));
  TRY_ALLOC(out_set->of_output = ARENA_NEW(memory, tie *, p->graph->outputs.count));
  return WEFT_OK;
}

void tie_set_free(tie_set *set) {
  for (int i = 0; i < set->all.count; i++) tie_destroy(set->all.items[i]);
  VECTOR_FREE(&set->all);
}

static weft_status check_alike(const port *output, const port *input) {
  const value *from = output->value, *to = input->value;
  if (from->type != to->type) {
    return error_set(WEFT_TYPE_ERROR, "the output has type %s, expected %s", type_name(from->type),
                     type_name(to->type));
  }
  if (from->rank == RANK_UNKNOWN || to->rank == RANK_UNKNOWN) return WEFT_OK;
  if (from->rank != to->rank) {
    return error_set(WEFT_TYPE_ERROR, "the output has rank %d, expected %d", from->rank, to->rank);
  }
  for (int axis = 0; axis < to->rank; axis++) {
    dim found = from->shape[axis], expected = to->shape[axis];
    if (!dims_are_static(INTS(found, expected)) || found == expected) continue;
    return error_set(WEFT_TYPE_ERROR,
                     "the output has size %" PRId64 " on axis %d, expected %" PRId64, found, axis,
                     expected);
  }
  return WEFT_OK;
}

weft_status tie_set_check(const tie_set *set, int output, int input) {
  const graph *g = set->plan->graph;
  const port *from = &g->outputs.items[output], *to = &g->inputs.items[input];
  weft_status status = check_alike(from, to);
  if (set->of_output[output] || set->of_input[input]) {
    status = error_set(WEFT_INVALID_STATE_ERROR, "the %s is tied already",
                       set->of_input[input] ? "input" : "output");
  }
  return error_context(status, "cannot tie output '%s' to input '%s'", from->name, to->name);
}

weft_status tie_set_add(tie_set *set, int output, int input, tied_state *shared, tie **out_tie) {
  tie *t = NULL;
  TRY(tie_create(set->plan, output, input, shared, &t));
  if (!VECTOR_PUSH(&set->all, t)) {
    tie_destroy(t);
    return WEFT_OUT_OF_MEMORY_ERROR;
  }
  *out_tie = set->of_input[input] = set->of_output[output] = t;
  return WEFT_OK;
}
