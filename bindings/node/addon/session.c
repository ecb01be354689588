/* Loading a model file as a session, and the options for that. */
#include "handle.h"
#include "values.h"

typedef struct {
  const char *path;
  bytes file; /* if there is no path */
  weft_model_options model_options;
  weft_session_options options;
  bool as_onnxruntime; /* or else only `model_options` count, and a misspelt dimension is refused */
  weft_session *session;
} load_job;

static weft_status load_plain_model(load_job *job) {
  const weft_model_options *options = &job->model_options;
  weft_model *model = NULL;
  weft_status status =
      job->path ? weft_model_load(job->path, options, &model)
                : weft_model_load_memory(job->file.data, job->file.size, options, &model);
  if (!status) status = weft_session_create(model, &job->session);
  weft_model_release(model);
  return status;
}

static weft_status do_load(void *state) {
  load_job *job = state;
  if (!job->as_onnxruntime) return load_plain_model(job);
  if (job->path) return weft_session_load(job->path, &job->options, &job->session);
  return weft_session_load_memory(job->file.data, job->file.size, &job->options, &job->session);
}

static napi_value make_port(call *c, const weft_value_info *info) {
  napi_value port = make_object(c), shape = make_list(c);
  for (int axis = 0; axis < info->rank; axis++) {
    int64_t size = info->shape[axis];
    set_item(c, shape, (size_t)axis,
             size < 0 ? make_text(c, info->dim_names[axis]) : make_real(c, (double)size));
  }
  set_field(c, port, "name", make_text(c, info->name));
  set_field(c, port, "dataType", make_data_type(c, (int)info->type));
  if (info->rank >= 0) set_field(c, port, "shape", shape);
  static const char *const kinds[] = {"tensor", "sequence", "map", "mapSequence"};
  if (info->kind != WEFT_VALUE_TENSOR) set_field(c, port, "kind", make_text(c, kinds[info->kind]));
  if (info->optional) set_field(c, port, "optional", make_bool(c, true));
  if (info->kind == WEFT_VALUE_MAP || info->kind == WEFT_VALUE_MAP_SEQUENCE)
    set_field(c, port, "keyType", make_data_type(c, (int)info->key_type));
  return port;
}

static napi_value make_metadata(call *c, const weft_model *model) {
  napi_value entries = make_list(c);
  const char *key, *value;
  for (size_t i = 0; weft_model_metadata(model, i, &key, &value); i++) {
    napi_value entry = make_list(c);
    set_item(c, entry, 0, make_text(c, key));
    set_item(c, entry, 1, make_text(c, value));
    set_item(c, entries, i, entry);
  }
  return entries;
}

static napi_value finish_load(call *c, void *state) {
  const load_job *job = state;
  weft_session *session = job->session;
  const weft_model *model = weft_session_model(session);
  const size_t input_count = weft_session_input_count(session);
  napi_value result = make_object(c), inputs = make_list(c), outputs = make_list(c);
  for (size_t i = 0; i < input_count + weft_session_default_count(session); i++) {
    const weft_value_info *info =
        job->as_onnxruntime ? weft_session_input(session, i) : weft_model_input(model, i);
    set_item(c, inputs, i, make_port(c, info));
  }
  for (size_t i = 0; i < weft_session_output_count(session); i++) {
    const weft_value_info *info =
        job->as_onnxruntime ? weft_session_output(session, i) : weft_model_output(model, i);
    set_item(c, outputs, i, make_port(c, info));
  }
  set_field(c, result, "inputs", inputs);
  set_field(c, result, "inputCount", make_real(c, (double)input_count));
  set_field(c, result, "outputs", outputs);
  set_field(c, result, "metadata", make_metadata(c, model));
  set_field(c, result, "handle", make_handle(c, HANDLE_SESSION, session));
  return result;
}

/* Reads the name of entry `index` in a list of [name, value], and gives its value. */
static napi_value read_entry(call *c, napi_value entries, size_t index, const char **out_name) {
  napi_value entry = read_item(c, entries, index);
  *out_name = read_text(c, read_item(c, entry, 0));
  return read_item(c, entry, 1);
}

static const weft_setting *read_settings(call *c, napi_value entries, size_t *out_count) {
  *out_count = read_length(c, entries);
  weft_setting *settings = CALL_NEW(c, weft_setting, *out_count);
  for (size_t i = 0; settings && i < *out_count; i++)
    settings[i].value = read_text(c, read_entry(c, entries, i, &settings[i].key));
  return settings;
}

