#include "api/variant_choice.h"

#include <stdio.h>

#include "runtime/execute/handover.h"

weft_status variant_choice_open(variant_choice *c, const plan *main_plan, size_variants *variants) {
  TRY(execution_create(main_plan, NULL, &c->all[0]));
  c->current = c->all[0];
  c->variants = variants;
  if (!variants) return WEFT_OK;
  c->scratch = memory_alloc_zeroed((size_t)size_variants_scratch_count(variants), sizeof(int64_t));
  TRY_ALLOC(c->scratch);
  return WEFT_OK;
}

void variant_choice_close(variant_choice *c) {
  for (int i = 0; i < MAX_SIZE_PLANS; i++) execution_destroy(c->all[i]);
  memory_free(c->scratch);
}

static weft_status move_to(variant_choice *c, int index) {
  if (index == c->index) return WEFT_OK;
  execution *from = c->current;
  TRY(handover_copy(c->all[index], from));
  c->current = c->all[index];
  c->index = index;
  handover_cancellation(c->all[index], from);
  return WEFT_OK;
}

/* Puts the main plan's own complaint about the inputs before the thread's message. */
static weft_status refuse(variant_choice *c, weft_status status) {
  if (status == WEFT_OUT_OF_MEMORY_ERROR || status == WEFT_ABORT_ERROR) return status;
  char cause[ERROR_MESSAGE_SIZE];
  (void)snprintf(cause, sizeof cause, "%s", weft_error_message());
  TRY(move_to(c, 0));
  const weft_status refusal = handover_check_inputs(c->current);
  if (refusal == WEFT_OK) return error_set(status, "%s", cause);
  return error_set(refusal, "%s; with those sizes apart, %s", weft_error_message(), cause);
}

weft_status variant_choice_update(variant_choice *c) {
  if (!c->variants) return WEFT_OK;
  execution *e = c->current;
  if (size_variants_fits(c->variants, 0, e, c->scratch)) return move_to(c, 0);
  if (c->index > 0 && size_variants_fits(c->variants, c->index, e, c->scratch)) return WEFT_OK;
  int index;
  const plan *p;
  execution_begin_watch(e);
  const weft_status status =
      execution_end_watch(e, size_variants_find(c->variants, e, c->scratch, &index, &p));
  if (status != WEFT_OK) return refuse(c, status);
  if (!c->all[index]) TRY(execution_create(p, NULL, &c->all[index]));
  return move_to(c, index);
}

weft_status variant_choice_explain(variant_choice *c, weft_status status) {
  return c->index > 0 && status == WEFT_TYPE_ERROR ? refuse(c, status) : status;
}

/* A run may move to another execution meanwhile. */
void variant_choice_cancel(variant_choice *c) {
  for (execution *told = NULL; told != c->current;) {
    told = c->current;
    execution_cancel(told);
  }
}

void variant_choice_trim(variant_choice *c) {
  for (int i = 0; i < MAX_SIZE_PLANS; i++) {
    if (c->all[i]) execution_trim(c->all[i], i == c->index);
  }
}
