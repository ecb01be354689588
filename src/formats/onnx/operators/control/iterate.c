/* A body is first imported for the carried values' initial shapes, and then again with a
 * symbol for each size that it was seen to change, until its results fit what it assumed. */
#include "formats/onnx/operators/control/iterate.h"

#include "graph/ops/control.h"

/* In an assumed shape, a size that changes. */
enum { VARYING = -1 };

/* What is assumed of a carried item in every iteration. */
typedef struct {
  onnx_item initial; /* a tensor, or packed */
  int item_rank;     /* of a container */
  result_type parts[PACKED_PARTS];
} assumption;

static assumption first_assumption(graph *g, onnx_item initial, onnx_form form) {
  if (form_is_map(form.kind)) graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "a loop cannot carry a map");
  assumption a = {onnx_conform(g, initial, form)};
  value_list parts = onnx_parts(&a.initial);
  for (int i = 0; i < parts.count; i++) {
    a.parts[i] = result_type_of(parts.items[i]);
    if (a.initial.container) a.parts[i].shape[0] = VARYING;
  }
  if (a.initial.container) a.item_rank = a.initial.container->rank;
  return a;
}

static onnx_item assumed_item(graph *g, const assumption *a, value *const *parts) {
  if (a->initial.tensor) return onnx_with_parts(g, a->initial, parts);
  onnx_container container = *a->initial.container;
  container.rank = a->item_rank;
  return onnx_with_parts(g, (onnx_item){.container = &container}, parts);
}

static onnx_item carried_input(onnx_nest *nest, const assumption *a) {
  graph *g = nest->scope.graph;
  value_list initial = onnx_parts(&a->initial);
  value *parts[PACKED_PARTS] = {0};
  for (int i = 0; i < initial.count; i++) {
    result_type type = a->parts[i];
    for (int axis = 0; axis < type.rank; axis++) {
      if (type.shape[axis] != VARYING) continue;
      type.shape[axis] = dim_data_symbol(g->dims, "carried", 0, MAX_ELEMENTS);
    }
    parts[i] = onnx_nest_input(nest, initial.items[i], type.rank, type.shape);
  }
  return assumed_item(g, a, parts);
}

/* Widens the assumption to hold for `next` too. Gives whether it already did. */
static bool admit(assumption *a, onnx_item next) {
  if (next.container) {
    int before = a->item_rank;
    a->item_rank = onnx_common_rank(before, next.container->rank);
    return a->item_rank == before;
  }
  result_type *type = &a->parts[0];
  bool held = type->rank == RANK_UNKNOWN || type->rank == next.tensor->rank;
  if (!held) type->rank = RANK_UNKNOWN;
  for (int axis = 0; axis < type->rank; axis++) {
    if (type->shape[axis] == VARYING || type->shape[axis] == next.tensor->shape[axis]) continue;
    type->shape[axis] = VARYING;
    held = false;
  }
  return held;
}

/* Makes an iteration's results the body's outputs. Gives whether the assumptions held. */
static bool end_iteration(const onnx_loop *loop, graph *body, assumption *assumptions,
                          const onnx_item *results) {
  bool held = true;
  for (int i = 0; i < loop->carried.count && !graph_failed(body); i++) {
    assumption *a = &assumptions[i];
    if (onnx_form_of(results[i]).kind == form_optional(onnx_form_of(a->initial).kind)) {
      *a = first_assumption(loop->scope->graph, a->initial, onnx_form_of(results[i]));
      held = false;
      continue;
    }
    onnx_item next = onnx_conform(body, results[i], onnx_form_of(a->initial));
    if (!graph_failed(body)) held &= admit(a, next);
    onnx_output_parts(body, "carried", next);
  }
  for (int i = 0; i < loop->scan_count && !graph_failed(body); i++) {
    graph_output(body, "scan", onnx_tensor_result(body, results[loop->carried.count + i]));
  }
  return held;
}

static void add_node(const onnx_loop *loop, const onnx_nest *nest, const loop_options *options,
                     const assumption *assumptions, onnx_item *out_results) {
  graph *g = loop->scope->graph;
  value_list operands = {nest->operands.count, nest->operands.items};
  value **next = graph_apply(g, OP_LOOP, operands, options).items;
  if (graph_failed(g)) return;
  for (int i = 0; i < loop->carried.count; i++) {
    out_results[i] = assumed_item(g, &assumptions[i], next);
    next += onnx_parts(&assumptions[i].initial).count;
  }
  for (int i = 0; i < loop->scan_count; i++)
    out_results[loop->carried.count + i] = (onnx_item){next[i]};
}

/* Imports the body once, and adds the node if the assumptions held. Gives whether they did. */
static bool try_assumptions(const onnx_loop *loop, onnx_nest *nest, assumption *assumptions,
                            onnx_item *out_results) {
  graph *g = loop->scope->graph, *body = nest->scope.graph;
  loop_options options = {body, loop->limit, .outer_expressions = g->dims->expressions.count};
  onnx_item *carried = ARENA_NEW(g->memory, onnx_item, loop->carried.count);
  value **captured = ARENA_NEW(g->memory, value *, loop->captured.count);
  /* The condition stands among the operands where the index does among the body's inputs. */
  value *condition = loop->condition ? loop->condition : graph_scalar(g, WEFT_BOOL, 1);
  if (!VECTOR_PUSH(&nest->operands, condition)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  onnx_iteration iteration = {&nest->scope,
                              graph_input(body, "iteration", WEFT_INT64, 0, NULL),
                              {loop->carried.count, carried},
                              {loop->captured.count, captured}};
  if (graph_failed(g)) return false;
  for (int i = 0; i < loop->carried.count; i++) carried[i] = carried_input(nest, &assumptions[i]);
  options.carried_count = nest->operands.count - 1;
  for (int i = 0; i < loop->captured.count; i++)
    captured[i] = onnx_nest_capture(nest, loop->captured.items[i]);
  onnx_nest_capture_names(nest, loop->scope, loop->names);
  if (graph_failed(g)) return false;

  value *again = loop->import_iteration(loop->context, &iteration, out_results);
  graph_output(body, "condition",
               again && loop->condition ? again : graph_scalar(body, WEFT_BOOL, 1));
  if (!end_iteration(loop, body, assumptions, out_results) || graph_failed(g)) return false;
  add_node(loop, nest, &options, assumptions, out_results);
  return true;
}

void onnx_build_loop(const onnx_loop *loop, onnx_item *out_results) {
  graph *g = loop->scope->graph;
  assumption *assumptions = ARENA_NEW(g->memory, assumption, loop->carried.count);
  for (int i = 0; i < loop->carried.count && !graph_failed(g); i++) {
    assumptions[i] =
        first_assumption(g, loop->carried.items[i], onnx_form_of(loop->carried.items[i]));
  }
  bool done = false;
  while (!done && !graph_failed(g)) {
    onnx_nest nest;
    done = onnx_nest_open(&nest, loop->scope) &&
           try_assumptions(loop, &nest, assumptions, out_results);
    onnx_nest_close(&nest);
  }
}

onnx_form *onnx_iteration_forms(const onnx_iteration *iteration, const graph_proto *body,
                                int first_carried) {
  onnx_form *forms = onnx_declared_forms(iteration->scope->graph, body);
  for (int i = 0; forms && i < iteration->carried.count; i++) {
    onnx_form *form = &forms[first_carried + i];
    if (!form_is_optional(form->kind)) *form = onnx_form_of(iteration->carried.items[i]);
  }
  return forms;
}
