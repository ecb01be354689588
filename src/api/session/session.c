/* Sessions: loading and describing them. */
#include "api/describe.h"
#include "api/model_handle.h"
#include "api/session/handle.h"
#include "api/session/optimized.h"
#include "api/session/origin.h"
#include "api/session/settings.h"
#include "base/stop.h"

static weft_status check_lists(const weft_session_options *options) {
  for (size_t i = 0; i < options->initializer_count; i++) {
    API_REQUIRE(options->initializers);
    API_REQUIRE(options->initializers[i].name);
  }
  for (size_t i = 0; i < options->file_count; i++) {
    API_REQUIRE(options->files);
    API_REQUIRE(options->files[i].name);
    if (options->files[i].size > 0) API_REQUIRE(options->files[i].data);
  }
  return WEFT_OK;
}

static weft_status create(weft_session **out_session) {
  TRY_ALLOC(*out_session = memory_alloc_zeroed(1, sizeof **out_session));
  (*out_session)->references = 1;
  return WEFT_OK;
}

/* To ONNX Runtime, a negative size leaves the dimension dynamic. `options` has its own list. */
static void drop_negative_dims(weft_model_options *options) {
  weft_dim_override *dims = (weft_dim_override *)options->dims;
  size_t count = 0;
  for (size_t i = 0; i < options->dim_count; i++) {
    if (dims[i].size >= 0) dims[count++] = dims[i];
  }
  options->dim_count = count;
}

static weft_status keep_options(weft_session *session, const weft_model_options *given) {
  weft_model_options options;
  TRY(api_read_model_options(given, &options));
  options.plain_sums |= session->plain_sums;
  TRY(api_copy_model_options(&options, &session->memory, &session->options));
  drop_negative_dims(&session->options);
  return WEFT_OK;
}

static weft_status compile(weft_session *session, model_reading *reading) {
  tape *stored = model_cache_stored_interface(reading->cache);
  TRY(stored ? description_read(stored, reading->graph, &session->description)
             : description_of_graph(reading->graph, &reading->files, &session->options,
                                    &session->description));
  text *out = model_cache_new_interface(reading->cache);
  if (out) description_write(out, &session->description);
  session->origin = reading->origin;
  return reading_compile(reading, &session->options, &session->main.model);
}

/* Ends a function that makes a session. */
static weft_status finish(weft_status status, weft_session **out_session) {
  if (status == WEFT_OK) return WEFT_OK;
  weft_session_release(*out_session);
  *out_session = NULL;
  return status;
}

typedef struct {
  const char *path;
  const void *data;
  size_t size;
  weft_session_options options;
  session_settings settings;
} load_request;

static weft_status fill(weft_session *session, const load_request *r, model_reading *reading) {
  weft_session_options options = r->options;
  session->plain_sums = r->settings.plain_sums;
  TRY(keep_options(session, options.model));
  options.model = &session->options;
  if (options.trace_prefix) TRY(trace_create(options.trace_prefix, &session->trace));
  TRY(origin_read_first(r->path, r->data, r->size, &options, r->settings.data_folder, reading));
  TRY(trace_end_reading(session->trace, &reading->files));
  TRY(compile(session, reading));
  if (options.optimized_path) {
    TRY(error_context(optimized_write(session->origin, &options, r->settings.data_name),
                      "writing the optimised model"));
  }
  trace_end_compiling(session->trace);
  return WEFT_OK;
}

static weft_status attempt_load(const void *request, model_cache *cache, void **out_session) {
  weft_session *session;
  TRY(create(&session));
  model_reading reading = {.cache = cache};
  weft_status status = fill(session, request, &reading);
  reading_close(&reading);
  status = finish(status, &session);
  *out_session = session;
  return status;
}

static void release_session(void *session) {
  weft_session_release(session);
}

static weft_status load(const char *path, const void *data, size_t size,
                        const weft_session_options *given, weft_session **out_session) {
  load_request r = {path, data, size};
  weft_session_options *options = &r.options;
  weft_model_options model;
  TRY(api_read_options(given, options, sizeof *options));
  TRY(check_lists(options));
  if (options->optimized_path && !*options->optimized_path) options->optimized_path = NULL;
  TRY(settings_read(options, &r.settings));
  TRY(api_read_model_options(options->model, &model));
  if (r.settings.cache) model.cache = r.settings.cache;
  /* Both need the model as its file has it. */
  if (options->trace_prefix || options->optimized_path) model.cache = "";
  void *session;
  TRY(model_cache_load(&model, &(model_loader){attempt_load, release_session, &r}, &session));
  *out_session = session;
  return WEFT_OK;
}

