/* libonnxruntime.so: one session on many threads, RunAsync, and stopping runs from outside. */
#include <pthread.h>
#include <semaphore.h>

#include "support/ort_client.h"

enum { THREADS = 4, ROUNDS = 200, JOBS = 64 };

static OrtSession *session;
static OrtRunOptions *options;
static sem_t progress;

static int open_session(void **state) {
  (void)state;
  OrtSessionOptions *settings;
  ort_ok(CreateSessionOptions(&settings));
  ort_ok(SetIntraOpNumThreads(settings, 2)); /* ONNX Runtime needs a pool for RunAsync. */
  session = ort_session(ort_product_model(), settings);
  ort->ReleaseSessionOptions(settings);
  ort_ok(CreateRunOptions(&options));
  return sem_init(&progress, 0, 0);
}

static int close_session(void **state) {
  (void)state;
  ort->ReleaseSession(session);
  ort->ReleaseRunOptions(options);
  return sem_destroy(&progress);
}

/* A run on a row of one number. cmocka's assertions belong to the main thread, so it keeps its
 * outcome. */
typedef struct call {
  float row[3];
  OrtValue *x, *y;
  OrtErrorCode code;
  bool right;
} call;

static const char *const input_name = "x", *const output_name = "y";

static void prepare(call *c, int number) {
  *c = (call){{(float)number, (float)number, (float)number}};
  c->x = ort_floats(c->row, SHAPE(1, 3));
}

static void judge(call *c, OrtStatus *status) {
  const float *y = NULL;
  if (!status) status = ort->GetTensorData(c->y, (const void **)&y);
  c->code = status ? ort->GetErrorCode(status) : ORT_OK;
  c->right = y && y[0] == c->row[0] && y[2] == 3 * c->row[0];
  ort->ReleaseStatus(status);
  ort->ReleaseValue(c->y);
  c->y = NULL;
}

static void *run_until_stopped(void *argument) {
  call *c = argument;
  int round = 0;
  do {
    judge(c, ort->Run(session, options, &input_name, INPUTS(c->x), 1, &output_name, 1, &c->y));
    if (++round == ROUNDS) sem_post(&progress);
  } while (c->right);
  if (round >= ROUNDS) return c;
  sem_post(&progress);
  return NULL;
}

static void one_switch_stops_the_runs_of_all_threads(void **state) {
  (void)state;
  pthread_t threads[THREADS];
  call calls[THREADS];
  for (int i = 0; i < THREADS; i++) {
    prepare(&calls[i], i + 1);
    assert_int_equal(pthread_create(&threads[i], NULL, run_until_stopped, &calls[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) sem_wait(&progress);
  ort_ok(RunOptionsSetTerminate(options));
  for (int i = 0; i < THREADS; i++) {
    void *lasted;
    pthread_join(threads[i], &lasted);
    assert_non_null(lasted);
    assert_int_equal(calls[i].code, ORT_FAIL);
    ort->ReleaseValue(calls[i].x);
  }
}

static void finish(void *argument, OrtValue **outputs, size_t count, OrtStatus *status) {
  call *c = argument;
  const bool reported = outputs == &c->y && count == (status ? 0 : 1);
  judge(c, status);
  if (!reported) c->code = ORT_RUNTIME_EXCEPTION;
  sem_post(&progress);
}

static void start(call *c, const char *const *name) {
  ort_ok(RunAsync(session, options, name, (const OrtValue *const *)&c->x, 1, &output_name, 1, &c->y,
                  finish, c));
}

static void each_asynchronous_run_calls_back_once(void **state) {
  (void)state;
  call calls[JOBS];
  for (int i = 0; i < JOBS; i++) {
    prepare(&calls[i], i);
    start(&calls[i], i % 4 ? &input_name : &output_name);
  }
  if (is_weftnn) {
    ort->ReleaseSession(session);
    session = NULL;
  }
  for (int i = 0; i < JOBS; i++) sem_wait(&progress);
  assert_int_not_equal(sem_trywait(&progress), 0);
  for (int i = 0; i < JOBS; i++) {
    assert_int_equal(calls[i].code, i % 4 ? ORT_OK : ORT_INVALID_ARGUMENT);
    assert_int_equal(calls[i].right, i % 4 != 0);
    ort->ReleaseValue(calls[i].x);
  }
}

static void a_terminated_asynchronous_run_says_so(void **state) {
  (void)state;
  call c;
  prepare(&c, 1);
  ort_ok(RunOptionsSetTerminate(options));
  start(&c, &input_name);
  sem_wait(&progress);
  assert_int_equal(c.code, ORT_FAIL);
  ort->ReleaseValue(c.x);
}

int main(void) {
#define WITH_SESSION(test) cmocka_unit_test_setup_teardown(test, open_session, close_session)
  const struct CMUnitTest tests[] = {
      WITH_SESSION(one_switch_stops_the_runs_of_all_threads),
      WITH_SESSION(each_asynchronous_run_calls_back_once),
      WITH_SESSION(a_terminated_asynchronous_run_says_so),
  };
  return cmocka_run_group_tests(tests, ort_open, ort_close);
}
