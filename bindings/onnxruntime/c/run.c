/* One run: feeding the inputs, and placing or copying the outputs. */
#include <inttypes.h>

#include "exchange.h"
#include "options.h"
#include "session.h"

typedef struct output_slot {
  OrtValue *value; /* the caller's, or one that this run made; NULL until there is one */
  bool placed;     /* the engine writes straight into the value */
  bool checked;    /* its shape was known before the run */
  void *block;     /* or NULL: what the run asked for, until a value owns it */
} output_slot;

typedef struct run {
  const OrtSession *session;
  weft_execution *execution;
  size_t *indices; /* of the outputs that are wanted */
  output_slot *slots;
  size_t output_count;
  OrtValue *const *spares;
} run;

static const weft_value_info *port_of(const run *r, size_t slot) {
  return weft_session_output(r->session->engine, r->indices[slot]);
}

static OrtStatus *list_feeds(const OrtSession *session, const char *const *names,
                             const OrtValue *const *values, size_t count, scratch *memory,
                             weft_feed **out) {
  weft_feed *feeds = *out = scratch_take(memory, count, sizeof *feeds);
  if (!feeds) return no_memory();
  for (size_t i = 0; i < count; i++) {
    TRY(engine_status(weft_session_find_input(session->engine, names[i], &feeds[i].input)));
    TRY(value_to_engine(values[i], memory, &feeds[i].value));
  }
  return NULL;
}

/* Checks the kind and type of a value that the caller gives for an output. */
static OrtStatus *check_given_type(const OrtValue *given, const weft_value_info *port) {
  const ONNXType kind = port->kind == WEFT_VALUE_TENSOR ? ONNX_TYPE_TENSOR
                        : port->kind == WEFT_VALUE_MAP  ? ONNX_TYPE_MAP
                                                        : ONNX_TYPE_SEQUENCE;
  const ONNXTensorElementDataType type = type_from_engine(port->type);
  if (given->kind == kind && given->type == type && !given->absent) return NULL;
  return fail(ORT_INVALID_ARGUMENT, "the value for output '%s' is %s of %s, expected %s of %s",
              port->name, value_kind_name(given), type_name(given->type),
              value_kind_name(&(OrtValue){.kind = kind}), type_name(type));
}

static OrtStatus *check_given_shape(const OrtValue *given, const weft_array *result,
                                    const weft_value_info *port) {
  if (given->rank != result->rank) {
    return fail(ORT_INVALID_ARGUMENT, "the tensor for output '%s' has %zu axes, expected %zu",
                port->name, given->rank, result->rank);
  }
  for (size_t i = 0; i < given->rank; i++) {
    if (given->shape[i] == result->shape[i]) continue;
    return fail(ORT_INVALID_ARGUMENT,
                "the tensor for output '%s' has the size %" PRId64
                " on axis %zu, expected %" PRId64,
                port->name, given->shape[i], i, result->shape[i]);
  }
  return NULL;
}

static void take_spare(run *r, size_t k, const weft_array *result) {
  const OrtValue *spare = r->spares ? r->spares[k] : NULL;
  if (r->slots[k].value || !spare || !value_is_tensor(spare)) return;
  bool fits = spare->type == type_from_engine(result->type) && spare->rank == result->rank;
  for (size_t i = 0; fits && i < spare->rank; i++) fits = spare->shape[i] == result->shape[i];
  if (fits) r->slots[k].value = value_retain(spare);
}

/* Has the engine write an output into the caller's tensor, or into a new one if its shape is known
 * before the run. */
static OrtStatus *place_output(run *r, size_t k) {
  const weft_value_info *port = port_of(r, k);
  output_slot *slot = &r->slots[k];
  if (port->kind != WEFT_VALUE_TENSOR || port->optional || port->type == WEFT_STRING) return NULL;
  for (size_t i = 0; i < k; i++)
    if (r->indices[i] == r->indices[k]) return NULL;
  weft_array result;
  /* If the inputs are at fault, the run will say so. */
  slot->checked = !weft_execution_output_shape(r->execution, r->indices[k], &result);
  if (slot->checked) take_spare(r, k, &result);
  if (!slot->value) {
    if (!slot->checked) return NULL;
    TRY(ort_CreateTensorAsOrtValue(r->session->allocator, result.shape, result.rank,
                                   type_from_engine(result.type), &slot->value));
  } else if (slot->checked) {
    TRY(check_given_shape(slot->value, &result, port));
  }
  slot->placed = slot->value->bytes && tensor_is_direct(slot->value);
  if (!slot->placed) return NULL;
  return engine_status(weft_execution_set_output(r->execution, r->indices[k], slot->value->data,
                                                 slot->value->bytes));
}

/* For an output that has no value yet, as its size depends on data. */
static void *allocate_output(void *context, size_t index, size_t bytes) {
  const run *r = context;
  OrtAllocator *allocator = r->session->allocator;
  for (size_t k = 0; k < r->output_count; k++) {
    const bool has_place = r->slots[k].value || (r->spares && r->spares[k]);
    if (r->indices[k] == index && !has_place && allocator->Alloc && allocator->Free)
      return r->slots[k].block = allocator->Alloc(allocator, bytes);
  }
  return NULL;
}

/* Moves a result into a value of the same kind and type, and of the same shape if a tensor. */
static OrtStatus *overwrite(OrtValue *given, OrtValue *result) {
  if (value_is_tensor(given)) return tensor_copy_elements(given, 0, result, 0, result->count);
  OrtValue **items = given->items;
  const size_t count = given->item_count;
  given->items = result->items;
  given->item_count = result->item_count;
  given->key_type = result->key_type;
  result->items = items;
  result->item_count = count;
  return NULL;
}