weft_status weft_session_load(const char *path, const weft_session_options *options,
                              weft_session **out_session) {
  API_CLEAR(out_session);
  API_REQUIRE(path);
  return STOPPABLE_LOAD(load(path, NULL, 0, options, out_session));
}

weft_status weft_session_load_memory(const void *data, size_t size,
                                     const weft_session_options *options,
                                     weft_session **out_session) {
  API_CLEAR(out_session);
  API_REQUIRE(data);
  return STOPPABLE_LOAD(load(NULL, data, size, options, out_session));
}

weft_status weft_session_recompile(weft_session *session, const weft_model_options *options,
                                   weft_session **out_session) {
  API_CLEAR(out_session);
  API_REQUIRE(session);
  TRY(create(out_session));
  weft_session *made = *out_session;
  trace_retain(made->trace = session->trace);
  made->plain_sums = session->plain_sums;
  model_reading reading = {0};
  weft_status status = keep_options(made, options);
  if (status == WEFT_OK)
    status = STOPPABLE_LOAD(origin_read_again(session->origin, &made->options, &reading));
  if (status == WEFT_OK) status = STOPPABLE_LOAD(compile(made, &reading));
  reading_close(&reading);
  return finish(status, out_session);
}

weft_status weft_session_create(weft_model *model, weft_session **out_session) {
  API_CLEAR(out_session);
  API_REQUIRE(model);
  TRY(create(out_session));
  weft_session *session = *out_session;
  weft_model_retain(session->main.model = model);
  return finish(description_of_model(model, &session->memory, &session->description), out_session);
}

void weft_session_retain(weft_session *session) {
  if (session) session->references++;
}

void weft_session_release(weft_session *session) {
  if (!session || --session->references > 0) return;
  trace_release(session->trace);
  for (fed_variant *variant = session->variants, *next; variant; variant = next) {
    next = variant->next;
    pool_close(&variant->pool);
    memory_free(variant);
  }
  pool_close(&session->main);
  arena_free(&session->memory);
  memory_free(session);
}

weft_model *weft_session_model(const weft_session *session) {
  return session ? session->main.model : NULL;
}

size_t weft_session_input_count(const weft_session *session) {
  return session ? session->description.input_count : 0;
}

size_t weft_session_default_count(const weft_session *session) {
  return session ? session->description.default_count : 0;
}

size_t weft_session_output_count(const weft_session *session) {
  return session ? session->description.output_count : 0;
}

const weft_value_info *weft_session_input(const weft_session *session, size_t index) {
  const size_t count = weft_session_input_count(session) + weft_session_default_count(session);
  return index < count ? &session->description.inputs[index] : NULL;
}

const weft_value_info *weft_session_output(const weft_session *session, size_t index) {
  return index < weft_session_output_count(session) ? &session->description.outputs[index] : NULL;
}

weft_status weft_session_find_input(const weft_session *session, const char *name,
                                    size_t *out_index) {
  API_REQUIRE(session);
  API_REQUIRE(name);
  API_REQUIRE(out_index);
  const session_description *d = &session->description;
  return api_find_port(d->inputs, d->input_count + d->default_count, "input", name, out_index);
}

weft_status weft_session_find_output(const weft_session *session, const char *name,
                                     size_t *out_index) {
  API_REQUIRE(session);
  API_REQUIRE(name);
  API_REQUIRE(out_index);
  const session_description *d = &session->description;
  return api_find_port(d->outputs, d->output_count, "output", name, out_index);
}

const weft_session_metadata *weft_session_describe(const weft_session *session) {
  return session ? &session->description.metadata : NULL;
}

weft_status weft_session_end_trace(weft_session *session, const char **out_path) {
  API_REQUIRE(out_path);
  *out_path = "";
  API_REQUIRE(session);
  return session->trace ? trace_end(session->trace, out_path) : WEFT_OK;
}

uint64_t weft_session_trace_start(const weft_session *session) {
  return session && session->trace ? trace_start(session->trace) : 0;
}
