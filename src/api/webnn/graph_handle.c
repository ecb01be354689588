#include "api/webnn/graph_handle.h"

#include "api/model_handle.h"

static void drop_graph(resource *r) {
  weft_graph *handle = (weft_graph *)r;
  weft_execution_release(handle->execution);
  weft_model_release(handle->model);
}

weft_status graph_handle_create(weft_context *context, graph *g, weft_graph **out_graph) {
  weft_graph made = {0};
  for (int i = 0; i < g->inputs.count; i++)
    made.dynamic |= !value_is_static(g->inputs.items[i].value);
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.device = context->options.device;
  options.threads = context->options.threads;
  options.reference = context->options.reference;
  options.allow_tf32 = context->options.allow_tf32;
  options.plain_sums = context->options.plain_sums;
  TRY(model_from_graph(g, &options, &made.model));
  weft_status status = weft_execution_create(made.model, &made.execution);
  weft_graph *handle = status == WEFT_OK ? memory_alloc(sizeof *handle) : NULL;
  if (!handle) {
    drop_graph(&made.base);
    return status == WEFT_OK ? WEFT_OUT_OF_MEMORY_ERROR : status;
  }
  *handle = made;
  TRY(resource_adopt(&handle->base, context, drop_graph));
  *out_graph = handle;
  return WEFT_OK;
}

weft_status graph_handle_pin(weft_graph *handle) {
  if (!handle) return error_set(WEFT_TYPE_ERROR, "the graph is NULL");
  if (resource_pin(&handle->base)) return WEFT_OK;
  TRY(context_check(handle->base.context));
  return error_set(WEFT_INVALID_STATE_ERROR, "the graph is destroyed");
}

void weft_graph_retain(weft_graph *handle) {
  resource_retain((resource *)handle);
}

void weft_graph_release(weft_graph *handle) {
  resource_release((resource *)handle);
}

void weft_graph_destroy(weft_graph *handle) {
  resource_destroy((resource *)handle);
}

weft_status weft_graph_model(weft_graph *handle, weft_model **out_model) {
  API_CLEAR(out_model);
  TRY(graph_handle_pin(handle));
  weft_model_retain(handle->model);
  *out_model = handle->model;
  resource_unpin(&handle->base);
  return WEFT_OK;
}

weft_status graph_handle_probe_input(weft_execution *e, size_t index, weft_data_type type,
                                     weft_ints shape) {
  static const max_align_t never_read;
  return weft_execution_set_input(e, index,
                                  &(weft_array){type, shape.count, shape.items, &never_read});
}

static weft_status probe_inputs(const weft_model *model, weft_execution *e,
                                const weft_named_shape *inputs, size_t count) {
  for (size_t i = 0; i < weft_model_input_count(model); i++) {
    const weft_value_info *info = weft_model_input(model, i);
    bool fixed = true;
    for (int axis = 0; axis < info->rank; axis++) fixed &= info->shape[axis] >= 0;
    if (fixed)
      TRY(graph_handle_probe_input(e, i, info->type, (weft_ints){(size_t)info->rank, info->shape}));
  }
  for (size_t i = 0; i < count; i++) {
    size_t index;
    weft_ints shape = {inputs[i].rank, inputs[i].sizes};
    API_REQUIRE(inputs[i].name);
    TRY(weft_model_find_input(model, inputs[i].name, &index));
    TRY(error_context(limits_check_shape(NULL, shape), "input '%s'", inputs[i].name));
    TRY(graph_handle_probe_input(e, index, weft_model_input(model, index)->type, shape));
  }
  return WEFT_OK;
}

static weft_status read_shape(const weft_model *model, weft_execution *e,
                              weft_named_shape *output) {
  size_t index;
  weft_array array;
  API_REQUIRE(output->name);
  TRY(weft_model_find_output(model, output->name, &index));
  TRY(weft_execution_output_shape(e, index, &array));
  output->rank = array.rank;
  for (size_t axis = 0; axis < array.rank; axis++) output->sizes[axis] = array.shape[axis];
  return WEFT_OK;
}

weft_status weft_graph_compute_shapes(weft_graph *handle, const weft_named_shape *inputs,
                                      size_t input_count, weft_named_shape *outputs,
                                      size_t output_count) {
  if (input_count > 0) API_REQUIRE(inputs);
  if (output_count > 0) API_REQUIRE(outputs);
  TRY(graph_handle_pin(handle));
  weft_execution *e = NULL;
  weft_status status = weft_execution_create(handle->model, &e);
  if (status == WEFT_OK) status = probe_inputs(handle->model, e, inputs, input_count);
  for (size_t i = 0; status == WEFT_OK && i < output_count; i++)
    status = read_shape(handle->model, e, &outputs[i]);
  weft_execution_release(e);
  resource_unpin(&handle->base);
  return status;
}
