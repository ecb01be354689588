/* Executions: the checks on a caller's arguments, before the runtime sees them. */
#include "api/execution_handle.h"
#include "api/model_handle.h"
#include "api/session/trace.h"
#include "base/system.h"
#include "runtime/execute/overlap.h"
#include "runtime/execute/profile.h"

weft_status weft_execution_create(weft_model *model, weft_execution **out_execution) {
  API_CLEAR(out_execution);
  API_REQUIRE(model);
  weft_execution *handle = memory_alloc_zeroed(1, sizeof *handle);
  TRY_ALLOC(handle);
  weft_status status =
      variant_choice_open(&handle->plans, model_plan(model), model_size_variants(model));
  if (status == WEFT_OK)
    status = held_values_create(model_plan(model)->graph, handle->plans.current, &handle->held);
  handle->references = 1;
  handle->model = model;
  weft_model_retain(model);
  if (status == WEFT_OK) {
    *out_execution = handle;
  } else {
    weft_execution_release(handle);
  }
  return status;
}

void weft_execution_retain(weft_execution *handle) {
  if (handle) handle->references++;
}

void weft_execution_release(weft_execution *handle) {
  if (!handle || --handle->references > 0) return;
  variant_choice_close(&handle->plans);
  held_values_destroy(handle->held);
  memory_free(handle->tensors);
  VECTOR_FREE(&handle->profile);
  weft_stop_release(handle->stop);
  weft_model_release(handle->model);
  memory_free(handle);
}

execution *execution_from_handle(const weft_execution *handle) {
  return handle->plans.current;
}

static weft_status check_input(const weft_execution *handle, size_t index) {
  return api_check_index("input", index, weft_model_input_count(handle->model));
}

static weft_status check_output(const weft_execution *handle, size_t index) {
  return api_check_index("output", index, weft_model_output_count(handle->model));
}

static bool is_held(const weft_execution *handle, size_t input) {
  return handle->held && port_needs_holding(&model_plan(handle->model)->graph->inputs.items[input]);
}

static bool has_form(const weft_execution *handle, size_t output) {
  return handle->held && model_plan(handle->model)->graph->outputs.items[output].form;
}

static weft_status check_tensor_output(const weft_execution *handle, size_t index) {
  TRY(check_output(handle, index));
  if (!has_form(handle, index)) return WEFT_OK;
  const weft_value_info *info = weft_model_output(handle->model, index);
  return error_set(WEFT_TYPE_ERROR,
                   "output '%s' is %s, expected a tensor; see weft_execution_output_value",
                   info->name, info->optional ? "an optional" : api_kind_noun(info->kind));
}

static weft_status check_step(const weft_execution *handle, size_t index) {
  return api_check_index("step", index, weft_model_step_count(handle->model));
}

static weft_status check_alignment(const void *data, data_type type) {
  size_t size = type_bytes(type, 1);
  if ((uintptr_t)data % size == 0) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "the address %p is not aligned to %zu bytes", data, size);
}

weft_status weft_execution_set_input(weft_execution *handle, size_t index,
                                     const weft_array *array) {
  API_REQUIRE(handle);
  TRY(check_input(handle, index));
  if (is_held(handle, index)) {
    return held_values_set_input(handle->held, handle->plans.current, (int)index,
                                 &(weft_value){WEFT_VALUE_TENSOR, 1, array});
  }
  const char *name = weft_model_input(handle->model, index)->name;
  tensor t;
  TRY(error_context(api_read_array(array, &t), "input '%s'", name));
  TRY(error_context(check_alignment(t.data, t.type), "input '%s'", name));
  if (execution_input_is_tied(handle->plans.current, (int)index)) {
    return execution_set_state(handle->plans.current, (int)index, &t);
  }
  return overlap_set_input(handle->plans.current, (int)index, &t);
}

weft_status weft_execution_set_input_value(weft_execution *handle, size_t index,
                                           const weft_value *given) {
  API_REQUIRE(handle);
  TRY(check_input(handle, index));
  if (is_held(handle, index))
    return held_values_set_input(handle->held, handle->plans.current, (int)index, given);
  const weft_value_info *info = weft_model_input(handle->model, index);
  TRY(error_context(api_check_value(given, info), "input '%s'", info->name));
  return weft_execution_set_input(handle, index, given->arrays);
}