static OrtStatus *collect_output(run *r, size_t k) {
  const weft_value_info *port = port_of(r, k);
  output_slot *slot = &r->slots[k];
  if (slot->placed && slot->checked) return NULL;
  weft_value result;
  TRY(engine_status(weft_execution_output_value(r->execution, r->indices[k], &result)));
  if (slot->block && result.count > 0 && result.arrays->data == slot->block) {
    TRY(value_over_block(&result, r->session->allocator, &slot->value));
    slot->block = NULL;
    return NULL;
  }
  if (result.kind == WEFT_VALUE_TENSOR) take_spare(r, k, result.arrays);
  if (!slot->value) return value_from_engine(&result, port, r->session->allocator, &slot->value);
  if (result.kind == WEFT_VALUE_NONE)
    return fail(ORT_FAIL, "output '%s' has no value, but one was given for it", port->name);
  if (result.kind == WEFT_VALUE_TENSOR) TRY(check_given_shape(slot->value, result.arrays, port));
  if (slot->placed) return NULL;
  OrtValue *copy;
  TRY(value_from_engine(&result, port, &host_allocator, &copy));
  OrtStatus *status = overwrite(slot->value, copy);
  ort_ReleaseValue(copy);
  return status;
}

static OrtStatus *compute(run *r) {
  for (size_t k = 0; k < r->output_count; k++) TRY(place_output(r, k));
  weft_execution_set_output_allocator(r->execution, allocate_output, r);
  TRY(engine_status(weft_execution_run(r->execution)));
  for (size_t k = 0; k < r->output_count; k++) TRY(collect_output(r, k));
  return NULL;
}

static OrtStatus *list_outputs(run *r, const char *const *names, OrtValue *const *given,
                               scratch *memory) {
  r->indices = scratch_take(memory, r->output_count, sizeof *r->indices);
  r->slots = scratch_take(memory, r->output_count, sizeof *r->slots);
  if (!r->indices || !r->slots) return no_memory();
  for (size_t k = 0; k < r->output_count; k++) {
    TRY(engine_status(weft_session_find_output(r->session->engine, names[k], &r->indices[k])));
    if (given[k]) TRY(check_given_type(given[k], port_of(r, k)));
    r->slots[k] = (output_slot){given[k]};
  }
  return NULL;
}

static bool lacks_input(const weft_session *engine, const weft_feed *feeds, size_t count) {
  for (size_t input = 0; input < weft_session_input_count(engine); input++) {
    size_t i = 0;
    while (i < count && feeds[i].input != input) i++;
    if (i == count && !weft_session_input(engine, input)->optional) return true;
  }
  return false;
}

/* After a failure, `outputs` holds what it held before. */
static OrtStatus *run_feeds(run *r, const OrtRunOptions *options, const weft_feed *feeds,
                            size_t feed_count, OrtValue **outputs) {
  weft_session *engine = r->session->engine;
  weft_stop *stop = options ? options->stop : NULL;
  TRY(engine_status(weft_stop_watch(stop))); /* Feeding a default may compile the model again. */
  const weft_status taken =
      weft_session_take(engine, feeds, feed_count, r->indices, r->output_count, &r->execution);
  weft_stop_unwatch(stop);
  /* ONNX Runtime notices a missing input only as it computes, and so has this code for it. */
  if (taken && lacks_input(engine, feeds, feed_count))
    return fail(ORT_FAIL, "%s", weft_error_message());
  TRY(engine_status(taken));
  if (options) weft_execution_set_stop(r->execution, options->stop);
  OrtStatus *status = compute(r);
  weft_session_give_back(engine, r->execution);
  for (size_t k = 0; k < r->output_count; k++) {
    if (r->slots[k].block) allocator_take_back(r->session->allocator, r->slots[k].block);
    if (!status) outputs[k] = r->slots[k].value;
    if (status && !outputs[k]) ort_ReleaseValue(r->slots[k].value);
  }
  return status;
}

OrtStatus *session_run(const OrtSession *session, const OrtRunOptions *options,
                       const char *const *input_names, const OrtValue *const *inputs,
                       size_t input_count, const char *const *output_names, size_t output_count,
                       OrtValue **outputs, OrtValue *const *spares) {
  if (!output_count) return fail(ORT_INVALID_ARGUMENT, "a run needs at least one output");
  scratch memory;
  scratch_open(&memory);
  run r = {session, .output_count = output_count, .spares = spares};
  weft_feed *feeds;
  OrtStatus *status = list_feeds(session, input_names, inputs, input_count, &memory, &feeds);
  if (!status) status = list_outputs(&r, output_names, outputs, &memory);
  if (!status) status = run_feeds(&r, options, feeds, input_count, outputs);
  scratch_close(&memory);
  return status;
}

OrtStatus *ort_Run(OrtSession *session, const OrtRunOptions *options,
                   const char *const *input_names, const OrtValue *const *inputs,
                   size_t input_count, const char *const *output_names, size_t output_count,
                   OrtValue **outputs) {
  REQUIRE(session);
  REQUIRE_EACH(input_names, input_count);
  REQUIRE_EACH(inputs, input_count);
  REQUIRE_EACH(output_names, output_count);
  if (output_count) REQUIRE(outputs);
  return session_run(session, options, input_names, inputs, input_count, output_names, output_count,
                     outputs, NULL);
}
