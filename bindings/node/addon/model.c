/* Loading a model file and running it. */
#include "arrays.h"
#include "handle.h"
#include "values.h"

typedef struct {
  const char *path;
  bytes file; /* if there is no path */
  weft_model_options options;
  weft_model *model;
} load_job;

static weft_status do_load(void *state) {
  load_job *job = state;
  if (job->path) return weft_model_load(job->path, &job->options, &job->model);
  return weft_model_load_memory(job->file.data, job->file.size, &job->options, &job->model);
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

static napi_value make_ports(call *c, const weft_model *model,
                             const weft_value_info *(*port_at)(const weft_model *, size_t)) {
  napi_value list = make_list(c);
  for (size_t i = 0; port_at(model, i); i++) set_item(c, list, i, make_port(c, port_at(model, i)));
  return list;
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
  weft_model *model = ((load_job *)state)->model;
  napi_value result = make_object(c);
  set_field(c, result, "inputs", make_ports(c, model, weft_model_input));
  set_field(c, result, "outputs", make_ports(c, model, weft_model_output));
  set_field(c, result, "metadata", make_metadata(c, model));
  set_field(c, result, "handle", make_handle(c, HANDLE_MODEL, model));
  return result;
}

static napi_value load_model(call *c) {
  load_job *job = CALL_NEW(c, load_job, 1);
  if (!job) return NULL;
  if (has_type(c, c->args[0], napi_string)) {
    job->path = read_text(c, c->args[0]);
  } else {
    job->file = read_bytes(c, c->args[0]);
  }
  size_t count = read_length(c, c->args[3]);
  weft_dim_override *dims = CALL_NEW(c, weft_dim_override, count);
  for (size_t i = 0; dims && i < count; i++) {
    napi_value entry = read_item(c, c->args[3], i);
    dims[i].name = read_text(c, read_item(c, entry, 0));
    dims[i].size = read_int(c, read_item(c, entry, 1));
  }
  job->options = (weft_model_options)WEFT_MODEL_OPTIONS_INIT;
  job->options.device = read_text(c, c->args[1]);
  job->options.threads = (int)read_int(c, c->args[2]);
  job->options.dims = dims;
  job->options.dim_count = count;
  return call_later(c, do_load, finish_load, job);
}

/* createExecution(model, ties), where each tie is an output's index and an input's. */
static napi_value create_execution(call *c) {
  weft_model *model = read_handle(c, c->args[0], HANDLE_MODEL);
  weft_execution *execution = NULL;
  if (!c->status) call_engine(c, weft_execution_create(model, &execution));
  size_t count = read_length(c, c->args[1]);
  for (size_t i = 0; i < count; i++) {
    napi_value pair = read_item(c, c->args[1], i);
    size_t output = (size_t)read_int(c, read_item(c, pair, 0));
    size_t input = (size_t)read_int(c, read_item(c, pair, 1));
    if (!c->status) call_engine(c, weft_execution_tie(execution, output, input));
  }
  return make_handle(c, HANDLE_EXECUTION, execution);
}

typedef struct {
  weft_execution *execution;
  weft_ints outputs;
} run_job;

static weft_status do_run(void *state) {
  return weft_execution_run(((run_job *)state)->execution);
}

static napi_value finish_run(call *c, void *state) {
  run_job *job = state;
  napi_value list = make_list(c);
  for (size_t i = 0; i < job->outputs.count; i++) {
    weft_value value;
    size_t index = (size_t)job->outputs.items[i];
    if (!call_engine(c, weft_execution_output_value(job->execution, index, &value))) return NULL;
    set_item(c, list, i, copy_value(c, &value));
  }
  return list;
}

/* The execution must be idle, here and below, and every input that is not tied given: it still
 * points at the last run's. */
static napi_value run_model(call *c) {
  run_job *job = CALL_NEW(c, run_job, 1);
  if (!job) return NULL;
  job->execution = read_handle(c, c->args[0], HANDLE_EXECUTION);
  job->outputs = read_ints(c, c->args[2]);
  size_t count = read_length(c, c->args[1]);
  for (size_t i = 0; i < count; i++) set_input(c, job->execution, read_item(c, c->args[1], i));
  return call_later(c, do_run, finish_run, job);
}

static napi_value read_state(call *c) {
  const weft_execution *execution = read_handle(c, c->args[0], HANDLE_EXECUTION);
  weft_array array;
  if (!call_engine(c, weft_execution_state(execution, (size_t)read_int(c, c->args[1]), &array)))
    return NULL;
  return copy_array(c, &array);
}

static napi_value write_state(call *c) {
  set_input(c, read_handle(c, c->args[0], HANDLE_EXECUTION), c->args[1]);
  return NULL;
}

static napi_value reset_state(call *c) {
  weft_execution_reset_state(read_handle(c, c->args[0], HANDLE_EXECUTION));
  return NULL;
}

static napi_value state_bytes_copied(call *c) {
  const weft_execution *execution = read_handle(c, c->args[0], HANDLE_EXECUTION);
  return make_real(c, (double)weft_execution_state_bytes_copied(execution));
}

const function model_functions[] = {{"loadModel", load_model},
                                    {"createExecution", create_execution},
                                    {"runModel", run_model},
                                    {"readState", read_state},
                                    {"writeState", write_state},
                                    {"resetState", reset_state},
                                    {"stateBytesCopied", state_bytes_copied},
                                    {0}};