weft_status weft_execution_set_output(weft_execution *handle, size_t index, void *buffer,
                                      size_t capacity) {
  API_REQUIRE(handle);
  TRY(check_tensor_output(handle, index));
  const weft_value_info *info = weft_model_output(handle->model, index);
  TRY(error_context(check_alignment(buffer, info->type), "output '%s'", info->name));
  TRY(error_context(overlap_check_output(handle->plans.current, buffer), "output '%s'",
                    info->name));
  if (buffer && execution_tied_input(handle->plans.current, (int)index) >= 0) {
    return error_set(WEFT_INVALID_STATE_ERROR, "output '%s' is tied, so it takes no buffer",
                     info->name);
  }
  execution_set_output(handle->plans.current, (int)index, buffer, capacity);
  return WEFT_OK;
}

weft_status weft_execution_select_outputs(weft_execution *handle, const size_t *outputs,
                                          size_t count) {
  API_REQUIRE(handle);
  for (size_t i = 0; outputs && i < count; i++) TRY(check_output(handle, outputs[i]));
  execution_ask_for_outputs(handle->plans.current, outputs, count);
  return WEFT_OK;
}

static weft_array describe(const tensor *t, const void *data) {
  return (weft_array){t->type, tensor_present(t) ? (size_t)t->rank : 0, t->shape, data};
}

weft_status weft_execution_output_shape(weft_execution *handle, size_t index,
                                        weft_array *out_array) {
  API_REQUIRE(handle);
  API_REQUIRE(out_array);
  TRY(check_tensor_output(handle, index));
  const tensor *t;
  TRY(variant_choice_update(&handle->plans));
  TRY(variant_choice_explain(&handle->plans,
                             execution_output_shape(handle->plans.current, (int)index, &t)));
  *out_array = describe(t, NULL);
  return WEFT_OK;
}

/* The plan's outputs past the model's are the second tensors of values that have two. The first of
 * a sequence or an optional is the elements of all its items. */
static void *ask_caller(void *context, size_t index, size_t bytes) {
  const weft_execution *handle = context;
  if (index >= weft_model_output_count(handle->model)) return NULL;
  const weft_value_info *info = weft_model_output(handle->model, index);
  const bool has_elements = info->kind == WEFT_VALUE_TENSOR || info->kind == WEFT_VALUE_SEQUENCE;
  if (!has_elements || info->type == WEFT_STRING) return NULL;
  void *buffer = handle->allocator.allocate(handle->allocator.context, index, bytes);
  return (uintptr_t)buffer % type_bytes(info->type, 1) == 0 ? buffer : NULL;
}

void weft_execution_set_output_allocator(weft_execution *handle, weft_output_allocator *allocator,
                                         void *context) {
  if (!handle) return;
  handle->allocator = (output_allocator){allocator, context};
  execution_set_allocator(handle->plans.current,
                          (output_allocator){allocator ? ask_caller : NULL, handle});
}

static weft_status run(weft_execution *handle) {
  TRY(variant_choice_update(&handle->plans));
  TRY(variant_choice_explain(&handle->plans, execution_run(handle->plans.current)));
  return handle->held ? held_values_end_run(handle->held, handle->plans.current) : WEFT_OK;
}

weft_status weft_execution_run(weft_execution *handle) {
  API_REQUIRE(handle);
  const double start = handle->trace ? system_seconds() : 0;
  const weft_status status = run(handle);
  if (handle->trace) trace_add_run(handle->trace, handle->plans.current, start);
  if (++handle->runs % RUNS_PER_TRIM == 0) variant_choice_trim(&handle->plans);
  handle->ran_out_of_memory = status == WEFT_OUT_OF_MEMORY_ERROR;
  return status;
}

static weft_status missing_output(const weft_execution *handle, size_t index) {
  if (execution_skips_output(handle->plans.current, (int)index)) {
    return error_set(WEFT_INVALID_STATE_ERROR, "output '%s' is not among those that are selected",
                     weft_model_output(handle->model, index)->name);
  }
  return error_set(WEFT_INVALID_STATE_ERROR, "there are no outputs until a run succeeds");
}

weft_status weft_execution_output(const weft_execution *handle, size_t index,
                                  weft_array *out_array) {
  API_REQUIRE(handle);
  API_REQUIRE(out_array);
  TRY(check_tensor_output(handle, index));
  const tensor *t = execution_output(handle->plans.current, (int)index);
  if (!t) return missing_output(handle, index);
  int input = execution_tied_input(handle->plans.current, (int)index);
  if (input >= 0) TRY(execution_state(handle->plans.current, input, &t));
  *out_array = describe(t, t->data);
  return WEFT_OK;
}

