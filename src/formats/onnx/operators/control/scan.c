/* Scan, as a loop whose body first takes one slice of each sequence. */
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/operators/control/iterate.h"

typedef struct {
  const graph_proto *body;
  int state_count, sequence_count, scan_count;
  int_list input_axes, input_directions; /* absent for zeros */
} scan;

static dim item_or_zero(int_list list, int index) {
  return list.items ? list.items[index] : 0;
}

static value *import_scan_iteration(const void *context, const onnx_iteration *iteration,
                                    onnx_item *out_results) {
  const scan *s = context;
  graph *g = iteration->scope->graph;
  int count = s->state_count + s->sequence_count;
  onnx_item *arguments = ARENA_NEW(g->memory, onnx_item, count);
  const onnx_form *forms = onnx_iteration_forms(iteration, s->body, 0);
  if (graph_failed(g)) return NULL;
  for (int i = 0; i < s->state_count; i++) arguments[i] = iteration->carried.items[i];
  for (int i = 0; i < s->sequence_count; i++) {
    value *index = iteration->index;
    /* A negative index counts from the end. */
    if (item_or_zero(s->input_directions, i)) index = op_sub(g, scalar_like(g, index, -1), index);
    int axis = (int)item_or_zero(s->input_axes, i);
    arguments[s->state_count + i].tensor = op_gather(g, iteration->captured.items[i], index, axis);
  }
  onnx_call_body(iteration->scope, s->body, (item_list){count, arguments}, forms, out_results);
  return NULL;
}

/* `inputs` are the states, then the sequences. */
static void build_scan(const scan *s, const onnx_scope *scope, value *const *inputs,
                       onnx_item *out_results) {
  graph *g = scope->graph;
  onnx_item *states = ARENA_NEW(g->memory, onnx_item, s->state_count);
  if (graph_failed(g)) return;
  for (int i = 0; i < s->state_count; i++) states[i].tensor = inputs[i];
  onnx_loop loop = {
      .scope = scope,
      .carried = {s->state_count, states},
      .scan_count = s->scan_count,
      .names = s->body->outer_names,
      .captured = {s->sequence_count, (value **)inputs + s->state_count},
      .import_iteration = import_scan_iteration,
      .context = s,
  };
  for (int i = 0; i < s->sequence_count; i++) {
    dim length = loop.captured.items[i]->shape[item_or_zero(s->input_axes, i)];
    loop.limit =
        i == 0 ? length : graph_require_equal(g, length, loop.limit, "a sequence's length");
  }
  onnx_build_loop(&loop, out_results);
}

static int_list list_attribute(onnx_node *n, const char *name, int count) {
  int_list list = onnx_ints(n, name);
  return list.items && onnx_check_count(n, name, list.count, count) ? list : (int_list){0};
}

static int_list directions_attribute(onnx_node *n, const char *name, int count) {
  int_list list = list_attribute(n, name, count);
  for (int i = 0; i < list.count; i++) {
    if (list.items[i] == 0 || list.items[i] == 1) continue;
    graph_fail(n->graph, WEFT_TYPE_ERROR, "%s holds %s, expected 0 or 1", name,
               graph_dim_text(n->graph, list.items[i]));
  }
  return list;
}

static bool require_rank(graph *g, const value *stacked) {
  if (stacked->rank == RANK_UNKNOWN) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR,
               "cannot rearrange a scan output whose rank depends on data");
  }
  return !graph_failed(g);
}

static value *arrange_scan(onnx_node *n, value *stacked, dim given_axis, bool reversed) {
  graph *g = n->graph;
  if ((given_axis == 0 && !reversed) || !require_rank(g, stacked)) return stacked;
  if (reversed) stacked = graph_op(g, OP_REVERSE, VALUES(stacked), &(reverse_options){INTS(0)});
  return move_axis(g, stacked, 0, onnx_axis(n, given_axis, stacked->rank));
}

static void import_unbatched(onnx_node *n, scan *s, value *const *inputs, onnx_item *results) {
  graph *g = n->graph;
  int_list given_axes = list_attribute(n, "scan_input_axes", s->sequence_count);
  int_list output_axes = list_attribute(n, "scan_output_axes", s->scan_count);
  int_list output_directions = directions_attribute(n, "scan_output_directions", s->scan_count);
  s->input_directions = directions_attribute(n, "scan_input_directions", s->sequence_count);
  dim *axes = ARENA_NEW(g->memory, dim, s->sequence_count);
  for (int i = 0; i < s->sequence_count && !graph_failed(g); i++) {
    axes[i] = onnx_axis(n, item_or_zero(given_axes, i), inputs[s->state_count + i]->rank);
  }
  s->input_axes = (int_list){s->sequence_count, axes};
  build_scan(s, n->scope, inputs, results);
  for (int i = 0; i < s->scan_count && !graph_failed(g); i++) {
    value **stacked = &results[s->state_count + i].tensor;
    *stacked =
        arrange_scan(n, *stacked, item_or_zero(output_axes, i), item_or_zero(output_directions, i));
  }
}

