/* Threads that share a session, its trace and a stop. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/onnx_builder.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { THREADS = 4, RUNS = 300 };

typedef struct {
  weft_session *session;
  weft_stop *stop;
  weft_execution *seen[RUNS]; /* by the runs that fed no default */
  atomic_int runs;
  weft_status status;
  bool wrong;
} worker;

/* Every third run feeds the default `b`. */
static weft_status run_once(worker *w, int index) {
  const float x[] = {(float)index, 1}, b[] = {0, (float)index};
  const weft_array arrays[] = {{WEFT_FLOAT32, 2, (int64_t[]){1, 2}, x},
                               {WEFT_FLOAT32, 1, (int64_t[]){2}, b}};
  const weft_feed feeds[] = {{0, {WEFT_VALUE_TENSOR, 1, arrays}},
                             {2, {WEFT_VALUE_TENSOR, 1, arrays + 1}}};
  const bool feeds_b = index % 3 == 0;
  weft_execution *e;
  weft_array y;
  TRY(weft_session_take(w->session, feeds, 1 + feeds_b, NULL, 0, &e));
  if (!feeds_b) w->seen[index] = e;
  weft_execution_set_stop(e, w->stop);
  weft_status status = weft_execution_run(e);
  if (status == WEFT_OK) status = weft_execution_output(e, 0, &y);
  if (status == WEFT_OK) {
    const float *found = y.data;
    w->wrong |=
        found[0] != 2 * x[0] + (feeds_b ? 0.0F : 10) || found[1] != 3 + (feeds_b ? b[1] : 20);
  }
  weft_session_give_back(w->session, e);
  return status;
}

/* With a stop, until that is on. */
static void *work(void *context) {
  worker *w = context;
  while (w->status == WEFT_OK && (w->stop || w->runs < RUNS))
    w->status = run_once(w, w->runs++ % RUNS);
  return NULL;
}

static weft_session *start(const char *trace_prefix, weft_stop *stop, worker *workers,
                           pthread_t *threads) {
  weft_session_options options = WEFT_SESSION_OPTIONS_INIT;
  options.trace_prefix = trace_prefix;
  text model = affine_model();
  weft_session *s;
  assert_ok(weft_session_load_memory(model.bytes, model.length, &options, &s));
  text_free(&model);
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (worker){s, stop};
    assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
  }
  return s;
}

static void join(const worker *workers, const pthread_t *threads, weft_status expected) {
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(workers[i].status, expected);
    assert_false(workers[i].wrong);
  }
}

static void the_pool_is_no_larger_than_the_threads(void **state) {
  (void)state;
  worker workers[THREADS];
  pthread_t threads[THREADS];
  weft_session *s = start(NULL, NULL, workers, threads);
  join(workers, threads, WEFT_OK);
  const weft_execution *distinct[THREADS + 1] = {NULL};
  int count = 1;
  for (int i = 0; i < THREADS * RUNS; i++) {
    const weft_execution *e = workers[i / RUNS].seen[i % RUNS];
    int k = 0;
    while (k < count && distinct[k] != e) k++;
    assert_true(k <= THREADS);
    if (k == count) distinct[count++] = e;
  }
  weft_session_release(s);
}

static void a_trace_ends_and_a_stop_comes_during_runs(void **state) {
  (void)state;
  worker workers[THREADS];
  pthread_t threads[THREADS];
  weft_stop *stop;
  const char *path;
  const size_t held = weft_memory_in_use();
  assert_ok(weft_stop_create(&stop));
  weft_session *s = start("/tmp/weftnn-trace", stop, workers, threads);
  while (workers[0].runs < 2) usleep(100);
  assert_ok(weft_session_end_trace(s, &path));
  assert_int_equal(unlink(path), 0);
  weft_stop_set(stop, true);
  join(workers, threads, WEFT_ABORT_ERROR);
  weft_stop_release(stop);
  weft_session_release(s);
  assert_int_equal(weft_memory_in_use(), held);
}

static void a_child_of_fork_runs_without_the_executions_that_were_out(void **state) {
  (void)state;
  skip_unless_fork_is_safe();
  worker workers[THREADS];
  pthread_t threads[THREADS];
  weft_stop *stop;
  assert_ok(weft_stop_create(&stop));
  weft_session *s = start(NULL, stop, workers, threads);
  while (workers[0].runs == 0) usleep(100);
  const pid_t child = fork();
  if (child == 0) {
    worker alone = {s};
    _exit(run_once(&alone, 1) != WEFT_OK || alone.wrong);
  }
  int child_status;
  assert_int_equal(waitpid(child, &child_status, 0), child);
  weft_stop_set(stop, true);
  join(workers, threads, WEFT_ABORT_ERROR);
  assert_int_equal(child_status, 0);
  weft_stop_release(stop);
  weft_session_release(s);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_pool_is_no_larger_than_the_threads),
      cmocka_unit_test(a_trace_ends_and_a_stop_comes_during_runs),
      cmocka_unit_test(a_child_of_fork_runs_without_the_executions_that_were_out),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