static weft_model_options read_model_options(call *c, napi_value given) {
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.device = read_text(c, read_field(c, given, "device"));
  options.threads = (int)read_int(c, read_field(c, given, "threads"));
  options.allow_tf32 = read_bool(c, read_field(c, given, "allowTf32"));
  options.plain_sums = read_bool(c, read_field(c, given, "plainSums"));
  options.cache = read_text(c, read_field(c, given, "cache"));
#if defined(__wasm__) /* where a mapped file is a copy already */
  options.copy_weights = false;
#endif
  napi_value entries = read_field(c, given, "dims");
  options.dim_count = read_length(c, entries);
  weft_dim_override *dims = CALL_NEW(c, weft_dim_override, options.dim_count);
  for (size_t i = 0; dims && i < options.dim_count; i++)
    dims[i].size = read_int(c, read_entry(c, entries, i, &dims[i].name));
  options.dims = dims;
  return options;
}

static weft_session_options read_session_options(call *c, napi_value given) {
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.settings = read_settings(c, read_field(c, given, "settings"), &options.setting_count);
  options.trace_prefix = read_text(c, read_field(c, given, "tracePrefix"));
  options.optimized_path = read_text(c, read_field(c, given, "optimizedPath"));
  napi_value entries = read_field(c, given, "files");
  options.file_count = read_length(c, entries);
  weft_memory_file *files = CALL_NEW(c, weft_memory_file, options.file_count);
  for (size_t i = 0; files && i < options.file_count; i++) {
    const bytes content = read_bytes(c, read_entry(c, entries, i, &files[i].name));
    files[i].data = content.data;
    files[i].size = content.size;
  }
  options.files = files;
  return options;
}

static napi_value load_session(call *c) {
  load_job *job = CALL_NEW(c, load_job, 1);
  if (!job) return NULL;
  if (has_type(c, c->args[0], napi_string)) {
    job->path = read_text(c, c->args[0]);
  } else {
    job->file = read_bytes(c, c->args[0]);
  }
  job->model_options = read_model_options(c, c->args[1]);
  napi_value session_options = read_field(c, c->args[1], "session");
  job->as_onnxruntime = has_type(c, session_options, napi_object);
  if (job->as_onnxruntime) job->options = read_session_options(c, session_options);
  job->options.model = &job->model_options;
  call_allow_cancel(c, c->args[2]);
  return call_later(c, do_load, finish_load, job);
}

static napi_value describe_graph(call *c) {
  weft_model *model = NULL;
  if (!call_engine(c, weft_graph_model(read_handle(c, c->args[0], HANDLE_GRAPH), &model)))
    return NULL;
  napi_value result = make_object(c), inputs = make_list(c), outputs = make_list(c);
  for (size_t i = 0; i < weft_model_input_count(model); i++)
    set_item(c, inputs, i, make_port(c, weft_model_input(model, i)));
  for (size_t i = 0; i < weft_model_output_count(model); i++)
    set_item(c, outputs, i, make_port(c, weft_model_output(model, i)));
  weft_model_release(model);
  set_field(c, result, "inputs", inputs);
  set_field(c, result, "outputs", outputs);
  return result;
}

static napi_value end_trace(call *c) {
  weft_session *session = read_handle(c, c->args[0], HANDLE_SESSION);
  const char *path = NULL;
  if (!c->status) call_engine(c, weft_session_end_trace(session, &path));
  return make_text(c, path);
}

static napi_value providers(call *c) {
  napi_value names = make_list(c);
  for (size_t i = 0; weft_provider_name(i); i++)
    set_item(c, names, i, make_text(c, weft_provider_name(i)));
  return names;
}

static napi_value choose_provider(call *c) {
  size_t count = 0;
  const char *name = read_text(c, c->args[0]);
  const weft_setting *options = read_settings(c, c->args[1], &count);
  weft_provider provider;
  if (c->status || !call_engine(c, weft_provider_choose(name, options, count, &provider)))
    return NULL;
  napi_value result = make_object(c);
  set_field(c, result, "device", make_text(c, provider.device));
  set_field(c, result, "allowTf32", make_bool(c, provider.allow_tf32));
  return result;
}

static napi_value version(call *c) {
  return make_text(c, weft_version());
}

const function session_functions[] = {{"loadSession", load_session},
                                      {"describeGraph", describe_graph},
                                      {"endTrace", end_trace},
                                      {"providers", providers},
                                      {"chooseProvider", choose_provider},
                                      {"version", version},
                                      {0}};
