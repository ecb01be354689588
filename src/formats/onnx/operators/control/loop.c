/* Loop: a loop node, unless it only computes with what is known at load. */
#include "formats/onnx/operator_table.h"
#include "formats/onnx/operators/control/iterate.h"
#include "graph/ops/control.h"

enum { MAX_UNROLLED_TRIPS = 32 };

/* The body may declare its index and condition as vectors of one element. */
static onnx_item as_declared(graph *g, value *scalar, const graph_proto *body, int input) {
  bool vector = input < body->input_count && body->inputs[input].type.rank == 1;
  return (onnx_item){vector ? op_reshape(g, scalar, INTS(1)) : scalar};
}

/* Imports the body, and stores its results after the condition, which it gives. */
static value *call_body(const graph_proto *body, const onnx_iteration *iteration,
                        const onnx_form *forms, onnx_item *out_results) {
  graph *g = iteration->scope->graph;
  int count = 2 + iteration->carried.count;
  onnx_item *arguments = ARENA_NEW(g->memory, onnx_item, count);
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, body->output_count);
  if (graph_failed(g)) return NULL;
  arguments[0] = as_declared(g, iteration->index, body, 0);
  arguments[1] = as_declared(g, graph_scalar(g, WEFT_BOOL, 1), body, 1);
  for (int i = 2; i < count; i++) arguments[i] = iteration->carried.items[i - 2];
  onnx_call_body(iteration->scope, body, (item_list){count, arguments}, forms, results);
  if (graph_failed(g)) return NULL;
  for (int i = 1; i < body->output_count; i++) out_results[i - 1] = results[i];
  return onnx_tensor_result(g, results[0]);
}

static value *import_loop_iteration(const void *body, const onnx_iteration *iteration,
                                    onnx_item *out_results) {
  onnx_form *forms = onnx_iteration_forms(iteration, body, 1);
  if (forms) forms[0] = (onnx_form){FORM_TENSOR, WEFT_BOOL};
  return call_body(body, iteration, forms, out_results);
}

/* Exporters write short loops over shapes. Unrolled, they fold away. */
static bool is_worth_unrolling(const onnx_node *n, const onnx_loop *loop) {
  if (!dim_is_static(loop->limit) || loop->limit < 1 || loop->limit > MAX_UNROLLED_TRIPS)
    return false;
  for (int i = 0; i < n->proto->reads.count; i++) {
    onnx_item item = onnx_lookup(n->scope, n->proto->reads.items[i]);
    value_list parts = onnx_parts(&item);
    for (int k = 0; k < parts.count; k++) {
      if (!parts.items[k]->data && !value_made_by(parts.items[k], OP_DIMS)) return false;
    }
  }
  return condition_always_holds(loop->condition);
}

/* False if a condition is not known to hold. Only iterations that surely run were imported then. */
static bool unroll(const onnx_loop *loop, const graph_proto *body, onnx_item *out_results) {
  graph *g = loop->scope->graph;
  int trips = (int)loop->limit;
  value **rows = ARENA_NEW(g->memory, value *, (size_t)loop->scan_count * trips);
  onnx_iteration iteration = {loop->scope, .carried = loop->carried};
  for (int trip = 0; trip < trips; trip++) {
    iteration.index = graph_scalar(g, WEFT_INT64, trip);
    const value *again = call_body(body, &iteration, NULL, out_results);
    if (graph_failed(g) || !condition_always_holds(again)) return false;
    iteration.carried.items = out_results;
    for (int i = 0; i < loop->scan_count; i++) {
      value *row = onnx_tensor_result(g, out_results[loop->carried.count + i]);
      if (row->rank == RANK_UNKNOWN) return false;
      rows[(size_t)i * trips + trip] = op_unsqueeze(g, row, 0);
    }
  }
  for (int i = 0; i < loop->scan_count; i++) {
    value_list column = {trips, rows + (size_t)i * trips};
    out_results[loop->carried.count + i] = (onnx_item){op_concat(g, column, 0)};
  }
  return !graph_failed(g);
}

/* A fault in the body is met again, and reported, when the loop node is built. */
static bool try_unrolling(const onnx_node *n, const onnx_loop *loop, onnx_item *out_results) {
  if (graph_failed(n->graph) || !is_worth_unrolling(n, loop)) return false;
  bool done = unroll(loop, loop->context, out_results);
  weft_status status = graph_take_status(n->graph);
  if (status == WEFT_OUT_OF_MEMORY_ERROR) graph_try(n->graph, status);
  return done;
}

static void import_loop(onnx_node *n) {
  graph *g = n->graph;
  const graph_proto *body = onnx_body(n, "body");
  int carried_count = n->proto->inputs.count > 2 ? n->proto->inputs.count - 2 : 0;
  graph_require_at_least(g, body->output_count, 1 + carried_count, "the body's number of outputs");
  onnx_item *carried = ARENA_NEW(g->memory, onnx_item, carried_count);
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, body->output_count);
  onnx_loop loop = {
      .scope = n->scope,
      .limit = onnx_size(n, 0, INT64_MAX),
      .condition = onnx_optional_scalar(n, 1),
      .carried = {carried_count, carried},
      .scan_count = body->output_count - 1 - carried_count,
      .names = body->outer_names,
      .import_iteration = import_loop_iteration,
      .context = body,
  };
  /* The body's condition counts even without the input. The operator's text says otherwise, but
   * that is how `for ... break` is exported, and what ONNX Runtime does. */
  if (!loop.condition) loop.condition = graph_scalar(g, WEFT_BOOL, 1);
  for (int i = 0; i < carried_count && !graph_failed(g); i++) {
    onnx_require_input(n, 2 + i);
    carried[i] = onnx_ranked_item(n, 2 + i);
  }
  if (!try_unrolling(n, &loop, results)) onnx_build_loop(&loop, results);
  for (int i = 0; i < body->output_count - 1 && !graph_failed(g); i++)
    onnx_set_output_item(n, i, results[i]);
}

const onnx_operator onnx_loop_operators[] = {{"Loop", import_loop, 1}, {0}};
