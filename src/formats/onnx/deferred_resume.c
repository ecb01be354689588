/* Resuming a saved walk during a run, in a graph of its own. What was saved is only read. */
#include "base/integer.h"
#include "formats/onnx/control.h"
#include "formats/onnx/deferred.h"

/* A symbol of `g` for a size of the saved graph. Sizes that were equal stay so. */
static dim carry_over(graph *g, const saved_walk *saved, dim size) {
  if (dim_is_static(size)) return size;
  const dim_expression *old = dim_lookup(saved->dims, size);
  const char *name = arena_format(g->memory, "%s#%d", old->kind == DIM_SYMBOL ? old->name : "size",
                                  dim_index(size));
  return name ? dim_symbol(g->dims, name, max_i64(old->low, 0), old->high) : 1;
}

static value *make_input(graph *g, const saved_walk *saved, int index, const tensor *given) {
  const result_type *type = &saved->input_types[index];
  knowledge need = saved->part.needs[index];
  dim shape[MAX_RANK];
  for (int axis = 0; axis < given->rank; axis++) {
    if (need != KNOW_RANK) {
      shape[axis] = given->shape[axis];
    } else if (type->rank == RANK_UNKNOWN) {
      shape[axis] = dim_data_symbol(g->dims, "size", 0, MAX_ELEMENTS);
    } else {
      shape[axis] = carry_over(g, saved, type->shape[axis]);
    }
  }
  value *input = graph_input(g, saved->input_names[index], given->type, given->rank, shape);
  return need == KNOW_VALUE ? graph_constant(g, given->type, given->rank, shape, given->data)
                            : input;
}

static void restore_frame(onnx_frame *frame, const saved_frame *saved, value *const *inputs) {
  graph *g = frame->scope.graph;
  frame->next = saved->next;
  for (const live_name *live = saved->names; live; live = live->next) {
    value_list old = onnx_parts(&live->item);
    value **parts = ARENA_NEW(g->memory, value *, old.count);
    if (graph_failed(g)) return;
    for (int i = 0; i < old.count; i++) {
      parts[i] =
          live->inputs[i] < 0 ? graph_share_constant(g, old.items[i]) : inputs[live->inputs[i]];
    }
    onnx_bind(&frame->scope, live->name, onnx_with_parts(g, live->item, parts));
  }
}

weft_status onnx_resume_walk(const deferred_part *part, const tensor *inputs, graph *g) {
  const saved_walk *saved = (const saved_walk *)part;
  const graph_proto *body = saved->frames[0].body;
  value **values = ARENA_NEW(g->memory, value *, saved->input_count);
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, body->output_count);
  TRY(graph_take_status(g));
  for (int i = 0; i < saved->input_count; i++) values[i] = make_input(g, saved, i, &inputs[i]);

  struct onnx_progress progress = {.deferrals = saved->deferrals};
  onnx_scope outermost = {g, saved->model, .progress = &progress};
  onnx_walk walk;
  onnx_walk_begin(&walk, &outermost, body, saved->forms);
  for (int i = 0; i < saved->frame_count; i++) {
    if (i > 0) onnx_walk_enter(&walk, saved->frames[i].body);
    restore_frame(&walk.frames[i], &saved->frames[i], values);
  }
  TRY(onnx_walk_finish(&walk, results));
  for (int i = 0; i < body->output_count; i++) {
    if (!saved->pending[i]) continue;
    const char *name = body->outputs[i].name;
    onnx_output_parts(g, name, onnx_conform(g, results[i], saved->forms[i]));
    TRY(error_context(graph_take_status(g), "output '%s'", name));
  }
  return WEFT_OK;
}
