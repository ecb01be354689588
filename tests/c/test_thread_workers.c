/* The worker threads as the operating system sees them: when they wake, and where they may run. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "base/thread_pool.h"
#include "support/testing.h"

enum { SIZE = 12, PATIENCE = 30000 /* milliseconds before a test gives up */ };

/* What each thread of a team says about itself. */
typedef struct {
  int size;
  atomic_int arrived;
  struct {
    long id;
    cpu_set_t cpus;
    sigset_t blocked;
  } threads[SIZE];
} roll_call;

/* Waits for the others, so that every thread gets one task. */
static void answer(void *context, int64_t task, int thread) {
  roll_call *r = context;
  (void)task;
  r->threads[thread].id = syscall(SYS_gettid);
  sched_getaffinity(0, sizeof(cpu_set_t), &r->threads[thread].cpus);
  pthread_sigmask(SIG_BLOCK, NULL, &r->threads[thread].blocked);
  r->arrived++;
  for (int i = 0; i < PATIENCE && r->arrived < r->size; i++) usleep(1000);
}

static void call_roll(int size, roll_call *out) {
  *out = (roll_call){size};
  team t = team_acquire(size);
  team_run(&t, size, answer, out);
  team_release(&t);
}

/* Waits until a thread sleeps, and gives the number of times that it has gone to sleep. */
static long count_sleeps(long id) {
  char path[64], line[256];
  (void)snprintf(path, sizeof path, "/proc/self/task/%ld/status", id);
  long last = -1;
  for (int i = 0; i < PATIENCE; i++, usleep(1000)) {
    long sleeps = -1;
    bool asleep = false;
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    while (fgets(line, sizeof line, file)) {
      asleep |= strstr(line, "State:\tS") == line;
      if (strstr(line, "voluntary_ctxt") == line) sleeps = strtol(strchr(line, '\t'), NULL, 10);
    }
    (void)fclose(file);
    if (asleep && sleeps >= 0 && sleeps == last) return sleeps;
    last = asleep ? sleeps : -1;
  }
  fail_msg("thread %ld does not sleep", id);
  return -1;
}

static void do_nothing(void *context, int64_t task, int thread) {
  (void)context, (void)task, (void)thread;
}

static void a_job_wakes_only_the_workers_that_it_has_tasks_for(void **state) {
  (void)state;
  roll_call r;
  call_roll(SIZE, &r);
  const int counts[] = {1, 2, 5, SIZE, 100};
  for (int k = 0; k < 5; k++) {
    long before[SIZE];
    for (int i = 1; i < SIZE; i++) before[i] = count_sleeps(r.threads[i].id);
    team t = team_acquire(SIZE);
    team_run(&t, counts[k], do_nothing, NULL);
    team_release(&t);
    for (int i = 1; i < SIZE; i++) {
      assert_int_equal(count_sleeps(r.threads[i].id) > before[i], i < counts[k]);
    }
  }
}

static void workers_block_signals(void **state) {
  (void)state;
  roll_call r;
  call_roll(SIZE, &r);
  for (int i = 0; i < SIZE; i++)
    assert_int_equal(sigismember(&r.threads[i].blocked, SIGINT), i > 0);
}

enum { MANY_TASKS = 1000 };

/* The first task to start on a worker is stuck until all the others are done. */
typedef struct {
  atomic_bool is_stuck;
  atomic_int done, done_while_stuck;
} hold_up;

static void hold_up_a_worker(void *context, int64_t task, int thread) {
  (void)task;
  hold_up *h = context;
  if (thread > 0 && !atomic_exchange(&h->is_stuck, true)) {
    for (int i = 0; i < PATIENCE && h->done < MANY_TASKS - 1; i++) usleep(1000);
    h->done_while_stuck = h->done;
  }
  for (int i = 0; i < PATIENCE && !h->is_stuck; i++) usleep(1000);
  h->done++;
}

