#include "passes/fold.h"

#include "base/integer.h"
#include "base/stop.h"
#include "passes/fold_directly.h"
#include "passes/passes.h"
#include "reference/reference.h"

int64_t static_count(const value *v) {
  int64_t count = INT64_MAX;
  if (!value_is_static(v)) return INT64_MAX;
  return shape_count(v->rank, v->shape, &count) == WEFT_OK ? count : INT64_MAX;
}

bool node_is_pure(const node *n) {
  return !(op_get(n->op)->flags & (OP_DEFINES_DIMS | OP_RANDOM | OP_MAKES_TEXT)) &&
         reference_supports(n->op);
}

static bool results_at_most(const node *n, int64_t count) {
  for (int i = 0; i < n->outputs.count; i++)
    if (static_count(n->outputs.items[i]) > count) return false;
  return true;
}

static bool is_static_from(const node *n, int first_input) {
  for (int i = first_input; i < n->inputs.count; i++)
    if (n->inputs.items[i] && !n->inputs.items[i]->data) return false;
  return results_at_most(n, MAX_ELEMENTS) && options_are_static(op_get(n->op)->options, n->options);
}

bool fold_is_possible(const node *n) {
  return node_is_pure(n) && is_static_from(n, 0);
}

/* The node's inputs and then its outputs; only those that are constants have data. */
static tensor *node_tensors(const node *n, arena *scratch) {
  tensor *tensors = ARENA_NEW(scratch, tensor, n->inputs.count + n->outputs.count);
  for (int i = 0; tensors && i < n->inputs.count + n->outputs.count; i++) {
    const value *v =
        i < n->inputs.count ? n->inputs.items[i] : n->outputs.items[i - n->inputs.count];
    tensors[i] = v ? tensor_dense(v->type, v->rank, v->shape, (void *)v->data)
                   : (tensor){.rank = RANK_UNKNOWN};
  }
  return tensors;
}

static weft_status run_on(const node *n, tensor *tensors) {
  void *scratch = NULL;
  reference_call call = {n->op,
                         n->options,
                         n->inputs.count,
                         n->outputs.count,
                         tensors,
                         tensors + n->inputs.count,
                         .scratch = &scratch};
  weft_status status = reference_run(&call);
  memory_free(scratch);
  return status;
}

bool fold_evaluate(graph *g, const node *n, value **out_values) {
  out_values[0] = fold_directly(g, n);
  if (out_values[0]) return graph_try(g, stop_check()) && !graph_failed(g);
  arena scratch = {0};
  tensor *tensors = node_tensors(n, &scratch);
  if (!tensors) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  for (int i = 0; tensors && i < n->outputs.count; i++) {
    tensor *result = &tensors[n->inputs.count + i];
    out_values[i] = graph_constant_new(g, result->type, result->rank, result->shape, &result->data);
  }
  /* A node that refuses its data may lie in a branch that never runs, so only a run reports it. */
  weft_status status = tensors && !graph_failed(g) ? run_on(n, tensors) : WEFT_OK;
  if (status == WEFT_OUT_OF_MEMORY_ERROR || status == WEFT_ABORT_ERROR) graph_try(g, status);
  arena_free(&scratch);
  return status == WEFT_OK && !graph_failed(g);
}

bool fold_known_ints(graph *g, const value *v, const dim **out_elements) {
  int64_t count = static_count(v);
  if (count > MAX_SYMBOLIC_ELEMENTS || type_is_float(v->type)) return false;
  for (int64_t i = 0; value_has_numbers(v) && i < count; i++) {
    int64_t x = element_int(v->type, v->data, i);
    if (!dim_is_static(x) || (x < 0 && !type_is_signed(v->type))) return false;
  }
  int_list ints;
  if (!value_ints(g, v, &ints)) return false;
  *out_elements = ints.items;
  return true;
}

int fold_moved_inputs(const node *n) {
  return op_get(n->op)->operands[0].flags & OPERAND_VARIADIC ? n->inputs.count : 1;
}

dim **fold_move(const node *n, const dim *const *elements, arena *scratch) {
  int moved = fold_moved_inputs(n);
  if (!is_static_from(n, moved) || !results_at_most(n, MAX_SYMBOLIC_ELEMENTS)) return NULL;
  tensor *tensors = node_tensors(n, scratch);
  dim **results = ARENA_NEW(scratch, dim *, n->outputs.count);
  if (!tensors || !results) return NULL;
  for (int i = 0; i < moved; i++) {
    tensors[i].type = WEFT_INT64;
    tensors[i].data = (void *)elements[i];
  }
  for (int i = 0; i < n->outputs.count; i++) {
    tensor *result = &tensors[n->inputs.count + i];
    result->type = WEFT_INT64;
    result->data = results[i] = ARENA_NEW(scratch, dim, tensor_count(result));
  }
  return !scratch->exhausted && run_on(n, tensors) == WEFT_OK ? results : NULL;
}

int64_t fold_source_index(const value *input, const value *result, int64_t index) {
  tensor source = tensor_dense(WEFT_INT64, input->rank, input->shape, NULL);
  tensor spread = tensor_broadcast(&source, result->rank, result->shape);
  return tensor_offset(&spread, 0, spread.rank, index);
}

static bool fold_empty(graph *g, const node *n, value **out_values) {
  for (int i = 0; i < n->outputs.count; i++) {
    const value *result = n->outputs.items[i];
    void *data = NULL;
    out_values[i] = graph_constant_new(g, result->type, result->rank, result->shape, &data);
  }
  return !graph_failed(g);
}

/* Whether the evaluator's time could far exceed what the constants' bytes account for: it may walk
 * the other axes of an empty input, and roiPool takes as many samples as it is told to. */
static bool may_stall_loading(const node *n) {
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (!v || static_count(v) > 0) continue;
    int64_t extent = 1;
    for (int axis = 0; axis < v->rank; axis++) extent *= max_i64(v->shape[axis], 1);
    if (extent > SMALL_ELEMENTS) return true;
  }
  return n->op == OP_ROI_POOL;
}

bool passes_fold_small(graph *g, const node *n, value **out_values) {
  if (!node_is_pure(n) || !results_at_most(n, SMALL_ELEMENTS)) return false;
  if (results_at_most(n, 0)) return fold_empty(g, n, out_values);
  /* Quantised weights of any size stay as they are, for the optimiser and for exporters. */
  if (n->op == OP_DEQUANTIZE_LINEAR && !results_at_most(n, 1)) return false;
  if (is_static_from(n, 0)) return !may_stall_loading(n) && fold_evaluate(g, n, out_values);
  return results_at_most(n, MAX_SYMBOLIC_ELEMENTS) && fold_symbolic(g, n, out_values);
}
