/* Saving a walk: what is live becomes the inputs of a deferred node. */
#include "formats/onnx/deferred.h"

#include <string.h>

/* Each deferred part runs the next, so this bounds the depth of the stack. */
enum { MAX_DEFERRALS = 200 };

static bool is_known(const value *v, knowledge level) {
  if (level == KNOW_VALUE) return v->data != NULL;
  return level == KNOW_SHAPE ? value_is_static(v) : v->rank != RANK_UNKNOWN;
}

/* The tensor in input `index` that the node wants to know more of, or NULL. The value of a packed
 * sequence stands for its table alone. */
static const value *wanted_tensor(const onnx_node *n, int index, knowledge *out_level) {
  bool wants_value = n->inputs_needed >> index & 1, wants_shape = n->shapes_needed >> index & 1;
  *out_level = wants_value ? KNOW_VALUE : KNOW_SHAPE;
  if (!wants_value && !wants_shape) return NULL;
  onnx_item item = onnx_lookup(n->scope, n->proto->inputs.items[index]);
  const value *v = item.tensor;
  if (item.container && item.container->packed) v = item.container->parts.items[PACKED_TABLE];
  return v && !is_known(v, *out_level) ? v : NULL;
}

bool onnx_can_defer(const onnx_node *n) {
  if (!n->deferred) return false;
  knowledge level = KNOW_RANK;
  for (int i = 0; i < n->proto->inputs.count && i < ONNX_TRACKED; i++) {
    if (wanted_tensor(n, i, &level)) return true;
  }
  for (int i = 0; i < n->proto->reads.count; i++) {
    onnx_item item = onnx_lookup(n->scope, n->proto->reads.items[i]);
    value_list parts = onnx_parts(&item);
    for (int k = 0; k < parts.count; k++) {
      if (!is_known(parts.items[k], KNOW_RANK)) return true;
    }
  }
  return false;
}

typedef struct {
  graph *graph;
  VECTOR(value *) inputs, constants;
  map input_numbers; /* by value id */
} saver;

/* Finds or adds the input for `v`. */
static weft_status number_input(saver *s, value *v, int *out_number) {
  const int *known = map_get(&s->input_numbers, &v->id, sizeof v->id);
  *out_number = known ? *known : s->inputs.count;
  if (known) return WEFT_OK;
  TRY_ALLOC(VECTOR_PUSH(&s->inputs, v) &&
            map_put(&s->input_numbers, &v->id, sizeof v->id, out_number));
  return WEFT_OK;
}

static weft_status save_name(saver *s, const char *name, onnx_item item, saved_frame *frame) {
  graph *g = s->graph;
  value_list parts = onnx_parts(&item);
  live_name *live = ARENA_NEW(g->memory, live_name, 1);
  int *inputs = ARENA_NEW(g->memory, int, parts.count);
  value **kept = ARENA_NEW(g->memory, value *, parts.count);
  TRY(graph_take_status(g));
  for (int i = 0; i < parts.count; i++) {
    kept[i] = parts.items[i];
    inputs[i] = -1;
    if (kept[i]->data) {
      /* A value that no node reads is one that no pass will change. */
      kept[i] = graph_share_constant(g, kept[i]);
      TRY_ALLOC(VECTOR_PUSH(&s->constants, kept[i]));
    } else {
      TRY(number_input(s, kept[i], &inputs[i]));
    }
  }
  *live = (live_name){name, onnx_with_parts(g, item, kept), inputs, frame->names};
  frame->names = live;
  return graph_take_status(g);
}

static weft_status keep_stored_tensors(saver *s, const node_proto *proto) {
  for (int i = 0; i < proto->attribute_count; i++) {
    const attribute_proto *attribute = &proto->attributes[i];
    if (attribute->kind == ONNX_TENSOR || attribute->kind == ONNX_SPARSE_TENSOR) {
      TRY_ALLOC(VECTOR_PUSH(&s->constants, attribute->tensor->constant));
    }
    if (attribute->kind != ONNX_GRAPH) continue;
    const graph_proto *body = attribute->graph;
    for (int k = 0; k < body->initializer_count; k++) {
      TRY_ALLOC(VECTOR_PUSH(&s->constants, body->initializers[k]->constant));
    }
    for (int k = 0; k < body->node_count; k++) TRY(keep_stored_tensors(s, body->nodes[k]));
  }
  return WEFT_OK;
}

