/* Running a session, or a state: an execution of its model that has ties. */
#include "arrays.h"
#include "handle.h"
#include "values.h"

typedef struct {
  weft_session *session; /* which lends `execution`; NULL for a state */
  weft_execution *execution;
  weft_feed *feeds;
  size_t *outputs;
  size_t feed_count, output_count;
  double seconds;
} run_job;

static weft_status set_feeds(weft_execution *execution, const weft_feed *feeds, size_t count) {
  weft_status status = WEFT_OK;
  for (size_t i = 0; !status && i < count; i++)
    status = weft_execution_set_input_value(execution, feeds[i].input, &feeds[i].value);
  return status;
}

static weft_status do_run(void *state) {
  run_job *job = state;
  const weft_status status =
      job->session ? weft_session_take(job->session, job->feeds, job->feed_count, job->outputs,
                                       job->output_count, &job->execution)
                   : set_feeds(job->execution, job->feeds, job->feed_count);
  if (status) return status;
  weft_execution_set_timeout(job->execution, job->seconds);
  return weft_execution_run(job->execution);
}

static napi_value finish_run(call *c, void *state) {
  run_job *job = state;
  napi_value list = make_list(c);
  for (size_t i = 0; i < job->output_count; i++) {
    weft_value value;
    if (!call_engine(c, weft_execution_output_value(job->execution, job->outputs[i], &value)))
      return NULL;
    set_item(c, list, i, copy_value(c, &value));
  }
  report_memory(c->env);
  return list;
}

/* The arguments after the first are a `Run` of ../lib/addon.d.cts. */
static napi_value start_run(call *c, weft_session *session, weft_execution *execution) {
  const size_t feed_count = read_length(c, c->args[1]), output_count = read_length(c, c->args[2]);
  weft_feed *feeds = CALL_NEW(c, weft_feed, feed_count);
  for (size_t i = 0; feeds && i < feed_count; i++)
    feeds[i] = read_feed(c, read_item(c, c->args[1], i));
  size_t *outputs = CALL_NEW(c, size_t, output_count);
  for (size_t i = 0; outputs && i < output_count; i++)
    outputs[i] = (size_t)read_int(c, read_item(c, c->args[2], i));
  const double seconds = read_real(c, c->args[3]);
  call_allow_cancel(c, c->args[4]);
  run_job *job = CALL_NEW(c, run_job, 1);
  if (!job) return NULL;
  *job = (run_job){session, execution, feeds, outputs, feed_count, output_count, seconds};
  return call_later(c, do_run, finish_run, job);
}

static void give_back(void *state) {
  const run_job *job = state;
  if (job) weft_session_give_back(job->session, job->execution);
}

static napi_value run_session(call *c) {
  c->clean_up = give_back;
  return start_run(c, read_handle(c, c->args[0], HANDLE_SESSION), NULL);
}

/* createState(session, ties), where each tie is an output's index and an input's. */
static napi_value create_state(call *c) {
  const weft_session *session = read_handle(c, c->args[0], HANDLE_SESSION);
  weft_execution *execution = NULL;
  if (!c->status) call_engine(c, weft_execution_create(weft_session_model(session), &execution));
  size_t count = read_length(c, c->args[1]);
  for (size_t i = 0; i < count; i++) {
    napi_value pair = read_item(c, c->args[1], i);
    size_t output = (size_t)read_int(c, read_item(c, pair, 0));
    size_t input = (size_t)read_int(c, read_item(c, pair, 1));
    if (!c->status) call_engine(c, weft_execution_tie(execution, output, input));
  }
  return make_handle(c, HANDLE_EXECUTION, execution);
}

/* The execution must be idle, here and below, and every input that is not tied given: it still
 * points at the last run's. */
static napi_value run_state(call *c) {
  return start_run(c, NULL, read_handle(c, c->args[0], HANDLE_EXECUTION));
}

static napi_value read_state(call *c) {
  const weft_execution *execution = read_handle(c, c->args[0], HANDLE_EXECUTION);
  weft_array array;
  if (!call_engine(c, weft_execution_state(execution, (size_t)read_int(c, c->args[1]), &array)))
    return NULL;
  return copy_array(c, &array);
}

static napi_value write_state(call *c) {
  weft_execution *execution = read_handle(c, c->args[0], HANDLE_EXECUTION);
  const weft_feed feed = read_feed(c, c->args[1]);
  if (!c->status) call_engine(c, set_feeds(execution, &feed, 1));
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

const function run_functions[] = {{"runSession", run_session},
                                  {"createState", create_state},
                                  {"runState", run_state},
                                  {"readState", read_state},
                                  {"writeState", write_state},
                                  {"resetState", reset_state},
                                  {"stateBytesCopied", state_bytes_copied},
                                  {0}};
