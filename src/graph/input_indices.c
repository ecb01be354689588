#include "graph/input_indices.h"

#include <inttypes.h>

#include "graph/family.h"

enum { MAX_LOOK_BACK = 8 };

struct index_requirement {
  const struct index_requirement *previous;
  int input;
  int_list sizes;
  const char *label;
};

static bool keeps_elements(const node *n) {
  if (n->op != OP_CAST) return n->op == OP_RESHAPE || n->op == OP_IDENTITY;
  return n->inputs.items[0]->type == WEFT_INT32 && n->outputs.items[0]->type == WEFT_INT64;
}

/* The position of the input that `v` is, in any shape, or -1. A reader makes a graph's inputs one
 * after another, so their ids are consecutive. */
static int source_input(const graph *g, const value *v) {
  for (int i = 0; i < MAX_LOOK_BACK && v->producer && keeps_elements(v->producer); i++) {
    v = v->producer->inputs.items[0];
  }
  int input = g->inputs.count > 0 ? v->id - g->inputs.items[0].value->id : -1;
  return input >= 0 && input < g->inputs.count && g->inputs.items[input].value == v ? input : -1;
}

void graph_require_indices(graph *g, const value *indices, int_list sizes) {
  if (graph_failed(g) || g != &g->family->root || !type_is_signed(indices->type)) return;
  struct index_requirement added = {g->family->last_index_requirement, source_input(g, indices),
                                    sizes, g->label};
  if (added.input < 0) return;
  added.sizes.items = arena_copy(g->memory, sizes.items, sizes.count, sizeof *sizes.items);
  g->family->last_index_requirement = arena_copy(g->memory, &added, 1, sizeof added);
}

weft_status graph_check_indices(const graph *g, const tensor *inputs, const int64_t *binding) {
  for (const struct index_requirement *r = g->family->last_index_requirement; r; r = r->previous) {
    const tensor *t = &inputs[r->input];
    int axis = 0;
    for (int64_t i = 0, count = tensor_count(t); i < count; i++) {
      int64_t size = dim_value(binding, r->sizes.items[axis]);
      int64_t index = element_int(t->type, t->data, i);
      if (++axis == r->sizes.count) axis = 0;
      if (size == DIM_UNBOUND || size <= 1 || (index >= -size && index < size)) continue;
      return error_set(WEFT_TYPE_ERROR,
                       "element %" PRId64 " of input '%s' is %" PRId64
                       ", but node '%s' takes an index from %" PRId64 " to %" PRId64,
                       i, g->inputs.items[r->input].name, index, r->label, -size, size - 1);
    }
  }
  return WEFT_OK;
}
