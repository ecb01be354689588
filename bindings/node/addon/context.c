/* Contexts, their tensors, and the work that goes on their timelines. */
#include "handle.h"
#include "values.h"

typedef struct {
  weft_context_options options;
  weft_context *context;
} creation;

static weft_status do_create(void *state) {
  creation *job = state;
  return weft_context_create(&job->options, &job->context);
}

static napi_value finish_create(call *c, void *state) {
  weft_context *context = ((creation *)state)->context;
  napi_value result = make_object(c);
  set_field(c, result, "device", make_text(c, weft_context_describe(context)->device));
  set_field(c, result, "handle", make_handle(c, HANDLE_CONTEXT, context));
  return result;
}

static napi_value create_context(call *c) {
  creation *job = CALL_NEW(c, creation, 1);
  if (!job) return NULL;
  job->options = (weft_context_options)WEFT_CONTEXT_OPTIONS_INIT;
  job->options.power_preference = (weft_power_preference)read_int(c, c->args[0]);
  job->options.accelerated = read_bool(c, c->args[1]);
  job->options.device = read_text(c, c->args[2]);
  job->options.threads = (int)read_int(c, c->args[3]);
  job->options.plain_sums = read_bool(c, c->args[4]);
  return call_later(c, do_create, finish_create, job);
}

static napi_value context_lost(call *c) {
  return make_text(c, weft_context_lost(read_handle(c, c->args[0], HANDLE_CONTEXT)));
}

static napi_value create_tensor(call *c) {
  weft_context *context = read_handle(c, c->args[0], HANDLE_CONTEXT);
  weft_data_type type = read_data_type(c, c->args[1]);
  weft_ints shape = read_ints(c, c->args[2]);
  weft_tensor *tensor = NULL;
  if (has_type(c, c->args[3], napi_object)) {
    bytes data = read_bytes(c, c->args[3]);
    call_engine(c,
                weft_tensor_create_constant(context, type, shape, data.data, data.size, &tensor));
  } else {
    unsigned usage = (read_bool(c, c->args[3]) ? WEFT_TENSOR_READABLE : 0) |
                     (read_bool(c, c->args[4]) ? WEFT_TENSOR_WRITABLE : 0);
    if (!c->status) call_engine(c, weft_tensor_create(context, type, shape, usage, &tensor));
  }
  if (!tensor) return NULL;
  napi_value result = make_object(c);
  set_field(c, result, "byteLength", make_real(c, (double)weft_tensor_describe(tensor)->bytes));
  set_field(c, result, "handle", make_handle(c, HANDLE_TENSOR, tensor));
  return result;
}

typedef struct {
  weft_context *context;
  weft_tensor *tensor;
  bytes host;
} transfer;

static transfer *read_transfer(call *c) {
  transfer *job = CALL_NEW(c, transfer, 1);
  if (!job) return NULL;
  job->context = read_handle(c, c->args[0], HANDLE_CONTEXT);
  job->tensor = read_handle(c, c->args[1], HANDLE_TENSOR);
  job->host = read_bytes(c, c->args[2]);
  return job;
}

static weft_status do_write(void *state) {
  transfer *job = state;
  return weft_context_write_tensor(job->context, job->tensor, job->host.data, job->host.size);
}

static weft_status do_read(void *state) {
  transfer *job = state;
  return weft_context_read_tensor(job->context, job->tensor, job->host.data, job->host.size);
}

static napi_value write_tensor_now(call *c) {
  transfer *job = read_transfer(c);
  if (!c->status) call_engine(c, do_write(job));
  return NULL;
}

static napi_value write_tensor(call *c) {
  return call_later(c, do_write, NULL, read_transfer(c));
}

static napi_value read_tensor(call *c) {
  return call_later(c, do_read, NULL, read_transfer(c));
}

typedef struct {
  weft_context *context;
  weft_graph *graph;
  weft_named_tensor *inputs, *outputs;
  size_t input_count, output_count;
} dispatch_job;

static weft_named_tensor *read_named_tensors(call *c, napi_value list, size_t *out_count) {
  *out_count = read_length(c, list);
  weft_named_tensor *named = CALL_NEW(c, weft_named_tensor, *out_count);
  for (size_t i = 0; named && i < *out_count; i++) {
    napi_value entry = read_item(c, list, i);
    named[i].name = read_text(c, read_item(c, entry, 0));
    named[i].tensor = read_handle(c, read_item(c, entry, 1), HANDLE_TENSOR);
  }
  return named;
}

static dispatch_job *read_dispatch(call *c) {
  dispatch_job *job = CALL_NEW(c, dispatch_job, 1);
  if (!job) return NULL;
  job->context = read_handle(c, c->args[0], HANDLE_CONTEXT);
  job->graph = read_handle(c, c->args[1], HANDLE_GRAPH);
  job->inputs = read_named_tensors(c, c->args[2], &job->input_count);
  job->outputs = read_named_tensors(c, c->args[3], &job->output_count);
  return job;
}

static napi_value check_dispatch(call *c) {
  dispatch_job *job = read_dispatch(c);
  if (c->status) return NULL;
  call_engine(c, weft_context_check_dispatch(job->context, job->graph, job->inputs,
                                             job->input_count, job->outputs, job->output_count));
  return NULL;
}

static weft_status do_dispatch(void *state) {
  dispatch_job *job = state;
  return weft_context_dispatch(job->context, job->graph, job->inputs, job->input_count,
                               job->outputs, job->output_count);
}

static napi_value dispatch(call *c) {
  return call_later(c, do_dispatch, NULL, read_dispatch(c));
}

const function context_functions[] = {
    {"createContext", create_context},
    {"contextLost", context_lost},
    {"createTensor", create_tensor},
    {"writeTensorNow", write_tensor_now},
    {"writeTensor", write_tensor},
    {"readTensor", read_tensor},
    {"checkDispatch", check_dispatch},
    {"dispatch", dispatch},
    {0},
};