/* Goes through what is left of one frame. `settled` maps the names that were met to `live`, or to
 * `computed` if a node that is left makes them. */
typedef struct {
  saver *saver;
  const onnx_frame *frame;
  saved_frame *saved;
  map settled;
  char live, computed;
} frame_saver;

static weft_status note_read(frame_saver *f, const char *name) {
  if (map_get(&f->settled, name, strlen(name))) return WEFT_OK;
  TRY_ALLOC(map_put(&f->settled, name, strlen(name), &f->live));
  return save_name(f->saver, name, onnx_lookup(&f->frame->scope, name), f->saved);
}

/* Unless the frame is the last, its node in hand is an If that has been entered already. If
 * `out_pending` is given, the outputs that are ready are left out, and marked so. */
static weft_status save_frame(frame_saver *f, bool last, bool *out_pending) {
  const graph_proto *body = f->frame->body;
  *f->saved = (saved_frame){body, f->frame->next};
  for (int i = f->frame->next; i < body->node_count; i++) {
    const node_proto *proto = body->nodes[i];
    if (last || i > f->frame->next) {
      for (int k = 0; k < proto->reads.count; k++) TRY(note_read(f, proto->reads.items[k]));
      TRY(keep_stored_tensors(f->saver, proto));
    }
    for (int k = 0; k < proto->outputs.count; k++) {
      const char *name = proto->outputs.items[k];
      TRY_ALLOC(map_put(&f->settled, name, strlen(name), &f->computed));
    }
  }
  for (int i = 0; i < body->output_count; i++) {
    const char *name = body->outputs[i].name;
    if (out_pending) {
      out_pending[i] = map_get(&f->settled, name, strlen(name)) == &f->computed;
    } else {
      TRY(note_read(f, name));
    }
  }
  return WEFT_OK;
}

static weft_status save_frames(saver *s, const onnx_walk *walk, saved_walk *saved) {
  bool *pending = ARENA_NEW(s->graph->memory, bool, walk->frames[0].body->output_count);
  saved->frames = ARENA_NEW(s->graph->memory, saved_frame, walk->frame_count);
  TRY(graph_take_status(s->graph));
  saved->frame_count = walk->frame_count;
  saved->pending = pending;
  for (int i = 0; i < walk->frame_count; i++) {
    frame_saver f = {s, &walk->frames[i], &saved->frames[i]};
    weft_status status = save_frame(&f, i == walk->frame_count - 1, i == 0 ? pending : NULL);
    map_free(&f.settled);
    TRY(status);
  }
  return WEFT_OK;
}

static weft_status describe_inputs(const saver *s, const onnx_node *n, saved_walk *saved) {
  arena *memory = s->graph->memory;
  int count = saved->input_count = s->inputs.count;
  result_type *types = ARENA_NEW(memory, result_type, count);
  knowledge *needs = ARENA_NEW(memory, knowledge, count);
  const char **names = ARENA_NEW(memory, const char *, count);
  TRY(graph_take_status(s->graph));
  for (int i = 0; i < count; i++) {
    const value *v = s->inputs.items[i];
    types[i] = result_type_of(v);
    names[i] = v->name ? v->name : "";
  }
  for (int i = 0; i < n->proto->inputs.count && i < ONNX_TRACKED; i++) {
    knowledge level = KNOW_RANK;
    const value *v = wanted_tensor(n, i, &level);
    const int *input = v ? map_get(&s->input_numbers, &v->id, sizeof v->id) : NULL;
    if (input && needs[*input] < level) needs[*input] = level;
  }
  saved->input_types = types;
  saved->input_names = names;
  saved->part.needs = needs;
  return WEFT_OK;
}

