/* SequenceMap: a loop where only a run can tell the items, and otherwise a body for each. */
#include "formats/onnx/operator_table.h"
#include "formats/onnx/operators/control/iterate.h"
#include "formats/onnx/operators/sequence.h"

/* The body is imported once for each item. */
static void unroll(onnx_node *n, const graph_proto *body) {
  graph *g = n->graph;
  int inputs = n->proto->inputs.count, outputs = body->output_count;
  int length = sequence_list_input(n, 0).count;
  value_list *lists = ARENA_NEW(g->memory, value_list, inputs);
  onnx_item *arguments = ARENA_NEW(g->memory, onnx_item, inputs);
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, outputs);
  value **columns = ARENA_NEW(g->memory, value *, (size_t)outputs * (size_t)length);
  const onnx_form *forms = onnx_declared_forms(g, body);
  for (int i = 0; i < inputs && !graph_failed(g); i++) {
    onnx_require_input(n, i);
    arguments[i] = onnx_input_item(n, i);
    if (!arguments[i].container) continue;
    lists[i] = sequence_list_input(n, i);
    onnx_check_count(n, "a further sequence", lists[i].count, length);
  }
  for (int k = 0; k < length && !graph_failed(g); k++) {
    for (int i = 0; i < inputs; i++) {
      if (lists[i].items) arguments[i] = (onnx_item){lists[i].items[k]};
    }
    onnx_call_body(n->scope, body, (item_list){inputs, arguments}, forms, results);
    for (int i = 0; i < outputs && !graph_failed(g); i++)
      columns[(size_t)i * length + k] = onnx_tensor_result(g, results[i]);
  }
  for (int i = 0; i < outputs && !graph_failed(g); i++) {
    onnx_set_output_item(
        n, i, onnx_list(g, forms[i].type, (value_list){length, columns + (size_t)i * length}));
  }
}

typedef struct {
  const graph_proto *body;
  item_list inputs; /* tensors and packed sequences, whose parts the loop captures */
} mapping;

static value *import_map_iteration(const void *context, const onnx_iteration *iteration,
                                   onnx_item *out_results) {
  const mapping *m = context;
  graph *g = iteration->scope->graph;
  onnx_item *arguments = ARENA_NEW(g->memory, onnx_item, m->inputs.count);
  value *const *parts = iteration->captured.items;
  for (int i = 0; i < m->inputs.count && !graph_failed(g); i++) {
    const onnx_item input = onnx_with_parts(g, m->inputs.items[i], parts);
    parts += onnx_parts(&input).count;
    arguments[i].tensor =
        input.container ? sequence_gather(g, input.container, iteration->index) : input.tensor;
  }
  if (graph_failed(g)) return NULL;
  onnx_call_body(iteration->scope, m->body, (item_list){m->inputs.count, arguments}, NULL,
                 out_results);
  for (int i = 0; i < iteration->carried.count && !graph_failed(g); i++) {
    const onnx_container *made = iteration->carried.items[i].container;
    const dim end = onnx_sequence_length(made);
    out_results[i] =
        sequence_splice(g, made, end, end, VALUES(onnx_tensor_result(g, out_results[i])));
  }
  return NULL;
}

/* False if a sequence's rank is unknown. Each result starts empty and is carried. */
static bool build_loop(onnx_node *n, const graph_proto *body, dim length, onnx_item *out_results) {
  graph *g = n->graph;
  const int count = n->proto->inputs.count;
  onnx_item *inputs = ARENA_NEW(g->memory, onnx_item, count);
  onnx_item *empty = ARENA_NEW(g->memory, onnx_item, body->output_count);
  value_list parts = {0, ARENA_NEW(g->memory, value *, (size_t)count * PACKED_PARTS)};
  const onnx_form *forms = onnx_declared_forms(g, body);
  for (int i = 0; i < count && !graph_failed(g); i++) {
    onnx_require_input(n, i);
    inputs[i] = onnx_input_item(n, i);
    if (inputs[i].container) {
      const onnx_item sequence = {.container = sequence_input(n, i)};
      if (sequence.container->rank < 0) return false;
      graph_require_equal(g, onnx_sequence_length(sequence.container), length,
                          "the length of a further sequence");
      inputs[i] = onnx_conform(g, sequence, onnx_form_of(sequence));
    }
    const value_list own = onnx_parts(&inputs[i]);
    for (int k = 0; k < own.count; k++) parts.items[parts.count++] = own.items[k];
  }
  for (int i = 0; i < body->output_count && !graph_failed(g); i++)
    empty[i] = onnx_list(g, forms[i].type, (value_list){0});
  const onnx_loop loop = {.scope = n->scope,
                          .limit = length,
                          .carried = {body->output_count, empty},
                          .names = body->outer_names,
                          .captured = parts,
                          .import_iteration = import_map_iteration,
                          .context = &(mapping){body, {count, inputs}}};
  onnx_build_loop(&loop, out_results);
  return true;
}

/* A body that needs its items' sizes to be imported is unrolled during the run. That also reports a
 * fault in it. */
static bool try_loop(onnx_node *n, const graph_proto *body, const onnx_container *first) {
  graph *g = n->graph;
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, body->output_count);
  if (graph_failed(g) || !first->packed || first->parts.items[PACKED_TABLE]->data) return false;
  const bool built = build_loop(n, body, onnx_sequence_length(first), results);
  const weft_status status = graph_take_status(g);
  if (status == WEFT_OUT_OF_MEMORY_ERROR) graph_try(g, status);
  if (!built || status != WEFT_OK) return false;
  for (int i = 0; i < body->output_count; i++) onnx_set_output_item(n, i, results[i]);
  return true;
}

static void import_sequence_map(onnx_node *n) {
  const graph_proto *body = onnx_body(n, "body");
  if (!try_loop(n, body, sequence_input(n, 0))) unroll(n, body);
}

const onnx_operator onnx_sequence_map_operators[] = {{"SequenceMap", import_sequence_map, 17}, {0}};
