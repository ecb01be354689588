/* Matching a caller's tensors to a graph's inputs and outputs, and running it. */
#include <string.h>

#include "api/webnn/graph_handle.h"
#include "api/webnn/tensor_handle.h"

/* A dispatch with this many tensors allocates nothing. */
enum { INLINE_TENSORS = 256 };

typedef struct {
  weft_context *context;
  weft_graph *graph;
  size_t input_count, count;
  weft_tensor **tensors; /* pinned, or NULL: the model's inputs in order, then its outputs */
} dispatch;

static const char *role_of(const dispatch *d, size_t slot) {
  return slot < d->input_count ? "input" : "output";
}

static const weft_value_info *port_of(const dispatch *d, size_t slot) {
  return slot < d->input_count ? weft_model_input(d->graph->model, slot)
                               : weft_model_output(d->graph->model, slot - d->input_count);
}

/* A negative expected size matches any. */
static weft_status check_shape(const weft_tensor *t, size_t rank, const int64_t *expected) {
  weft_ints shape = t->info.shape;
  bool same = shape.count == rank;
  for (size_t i = 0; same && i < rank; i++) same = expected[i] < 0 || expected[i] == shape.items[i];
  if (same) return WEFT_OK;
  const dim_table no_symbols = {0};
  text shapes = {0};
  dim_format_shape(&no_symbols, (int)shape.count, shape.items, &shapes);
  text_format(&shapes, ", expected ");
  dim_format_shape(&no_symbols, (int)rank, expected, &shapes);
  error_format("the tensor has shape %s", text_string(&shapes));
  text_free(&shapes);
  return WEFT_TYPE_ERROR;
}

static weft_status assign(dispatch *d, size_t slot, weft_tensor *t) {
  if (d->tensors[slot]) return error_set(WEFT_TYPE_ERROR, "it is given twice");
  for (size_t other = 0; t && other < d->count; other++) {
    if (d->tensors[other] != t) continue;
    return error_set(WEFT_TYPE_ERROR, "the tensor is also %s '%s'", role_of(d, other),
                     port_of(d, other)->name);
  }
  TRY(tensor_handle_pin(t, d->context));
  d->tensors[slot] = t;
  if (t->info.constant) return error_set(WEFT_TYPE_ERROR, "the tensor is a constant");
  const weft_value_info *expected = port_of(d, slot);
  TRY(limits_check_type("the tensor", t->info.type, TYPE_BIT(shown_type(expected->type))));
  return check_shape(t, (size_t)expected->rank, expected->shape);
}

static weft_status assign_all(dispatch *d, bool inputs, const weft_named_tensor *named,
                              size_t count) {
  const weft_model *model = d->graph->model;
  size_t first = inputs ? 0 : d->input_count, end = inputs ? d->input_count : d->count;
  for (size_t i = 0; i < count; i++) {
    const char *name = named[i].name;
    size_t index = i;
    if (!name)
      return error_set(WEFT_TYPE_ERROR, "%s %zu has no name", inputs ? "input" : "output", i);
    if (first + i >= end || strcmp(name, port_of(d, first + i)->name) != 0)
      TRY(inputs ? weft_model_find_input(model, name, &index)
                 : weft_model_find_output(model, name, &index));
    TRY(error_context(assign(d, first + index, named[i].tensor), "%s '%s'", role_of(d, first),
                      name));
  }
  for (size_t slot = first; slot < end; slot++) {
    if (d->tensors[slot]) continue;
    return error_set(WEFT_TYPE_ERROR, "%s '%s' has no tensor", role_of(d, slot),
                     port_of(d, slot)->name);
  }
  return WEFT_OK;
}

/* The outputs' dynamic sizes are those that follow from the inputs set in `e`. */
static weft_status check_dynamic_outputs(const dispatch *d, weft_execution *e) {
  for (size_t slot = d->input_count; d->graph->dynamic && slot < d->count; slot++) {
    weft_array expected;
    TRY(weft_execution_output_shape(e, slot - d->input_count, &expected));
    TRY(error_context(check_shape(d->tensors[slot], expected.rank, expected.shape), "output '%s'",
                      port_of(d, slot)->name));
  }
  return WEFT_OK;
}

static weft_status run_on_timeline(const dispatch *d) {
  weft_execution *e = d->graph->execution;
  for (size_t slot = 0; slot < d->input_count; slot++)
    TRY(tensor_store_set_input(&d->tensors[slot]->store, e, slot));
  TRY(check_dynamic_outputs(d, e));
  for (size_t slot = d->input_count; slot < d->count; slot++)
    TRY(tensor_store_set_output(&d->tensors[slot]->store, e, slot - d->input_count));
  return context_run(d->context, e);
}

static weft_status run(const dispatch *d) {
  mutex_lock(&d->context->timeline);
  weft_status status = run_on_timeline(d);
  mutex_unlock(&d->context->timeline);
  return status;
}

static weft_status probe(const dispatch *d) {
  if (!d->graph->dynamic) return WEFT_OK;
  weft_execution *e = NULL;
  weft_status status = weft_execution_create(d->graph->model, &e);
  for (size_t slot = 0; status == WEFT_OK && slot < d->input_count; slot++) {
    const weft_tensor_info *info = &d->tensors[slot]->info;
    status = graph_handle_probe_input(e, slot, info->type, info->shape);
  }
  if (status == WEFT_OK) status = check_dynamic_outputs(d, e);
  weft_execution_release(e);
  return status;
}

static weft_status with_tensors(dispatch d, const weft_named_tensor *inputs, size_t input_count,
                                const weft_named_tensor *outputs, size_t output_count,
                                weft_status (*action)(const dispatch *d)) {
  if (!d.context) return error_set(WEFT_TYPE_ERROR, "context is NULL");
  if (input_count > 0) API_REQUIRE(inputs);
  if (output_count > 0) API_REQUIRE(outputs);
  if (d.graph && d.graph->base.context != d.context)
    return error_set(WEFT_TYPE_ERROR, "the graph belongs to another context");
  TRY(graph_handle_pin(d.graph));
  d.input_count = weft_model_input_count(d.graph->model);
  d.count = d.input_count + weft_model_output_count(d.graph->model);
  weft_tensor *few[INLINE_TENSORS] = {0};
  d.tensors = d.count <= INLINE_TENSORS ? few : memory_alloc_zeroed(d.count, sizeof *d.tensors);
  weft_status status =
      d.tensors ? assign_all(&d, true, inputs, input_count) : WEFT_OUT_OF_MEMORY_ERROR;
  if (status == WEFT_OK) status = assign_all(&d, false, outputs, output_count);
  if (status == WEFT_OK) status = action(&d);
  for (size_t slot = 0; d.tensors && slot < d.count; slot++)
    if (d.tensors[slot]) resource_unpin(&d.tensors[slot]->base);
  if (d.tensors != few) memory_free(d.tensors);
  resource_unpin(&d.graph->base);
  return status;
}

weft_status weft_context_dispatch(weft_context *context, weft_graph *handle,
                                  const weft_named_tensor *inputs, size_t input_count,
                                  const weft_named_tensor *outputs, size_t output_count) {
  return with_tensors((dispatch){context, handle}, inputs, input_count, outputs, output_count, run);
}

weft_status weft_context_check_dispatch(weft_context *context, weft_graph *handle,
                                        const weft_named_tensor *inputs, size_t input_count,
                                        const weft_named_tensor *outputs, size_t output_count) {
  return with_tensors((dispatch){context, handle}, inputs, input_count, outputs, output_count,
                      probe);
}