static void the_share_of_a_stuck_worker_is_stolen(void **state) {
  (void)state;
  const int sizes[] = {2, 3, 70};
  for (int i = 0; i < 3; i++) {
    hold_up h = {0};
    team t = team_acquire(sizes[i]);
    team_run(&t, MANY_TASKS, hold_up_a_worker, &h);
    team_release(&t);
    assert_int_equal(h.done_while_stuck, MANY_TASKS - 1);
    assert_int_equal(h.done, MANY_TASKS);
  }
}

static cpu_set_t own_cpus(void) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}

static void pin_to_one_cpu(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
}

static bool workers_have_cpus(const cpu_set_t *cpus) {
  roll_call r;
  call_roll(3, &r);
  return CPU_EQUAL(&r.threads[1].cpus, cpus) && CPU_EQUAL(&r.threads[2].cpus, cpus);
}

/* Runs `check` in a child, where no worker has started yet. */
static void assert_in_child(bool (*check)(void)) {
  skip_unless_fork_is_safe();
  const pid_t child = fork();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
}

static void *call_while_pinned(void *out_right) {
  const cpu_set_t cpus = own_cpus();
  const int cores = system_core_count();
  pin_to_one_cpu();
  *(bool *)out_right = system_core_count() == cores && workers_have_cpus(&cpus);
  return NULL;
}

static bool another_thread_calls_while_pinned(void) {
  bool right = false;
  pthread_t caller;
  if (pthread_create(&caller, NULL, call_while_pinned, &right) == 0) pthread_join(caller, NULL);
  return right;
}

static bool the_only_thread_calls_while_pinned(void) {
  const cpu_set_t cpus = own_cpus();
  pin_to_one_cpu();
  return workers_have_cpus(&cpus);
}

static void a_pinned_caller_does_not_pin_the_workers(void **state) {
  (void)state;
  const cpu_set_t cpus = own_cpus();
  if (CPU_COUNT(&cpus) == 1) skip();
  assert_in_child(another_thread_calls_while_pinned);
  assert_in_child(the_only_thread_calls_while_pinned);
}

/* As taskset does. */
static bool start_again_on_one_cpu(void) {
  pin_to_one_cpu();
  execl("/proc/self/exe", "test_workers", "--confined", NULL);
  return false;
}

static bool stays_confined(void) {
  const cpu_set_t cpus = own_cpus();
  return CPU_COUNT(&cpus) == 1 && workers_have_cpus(&cpus) && system_core_count() == 1;
}

static void workers_stay_on_the_cpus_that_the_process_started_with(void **state) {
  (void)state;
  assert_in_child(start_again_on_one_cpu);
}

static atomic_bool stop_leasing;

static void *lease_until_stopped(void *unused) {
  for (int round = 0; !stop_leasing; round++) {
    team t = team_acquire(1 + round % 4);
    team_run(&t, 9, do_nothing, NULL);
    team_release(&t);
  }
  return unused;
}

static bool gets_a_whole_team(void) {
  roll_call r;
  call_roll(SIZE, &r);
  for (int i = 0; i < SIZE; i++) {
    if (r.threads[i].id == 0) return false;
  }
  return true;
}

static void a_child_of_fork_is_free_of_its_parents_leases(void **state) {
  (void)state;
  skip_unless_fork_is_safe(); /* before there is a thread to leave behind */
  pthread_t caller;
  assert_int_equal(pthread_create(&caller, NULL, lease_until_stopped, NULL), 0);
  for (int i = 0; i < 20; i++) assert_in_child(gets_a_whole_team);
  stop_leasing = true;
  pthread_join(caller, NULL);
}

int main(int count, char **arguments) {
  if (count > 1 && strcmp(arguments[1], "--confined") == 0) return stays_confined() ? 0 : 1;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_job_wakes_only_the_workers_that_it_has_tasks_for),
      cmocka_unit_test(workers_block_signals),
      cmocka_unit_test(the_share_of_a_stuck_worker_is_stolen),
      cmocka_unit_test(a_pinned_caller_does_not_pin_the_workers),
      cmocka_unit_test(workers_stay_on_the_cpus_that_the_process_started_with),
      cmocka_unit_test(a_child_of_fork_is_free_of_its_parents_leases),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