static weft_status describe_results(graph *g, saved_walk *saved) {
  const graph_proto *body = saved->frames[0].body;
  result_type *results =
      ARENA_NEW(g->memory, result_type, (size_t)body->output_count * PACKED_PARTS);
  TRY_ALLOC(saved->part.results = results);
  for (int i = 0; i < body->output_count; i++) {
    onnx_form form = saved->forms[i];
    if (!saved->pending[i]) continue;
    if (form.kind == FORM_UNDECLARED) {
      return error_set(
          WEFT_NOT_SUPPORTED_ERROR,
          "it can be compiled only during a run, so output '%s' must declare a supported type",
          body->outputs[i].name);
    }
    result_type *next = &results[saved->part.result_count];
    saved->part.result_count += form.kind == FORM_TENSOR ? 1 : PACKED_PARTS;
    if (form_is_map(form.kind)) {
      next[MAP_KEYS] = (result_type){form.key_type, 1};
      next[MAP_VALUES] = (result_type){form.type, form.kind == FORM_MAP ? 1 : 2};
    } else {
      next[PACKED_ELEMENTS] = (result_type){form.type, form.kind == FORM_TENSOR ? RANK_UNKNOWN : 1};
      next[PACKED_TABLE] = (result_type){WEFT_INT64, 2, {0, TABLE_WIDTH}};
    }
  }
  return WEFT_OK;
}

static weft_status add_node(const saver *s, const onnx_frame *first, const saved_walk *saved,
                            onnx_item *out_results) {
  graph *g = s->graph;
  value **next = NULL;
  if (saved->part.result_count > 0) {
    value_list inputs = {s->inputs.count, s->inputs.items};
    next = graph_apply(g, OP_DEFERRED, inputs, &(deferred_options){&saved->part}).items;
  }
  for (int i = 0; i < first->body->output_count && !graph_failed(g); i++) {
    onnx_form form = saved->forms[i];
    if (!saved->pending[i] || !next) {
      out_results[i] = onnx_lookup(&first->scope, first->body->outputs[i].name);
    } else if (form.kind == FORM_TENSOR) {
      out_results[i] = (onnx_item){*next++};
    } else {
      out_results[i] = onnx_contain(
          g, (onnx_container){form.kind, true, form.type, RANK_UNKNOWN, {PACKED_PARTS, next}});
      next += PACKED_PARTS;
    }
  }
  return graph_take_status(g);
}

static weft_status defer_rest(saver *s, const onnx_walk *walk, const onnx_node *n,
                              onnx_item *out_results) {
  graph *g = s->graph;
  saved_walk *saved = ARENA_NEW(g->memory, saved_walk, 1);
  TRY_ALLOC(saved);
  *saved = (saved_walk){.part = {.fold = g->fold, .build = onnx_resume_walk},
                        .model = n->scope->model,
                        .dims = g->dims,
                        .deferrals = n->scope->progress->deferrals + 1,
                        .forms = walk->forms};
  if (saved->deferrals > MAX_DEFERRALS) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "more than %d nodes in a row can be compiled only during a run",
                     MAX_DEFERRALS);
  }
  TRY(save_frames(s, walk, saved));
  TRY(describe_inputs(s, n, saved));
  TRY(describe_results(g, saved));
  value **constants = (value **)arena_copy(g->memory, (const void *)s->constants.items,
                                           (size_t)s->constants.count, sizeof(value *));
  saved->part.constants = (value_list){s->constants.count, constants};
  return add_node(s, &walk->frames[0], saved, out_results);
}

weft_status onnx_defer_rest(const onnx_walk *walk, const onnx_node *n, onnx_item *out_results) {
  saver s = {n->graph};
  weft_status status = defer_rest(&s, walk, n, out_results);
  VECTOR_FREE(&s.inputs);
  VECTOR_FREE(&s.constants);
  map_free(&s.input_numbers);
  return status;
}
