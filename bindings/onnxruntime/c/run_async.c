/* Runs that return at once: a queue, and threads that live while it has work. */
#include <pthread.h>
#include <unistd.h>

#include "session.h"

/* As in ONNX Runtime, the caller keeps the options, lists and values until the callback. */
typedef struct job {
  struct job *next;
  OrtSession session; /* holds a reference to the engine's */
  const OrtRunOptions *options;
  const char *const *input_names, *const *output_names;
  const OrtValue *const *inputs;
  OrtValue **outputs;
  size_t input_count, output_count;
  RunAsyncCallbackFn callback;
  void *context;
} job;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job *first, *last;
static long workers, most_workers;

static void before_fork(void) {
  pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void) {
  pthread_mutex_unlock(&lock);
}

/* The workers and their jobs stay with the parent. */
static void after_fork_in_child(void) {
  first = NULL;
  workers = 0;
  pthread_mutex_unlock(&lock);
}

static void prepare(void) {
  /* Two at least, so that a callback may wait for another run. */
  const long processors = sysconf(_SC_NPROCESSORS_ONLN);
  most_workers = processors > 2 ? processors : 2;
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* NULL retires the worker. */
static job *next_job(void) {
  pthread_mutex_lock(&lock);
  job *found = first;
  if (found) first = found->next;
  if (!found) workers--;
  pthread_mutex_unlock(&lock);
  return found;
}

static void *work(void *unused) {
  for (job *queued; (queued = next_job());) {
    job j = *queued;
    free(queued);
    OrtStatus *status = ort_Run(&j.session, j.options, j.input_names, j.inputs, j.input_count,
                                j.output_names, j.output_count, j.outputs);
    /* Before the callback, after which the program may expect its own release to be the last. */
    weft_session_release(j.session.engine);
    j.callback(j.context, j.outputs, status ? 0 : j.output_count, status);
  }
  return unused;
}

static bool enqueue(job *j) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
  pthread_mutex_lock(&lock);
  pthread_t thread;
  if (workers < most_workers && !pthread_create(&thread, NULL, work, NULL)) {
    pthread_detach(thread);
    workers++;
  }
  const bool queued = workers > 0;
  if (queued) {
    weft_session_retain(j->session.engine);
    *(first ? &last->next : &first) = j;
    last = j;
  }
  pthread_mutex_unlock(&lock);
  return queued;
}

OrtStatus *ort_RunAsync(OrtSession *session, const OrtRunOptions *options,
                        const char *const *input_names, const OrtValue *const *inputs,
                        size_t input_count, const char *const *output_names, size_t output_count,
                        OrtValue **outputs, RunAsyncCallbackFn callback, void *context) {
  REQUIRE(session, callback);
  job *j = malloc(sizeof *j);
  if (!j) return no_memory();
  *j = (job){NULL,    *session,    options,      input_names, output_names, inputs,
             outputs, input_count, output_count, callback,    context};
  if (enqueue(j)) return NULL;
  free(j);
  return fail(ORT_FAIL, "no thread could be started for the run");
}