weft_status weft_execution_output_value(weft_execution *handle, size_t index,
                                        weft_value *out_value) {
  API_REQUIRE(handle);
  API_REQUIRE(out_value);
  TRY(check_output(handle, index));
  if (!execution_output(handle->plans.current, (int)index)) return missing_output(handle, index);
  if (has_form(handle, index))
    return held_values_output(handle->held, handle->plans.current, (int)index, out_value);
  const size_t count = weft_model_output_count(handle->model);
  if (!handle->tensors) TRY_ALLOC(handle->tensors = memory_alloc_zeroed(count, sizeof(weft_array)));
  *out_value = (weft_value){WEFT_VALUE_TENSOR, 1, &handle->tensors[index]};
  return weft_execution_output(handle, index, &handle->tensors[index]);
}

weft_status weft_execution_tie(weft_execution *handle, size_t output, size_t input) {
  API_REQUIRE(handle);
  TRY(check_tensor_output(handle, output));
  TRY(check_input(handle, input));
  if (is_held(handle, input)) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "input '%s' cannot be tied, as it is no tensor of numbers",
                     weft_model_input(handle->model, input)->name);
  }
  return execution_tie(handle->plans.current, (int)output, (int)input);
}

weft_status weft_execution_state(const weft_execution *handle, size_t input,
                                 weft_array *out_array) {
  API_REQUIRE(handle);
  API_REQUIRE(out_array);
  TRY(check_input(handle, input));
  if (!execution_input_is_tied(handle->plans.current, (int)input)) {
    return error_set(WEFT_TYPE_ERROR, "input '%s' is not tied",
                     weft_model_input(handle->model, input)->name);
  }
  const tensor *t;
  TRY(execution_state(handle->plans.current, (int)input, &t));
  *out_array = describe(t, t->data);
  return WEFT_OK;
}

void weft_execution_reset_state(weft_execution *handle) {
  if (handle) execution_reset_state(handle->plans.current);
}

void weft_execution_cancel(weft_execution *handle) {
  if (handle) variant_choice_cancel(&handle->plans);
}

void weft_execution_set_timeout(weft_execution *handle, double seconds) {
  if (handle) execution_set_timeout(handle->plans.current, seconds);
}

void weft_execution_set_profiling(weft_execution *handle, bool enabled) {
  if (handle) execution_set_profiling(handle->plans.current, enabled);
}

static weft_step_profile describe_cost(const step_cost *cost) {
  weft_step_profile profile = {cost->seconds, cost->runs > 0 ? cost->flops : cost->call->flops};
  if (cost->call->step->output_count > 0) profile.output = describe(cost->call->outputs, NULL);
  return profile;
}

typedef struct {
  weft_execution *handle;
  bool exhausted;
} profile_listing;

static void list_step(void *context, const step_cost *cost) {
  profile_listing *listing = context;
  const weft_profile_entry entry = {model_describe_step(cost->call->step),
                                    describe_cost(cost),
                                    cost->own_seconds,
                                    (size_t)cost->depth,
                                    (size_t)cost->runs,
                                    (size_t)cost->tasks};
  listing->exhausted |= !VECTOR_PUSH(&listing->handle->profile, entry);
}

weft_status weft_execution_profile(weft_execution *handle, const weft_profile_entry **out_entries,
                                   size_t *out_count) {
  API_REQUIRE(handle);
  API_REQUIRE(out_entries);
  API_REQUIRE(out_count);
  profile_listing listing = {handle};
  handle->profile.count = 0;
  profile_visit(handle->plans.current, list_step, &listing);
  TRY_ALLOC(!listing.exhausted);
  *out_entries = handle->profile.items;
  *out_count = (size_t)handle->profile.count;
  return WEFT_OK;
}

weft_status weft_execution_step_profile(const weft_execution *handle, size_t index,
                                        weft_step_profile *out_profile) {
  API_REQUIRE(handle);
  API_REQUIRE(out_profile);
  TRY(check_step(handle, index));
  const step_cost cost = profile_of_step(handle->plans.all[0], (int)index);
  *out_profile = describe_cost(&cost);
  return WEFT_OK;
}

weft_status weft_execution_step_tasks(const weft_execution *handle, size_t index,
                                      size_t *out_count) {
  API_REQUIRE(handle);
  API_REQUIRE(out_count);
  TRY(check_step(handle, index));
  *out_count = (size_t)profile_of_step(handle->plans.all[0], (int)index).tasks;
  return WEFT_OK;
}

double weft_execution_binding_seconds(const weft_execution *handle) {
  return handle ? execution_run_profile(handle->plans.current).binding_seconds : 0;
}

size_t weft_execution_state_bytes_copied(const weft_execution *handle) {
  return handle ? execution_run_profile(handle->plans.current).state_bytes_copied : 0;
}