/* Adds zeros, or empty strings, up to `length` items. */
static value *pad_scan(graph *g, value *stacked, dim length) {
  dim_list rest = list_from(shape_of(stacked));
  rest.items[0] = dim_sub(g->dims, length, stacked->shape[0]);
  if (stacked->type != WEFT_STRING) return pad_axis(g, stacked, 0, 0, rest.items[0], 0);
  value *empty = graph_constant(g, WEFT_STRING, 0, NULL, &(const char *){""});
  return op_concat(g, VALUES(stacked, op_expand(g, empty, LIST(rest))), 0);
}

/* Scans one item of the batch. The captured values are the inputs, and then maybe the lengths. */
static value *import_batch_iteration(const void *context, const onnx_iteration *iteration,
                                     onnx_item *out_results) {
  const scan *s = context;
  graph *g = iteration->scope->graph;
  int count = s->state_count + s->sequence_count;
  value **items = ARENA_NEW(g->memory, value *, iteration->captured.count);
  if (graph_failed(g)) return NULL;
  for (int i = 0; i < iteration->captured.count; i++) {
    items[i] = op_gather(g, iteration->captured.items[i], iteration->index, 0);
  }
  dim full_length = items[s->state_count]->shape[0];
  int_list length =
      iteration->captured.count > count ? op_read_dims(g, items[count]) : (int_list){0};
  for (int i = s->state_count; i < count && length.items; i++) {
    items[i] = op_slice_axis(g, items[i], 0, 0, length.items[0]);
  }
  build_scan(s, iteration->scope, items, out_results);
  for (int i = 0; i < s->scan_count && length.items && !graph_failed(g); i++) {
    value **stacked = &out_results[s->state_count + i].tensor;
    if (!require_rank(g, *stacked)) break;
    *stacked = pad_scan(g, *stacked, full_length);
  }
  return NULL;
}

/* In opset 8, every input has a batch axis first. `inputs` has room for the lengths. */
static void import_batched(onnx_node *n, scan *s, value **inputs, onnx_item *results) {
  graph *g = n->graph;
  s->input_directions = directions_attribute(n, "directions", s->sequence_count);
  int count = s->state_count + s->sequence_count;
  for (int i = 0; i < count; i++) {
    graph_require_at_least(g, inputs[i]->rank, i < s->state_count ? 1 : 2, "an input's rank");
  }
  if (onnx_has_input(n, 0)) inputs[count++] = onnx_ranked_input(n, 0, 1, 1);
  for (int i = 1; i < count; i++)
    graph_require_equal(g, inputs[i]->shape[0], inputs[0]->shape[0], "a batch size");
  onnx_loop loop = {
      .scope = n->scope,
      .limit = inputs[0]->shape[0],
      .scan_count = s->body->output_count,
      .names = s->body->outer_names,
      .captured = {count, inputs},
      .import_iteration = import_batch_iteration,
      .context = s,
  };
  onnx_build_loop(&loop, results);
}

static void import_scan(onnx_node *n) {
  graph *g = n->graph;
  int first = n->opset < 9 ? 1 : 0, count = n->proto->inputs.count - first;
  scan s = {onnx_body(n, "body")};
  s.sequence_count = (int)onnx_int_in(n, "num_scan_inputs", 0, 1, count);
  s.state_count = count - s.sequence_count;
  s.scan_count = s.body->output_count - s.state_count;
  graph_require_at_least(g, s.body->output_count, s.state_count, "the body's number of outputs");
  if (graph_failed(g)) return;
  value **inputs = ARENA_NEW(g->memory, value *, count + 1);
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, s.body->output_count);
  for (int i = 0; i < count && inputs; i++) inputs[i] = onnx_input(n, first + i);
  if (graph_failed(g)) return;
  if (first) {
    import_batched(n, &s, inputs, results);
  } else {
    import_unbatched(n, &s, inputs, results);
  }
  for (int i = 0; i < s.body->output_count && !graph_failed(g); i++)
    onnx_set_output_item(n, i, results[i]);
}

const onnx_operator onnx_scan_operators[] = {{"Scan", import_scan, 8}, {0}};
