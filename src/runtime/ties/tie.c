/* Finding out which kind a tie can be, and taking its state through a run. */
#include "runtime/ties/tie.h"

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
        t->copiers += !s->kind->reduces_strided_inputs;
      }
    }
  }
  return WEFT_OK;
}

static bool can_hand_down(const step *s, const tie *t) {
  return t->readers.count == 0 && s->kind->nested_input &&
         s->kind->nested_input(s, t->past.operand) >= 0;
}

static bool can_extend(const plan *p, const step *s, const tie *t) {
  bool can = s->kind->extends_input && t->past.operand == 0 && s->input_count > 1;
  for (int i = 0; can && i < t->readers.count; i++) {
    operand_place at = t->readers.items[i];
    can = at.operand < 32 && p->steps.items[at.step].step->kind->strided_inputs >> at.operand & 1;
  }
  return can;
}

/* Whether `part` is the first so many rows of `whole`, which may be all. */
static bool reads_first_rows(const view *part, const view *whole, int axis) {
  view stretched = *part;
  if (part->rank == whole->rank) stretched.shape[axis] = whole->shape[axis];
  return view_same_layout(&stretched, whole);
}

static void extend(const plan *p, const step *s, tie *t) {
  t->kind = TIE_EXTENDED;
  t->axis = s->kind->extends_input->axis(s->node);
  t->past_rows = s->inputs[0].shape[t->axis];
  t->present_rows = s->outputs[0].shape[t->axis];
  /* The size of another output may follow the length too. */
  t->read_whole = s->output_count == 1;
  for (int i = 0; i < t->readers.count; i++) {
    operand_place at = t->readers.items[i];
    t->read_whole &=
        reads_first_rows(&p->steps.items[at.step].step->inputs[at.operand], s->outputs, t->axis);
  }
}

static weft_status classify(const plan *p, tie *t) {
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
    extend(p, s, t);
  }
  return WEFT_OK;
}

weft_status tie_create(const plan *p, int output, int input, tied_state *shared, tie **out_tie) {
  *out_tie = NULL;
  tie *t = memory_alloc_zeroed(1, sizeof *t);
  TRY_ALLOC(t);
  *t = (tie){p, shared ? shared : &t->own_state, input, output, .blank = !shared};
  weft_status status = classify(p, t);
  if (status == WEFT_OK) {
    *out_tie = t;
  } else {
    tie_destroy(t);
  }
  return status;
}

void tie_destroy(tie *t) {
  if (!t) return;
  state_free(&t->own_state);
  VECTOR_FREE(&t->readers);
  memory_free(t);
}

/* The size that a blank state has on an axis: one that the model requires, or else 0. */
static int64_t blank_size(const tie *t, const int64_t *binding, int axis) {
  const graph *g = t->plan->graph;
  const value *next = g->outputs.items[t->output].value;
  dim d = g->inputs.items[t->input].value->shape[axis];
  int64_t size = dim_value(binding, d);
  if (size == DIM_UNBOUND && axis < next->rank && dim_is_static(next->shape[axis])) {
    size = next->shape[axis];
  }
  for (int i = 0; size == DIM_UNBOUND && i < g->checks.count; i++) {
    const dim_check *check = &g->checks.items[i];
    if (check->kind != CHECK_EQUAL || (check->found != d && check->expected != d)) continue;
    size = dim_value(binding, check->found == d ? check->expected : check->found);
  }
  return size == DIM_UNBOUND ? 0 : size;
}

weft_status tie_fill_blank(tie *t, const int64_t *binding) {
  const port *input = &t->plan->graph->inputs.items[t->input];
  const value *v = input->value;
  if (v->rank == RANK_UNKNOWN) {
    return error_set(WEFT_TYPE_ERROR, "tied input '%s' has no known rank, so it must be set first",
                     input->name);
  }
  int64_t shape[MAX_RANK], count;
  for (int axis = 0; axis < v->rank; axis++) shape[axis] = blank_size(t, binding, axis);
  TRY(shape_count(v->rank, shape, &count));
  const tensor zeros = tensor_dense(v->type, v->rank, shape, NULL);
  return state_assign(t->state, &zeros);
}

weft_status tie_begin_run(tie *t) {
  return t->kind == TIE_SWAPPED && t->is_read ? state_make_dense(t->state) : WEFT_OK;
}

void *tie_output_memory(tie *t, size_t bytes) {
  if (t->capacity > 0) return t->state->block;
  t->state->copied += bytes;
  return memory_reserve(&t->state->spare, bytes);
}

void tie_stage(tie *t, const tensor *present) {
  if (t->kind != TIE_HANDED_DOWN) t->state->next = *present;
}

size_t tie_end_run(tie *t, bool succeeded) {
  const size_t copied = t->state->copied;
  t->state->copied = 0;
  if (succeeded) {
    state_commit(t->state);
    t->blank = false;
  } else {
    state_roll_back(t->state);
  }
  return copied;
}
