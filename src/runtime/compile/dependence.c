#include "runtime/compile/dependence.h"

#include "backends/device.h"

static weft_status add_dims(size_list *list, int_list dims, size_set *set) {
  for (int i = 0; i < dims.count; i++) {
    if (dim_is_static(dims.items[i])) continue;
    int *place = &list->places[dim_index(dims.items[i])];
    if (*place == 0) {
      TRY_ALLOC(VECTOR_PUSH(&list->dims, dims.items[i]));
      *place = list->dims.count;
    }
    *set |= (size_set)1 << (*place - 1) % SIZE_BITS;
  }
  return WEFT_OK;
}

weft_status sizes_of_operands(size_list *list, const step *s, int begin, int end,
                              size_set *out_set) {
  *out_set = 0;
  for (int k = begin; k < end; k++) {
    const view *w = step_operand(s, k);
    TRY(add_dims(list, (int_list){w->rank, w->shape}, out_set));
    TRY(add_dims(list, (int_list){w->rank, w->strides}, out_set));
    TRY(add_dims(list, INTS(w->offset), out_set));
  }
  return WEFT_OK;
}

weft_status sizes_of_step(size_list *list, const step *s, size_set *out_set) {
  TRY(sizes_of_operands(list, s, 0, s->input_count + s->output_count, out_set));
  /* A GPU's kernels take sizes that are in none of their operands. */
  if (device_memory(s->device)) *out_set |= ANY_SIZE;
  for (const option_def *def = op_get(s->node->op)->options; def && def->name; def++) {
    TRY(add_dims(list, option_dims(def, s->node->options), out_set));
  }
  return WEFT_OK;
}

weft_status sizes_of_value(size_list *list, const value *v, size_set *out_set) {
  *out_set = 0;
  return add_dims(list, (int_list){v->rank, v->shape}, out_set);
}

void sizes_observe(const size_list *list, int item, const int64_t *binding, size_history *history) {
  int64_t now = dim_value(binding, list->dims.items[item]);
  if (now != history->values[item]) history->changed_at[item % SIZE_BITS] = history->clock + 1;
  history->values[item] = now;
}

void sizes_observe_all(const size_list *list, const int64_t *binding, size_history *history) {
  for (int i = 0; i < list->dims.count; i++) sizes_observe(list, i, binding, history);
}

size_set sizes_changed(size_history *history, uint64_t then) {
  history->clock++;
  size_set changed = ANY_SIZE;
  for (int bit = 0; bit < SIZE_BITS; bit++) {
    changed |= (size_set)(history->changed_at[bit] > then) << bit;
  }
  return changed;
}
