/* Inputs and outputs that are bound by name, for any number of runs. */
#include "exchange.h"
#include "named_values.h"
#include "session.h"

struct OrtIoBinding {
  weft_session *engine; /* a reference */
  named_values inputs;
  named_values outputs; /* the caller's values; NULL where a run makes one */
  named_values results; /* under the same names: what the last run gave, or else as above */
};

OrtStatus *ort_CreateIoBinding(OrtSession *session, OrtIoBinding **out) {
  REQUIRE(session, out);
  *out = calloc(1, sizeof **out);
  if (!*out) return no_memory();
  (*out)->engine = session->engine;
  weft_session_retain(session->engine);
  return NULL;
}

void ort_ClearBoundInputs(OrtIoBinding *binding) {
  if (binding) named_values_clear(&binding->inputs);
}

void ort_ClearBoundOutputs(OrtIoBinding *binding) {
  if (!binding) return;
  named_values_clear(&binding->outputs);
  named_values_clear(&binding->results);
}

void ort_ReleaseIoBinding(OrtIoBinding *binding) {
  if (!binding) return;
  ort_ClearBoundInputs(binding);
  ort_ClearBoundOutputs(binding);
  weft_session_release(binding->engine);
  free(binding);
}

OrtStatus *ort_BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
  REQUIRE(binding, name, value);
  size_t index;
  if (weft_session_find_input(binding->engine, name, &index))
    return fail(ORT_FAIL, "%s", weft_error_message());
  return named_values_set(&binding->inputs, name, value);
}

/* As in ONNX Runtime, it is the run that checks the name. */
static OrtStatus *bind_output(OrtIoBinding *binding, const char *name, const OrtValue *value) {
  OrtStatus *status = named_values_set(&binding->outputs, name, value);
  if (!status) status = named_values_set(&binding->results, name, value);
  if (status) ort_ClearBoundOutputs(binding); /* The two lists must not part. */
  return status;
}

OrtStatus *ort_BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
  REQUIRE(binding, name, value);
  return bind_output(binding, name, value);
}

/* The output will lie in the host's memory, and say so, whatever is asked for. */
OrtStatus *ort_BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                  const OrtMemoryInfo *memory) {
  REQUIRE(binding, name, memory);
  return bind_output(binding, name, NULL);
}

OrtStatus *ort_RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                              const OrtIoBinding *binding) {
  REQUIRE(session, binding);
  const named_values *inputs = &binding->inputs, *results = &binding->results;
  scratch memory;
  scratch_open(&memory);
  OrtValue **made = scratch_take(&memory, results->count, sizeof(OrtValue *));
  if (!made) return no_memory();
  for (size_t i = 0; i < results->count; i++) made[i] = binding->outputs.values[i];
  /* Programs fetch a result once, and read it again after each run. */
  OrtStatus *status = session_run(
      session, options, (const char *const *)inputs->names, (const OrtValue *const *)inputs->values,
      inputs->count, (const char *const *)results->names, results->count, made, results->values);
  for (size_t i = 0; !status && i < results->count; i++) {
    if (binding->outputs.values[i]) continue;
    ort_ReleaseValue(results->values[i]);
    results->values[i] = made[i];
  }
  scratch_close(&memory);
  return status;
}

OrtStatus *ort_GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                   char **out_text, size_t **out_lengths, size_t *out_count) {
  REQUIRE(binding, allocator, out_text, out_lengths, out_count);
  const named_values *outputs = &binding->outputs;
  void *text = NULL, *lengths = NULL;
  size_t size = 1, end = 0;
  for (size_t i = 0; i < outputs->count; i++) size += strlen(outputs->names[i]);
  if (outputs->count) {
    TRY(ort_AllocatorAlloc(allocator, size, &text));
    OrtStatus *status = ort_AllocatorAlloc(allocator, outputs->count * sizeof(size_t), &lengths);
    if (status) allocator_take_back(allocator, text);
    TRY(status);
  }
  *out_text = text;
  *out_lengths = lengths;
  *out_count = outputs->count;
  for (size_t i = 0; i < outputs->count; i++) {
    const size_t length = (*out_lengths)[i] = strlen(outputs->names[i]);
    memcpy(*out_text + end, outputs->names[i], length + 1);
    end += length;
  }
  return NULL;
}

OrtStatus *ort_GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                    OrtValue ***out_values, size_t *out_count) {
  REQUIRE(binding, allocator, out_values, out_count);
  const named_values *results = &binding->results;
  void *block = NULL;
  if (results->count)
    TRY(ort_AllocatorAlloc(allocator, results->count * sizeof(OrtValue *), &block));
  OrtValue **values = block;
  for (size_t i = 0; i < results->count; i++) {
    values[i] = value_retain(results->values[i]);
    if (values[i]) continue;
    /* No run has made it yet. */
    values[i] = value_new(ONNX_TYPE_UNKNOWN, ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED, 0);
    if (!values[i]) {
      while (i) ort_ReleaseValue(values[--i]);
      allocator_take_back(allocator, values);
      return no_memory();
    }
    values[i]->absent = true;
  }
  *out_values = values;
  *out_count = results->count;
  return NULL;
}
