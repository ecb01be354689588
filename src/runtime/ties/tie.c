/* Making ties, and finding out which kind each can be. */
#include <inttypes.h>

#include "graph/ops/control.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "runtime/execute/execution_state.h"

static int outputs_in(const plan *p, int buffer) {
  int count = 0;
  for (int i = 0; i < p->graph->outputs.count; i++) count += p->outputs[i].buffer == buffer;
  return count;
}

/* Finds who reads and who writes the tie's two buffers. Gives the input's number of readers. */
static weft_status find_users(const plan *p, tie *t, int *out_past_readers) {
  *out_past_readers = 0;
  t->present.step = -1;
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    for (int k = 0; k < s->input_count + s->output_count; k++) {
      int buffer = p->steps.items[i].buffers[k];
      if (buffer == t->input) {
        t->past = (operand_place){i, k};
        ++*out_past_readers;
      } else if (buffer == p->outputs[t->output].buffer && k >= s->input_count) {
        t->present = (operand_place){i, k};
      } else if (buffer == p->outputs[t->output].buffer) {
        TRY_ALLOC(VECTOR_PUSH(&t->readers, (operand_place){i, k}));
        t->copiers += s->node->op != OP_ATTENTION;
      }
    }
  }
  return WEFT_OK;
}

static bool can_hand_down(const step *s, const tie *t) {
  if (t->readers.count > 0) return false;
  if (s->node->op == OP_IF) return t->past.operand > 0;
  return s->node->op == OP_DEFERRED &&
         ((const deferred_options *)s->node->options)->part->needs[t->past.operand] != KNOW_VALUE;
}

static bool can_extend(const plan *p, const step *s, const tie *t) {
  bool can = s->kind->extends_input && t->past.operand == 0 && s->input_count > 1;
  for (int i = 0; can && i < t->readers.count; i++) {
    operand_place at = t->readers.items[i];
    can = at.operand < 32 && p->steps.items[at.step].step->kind->strided_inputs >> at.operand & 1;
  }
  return can;
}

static void extend(execution *e, const step *s, tie *t) {
  t->kind = TIE_EXTENDED;
  t->axis =
      s->node->op == OP_CONCAT ? (int)((const axis_options *)s->node->options)->axis : CACHE_AXIS;
  t->past_rows = s->inputs[0].shape[t->axis];
  t->present_rows = s->outputs[0].shape[t->axis];
  t->read_whole = true;
  for (int i = 0; i < t->readers.count; i++) {
    operand_place at = t->readers.items[i];
    t->read_whole &=
        view_same_layout(&e->plan->steps.items[at.step].step->inputs[at.operand], &s->outputs[0]);
  }
  e->steps[t->past.step].extends = t;
}

static weft_status classify(execution *e, tie *t) {
  const plan *p = e->plan;
  const plan_output *output = &p->outputs[t->output];
  int past_readers;
  TRY(find_users(p, t, &past_readers));
  t->is_read = past_readers > 0 || outputs_in(p, t->input) > 0;
  if (past_readers != 1 || t->past.step != t->present.step || outputs_in(p, t->input) > 0 ||
      outputs_in(p, output->buffer) > 1) {
    return WEFT_OK;
  }
  const step *s = p->steps.items[t->past.step].step;
  if (!view_same_layout(&s->inputs[t->past.operand], &p->inputs[t->input]) ||
      !view_same_layout(&output->view, &s->outputs[t->present.operand - s->input_count])) {
    return WEFT_OK;
  }
  if (can_hand_down(s, t)) {
    t->kind = TIE_HANDED_DOWN;
  } else if (can_extend(p, s, t)) {
    extend(e, s, t);
  }
  if (t->kind != TIE_SWAPPED) e->buffers[output->buffer].tie = t;
  return WEFT_OK;
}

static weft_status add_tie(execution *e, int output, int input, tied_state *shared) {
  tie *t = ARENA_NEW(&e->memory, tie, 1);
  TRY_ALLOC(t);
  *t = (tie){shared ? shared : ARENA_NEW(&e->memory, tied_state, 1), input, output,
             .blank = !shared};
  TRY_ALLOC(t->state);
  weft_status status = classify(e, t);
  if (status != WEFT_OK) {
    VECTOR_FREE(&t->readers);
    return status;
  }
  e->input_ties[input] = e->outputs[output].tie = t;
  e->outputs[output].given = NULL;
  bind_forget(e);
  e->has_ties = true;
  e->has_outputs = false;
  return WEFT_OK;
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

weft_status execution_tie(execution *e, int output, int input) {
  graph *g = e->plan->graph;
  const port *from = &g->outputs.items[output], *to = &g->inputs.items[input];
  weft_status status = check_alike(from, to);
  if (e->outputs[output].tie || e->input_ties[input]) {
    status = error_set(WEFT_INVALID_STATE_ERROR, "the %s is tied already",
                       e->input_ties[input] ? "input" : "output");
  }
  TRY(error_context(status, "cannot tie output '%s' to input '%s'", from->name, to->name));
  return add_tie(e, output, input, NULL);
}

weft_status execution_hand_down_ties(const step_call *call, execution *child, int first_input) {
  const execution *e = call->execution;
  for (int i = 0; e->has_ties && i < e->plan->graph->inputs.count; i++) {
    const tie *t = e->input_ties[i];
    if (!t || t->kind != TIE_HANDED_DOWN || t->past.step != e->running_step) continue;
    int input = t->past.operand - first_input;
    if (child->input_ties[input]) continue;
    TRY(add_tie(child, t->present.operand - call->step->input_count, input, t->state));
  }
  return WEFT_OK;
}

void ties_destroy(execution *e) {
  for (int i = 0; e->has_ties && i < e->plan->graph->inputs.count; i++) {
    tie *t = e->input_ties[i];
    if (!t) continue;
    if (!e->parent) state_free(t->state);
    VECTOR_FREE(&t->readers);
  }
}

bool execution_input_is_tied(const execution *e, int index) {
  return e->input_ties[index] != NULL;
}

int execution_tied_input(const execution *e, int output) {
  return e->outputs[output].tie ? e->outputs[output].tie->input : -1;
}

weft_status execution_set_state(execution *e, int input, const tensor *source) {
  tie *t = e->input_ties[input];
  TRY(execution_check_input(e, input, source));
  TRY(state_assign(t->state, source));
  t->blank = e->inputs_bound = false;
  return execution_set_input(e, input, &t->state->now);
}

weft_status execution_state(const execution *e, int input, const tensor **out_tensor) {
  const tie *t = e->input_ties[input];
  if (t->blank) {
    return error_set(WEFT_INVALID_STATE_ERROR, "input '%s' has no state until a run succeeds",
                     e->plan->graph->inputs.items[input].name);
  }
  const tensor *now = &t->state->now;
  bound_output *output = &e->outputs[t->output];
  TRY_ALLOC(memory_reserve(&output->block, tensor_bytes(now)));
  state_read(t->state, output->block);
  output->tensor = tensor_dense(now->type, now->rank, now->shape, output->block);
  *out_tensor = &output->tensor;
  return WEFT_OK;
}

void execution_reset_state(execution *e) {
  for (int i = 0; i < e->plan->graph->inputs.count; i++) {
    if (e->input_ties[i]) e->input_ties[i]->blank = true;
  }
  e->inputs_bound = e->has_outputs = false;
}
