/* How many workers each of several callers gets, and which. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/thread_pool.h"
#include "base/worker.h"
#include "support/testing.h"

enum { CPUS = 64, CALLERS = 16, ROUNDS = 30, MOST_TASKS = 150 };

static void a_lone_caller_gets_more_threads_than_there_are_cpus(void **state) {
  (void)state;
  thread_pool_assume_cpus(2);
  team first = team_acquire(64), second = team_acquire(2);
  assert_int_equal(first.size, 64);
  assert_int_equal(second.size, 1);
  team_release(&second);
  team_release(&first);
}

static void callers_get_the_cpus_that_are_left(void **state) {
  (void)state;
  thread_pool_assume_cpus(8);
  const int wanted[] = {1, 4, 4, 4}, given[] = {1, 4, 3, 1};
  team teams[4];
  for (int i = 0; i < 4; i++) {
    teams[i] = team_acquire(wanted[i]);
    assert_int_equal(teams[i].size, given[i]);
  }
  for (int i = 0; i < 4; i++) team_release(&teams[i]);
  team_release(&teams[0]); /* twice is harmless */
  teams[0] = team_acquire(9);
  assert_int_equal(teams[0].size, 9);
  team_release(&teams[0]);
}

static void callers_that_want_every_cpu_come_to_equal_parts(void **state) {
  (void)state;
  thread_pool_assume_cpus(CPUS);
  team teams[CALLERS] = {0};
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < CALLERS; i++) {
      team_release(&teams[i]);
      teams[i] = team_acquire(CPUS);
      if (round > 0) assert_int_equal(teams[i].size, CPUS / CALLERS);
    }
  }
  for (int i = 0; i < CALLERS; i++) team_release(&teams[i]);
}

/* Callers on threads of their own, and what they saw go wrong. */
static struct {
  int wanted;
  pthread_barrier_t together;
  atomic_int leased_workers;
  atomic_bool is_held[MAX_WORKERS];
  atomic_int wrong_sizes, shared_workers, changed_workers, wrong_jobs;
} crowd;

typedef struct {
  int size;
  int runs[MOST_TASKS];
  atomic_bool in_task[MAX_THREADS];
} tally;

static void count_task(void *context, int64_t task, int thread) {
  tally *t = context;
  if (thread >= t->size || atomic_exchange(&t->in_task[thread], true)) crowd.wrong_jobs++;
  t->runs[task]++;
  if (task % 8 == 0) sched_yield();
  t->in_task[thread] = false;
}

static void check_job(const team *t, int tasks) {
  tally counts = {t->size};
  team_run(t, tasks, count_task, &counts);
  for (int i = 0; i < MOST_TASKS; i++) crowd.wrong_jobs += counts.runs[i] != (i < tasks);
}

static team lease(void) {
  team t = team_acquire(crowd.wanted);
  for (int i = 1; i < t.size; i++) {
    crowd.shared_workers += atomic_exchange(&crowd.is_held[t.workers[i]], true);
  }
  return t;
}

static void give_back(team *t) {
  for (int i = 1; i < t->size; i++) crowd.is_held[t->workers[i]] = false;
  team_release(t);
}

static void run_crowd(int cpus, int wanted, void *(*caller)(void *)) {
  thread_pool_assume_cpus(cpus);
  crowd.wanted = wanted;
  pthread_barrier_init(&crowd.together, NULL, CALLERS);
  pthread_t threads[CALLERS];
  for (int i = 0; i < CALLERS; i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, caller, NULL), 0);
  }
  for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&crowd.together);
  assert_int_equal(crowd.wrong_sizes, 0);
  assert_int_equal(crowd.shared_workers, 0);
  assert_int_equal(crowd.changed_workers, 0);
  assert_int_equal(crowd.wrong_jobs, 0);
}

/* All hold their first teams at once, so that no two remember the same worker. */
static void *keep_a_full_team(void *unused) {
  team first = lease();
  pthread_barrier_wait(&crowd.together);
  team t = first;
  for (int round = 0; round < ROUNDS; round++) {
    give_back(&t);
    if (round % 2) pthread_barrier_wait(&crowd.together);
    t = lease();
    crowd.wrong_sizes += t.size != crowd.wanted;
    crowd.changed_workers += memcmp(t.workers, first.workers, sizeof t.workers) != 0;
    check_job(&t, round * 7 % MOST_TASKS);
  }
  give_back(&t);
  return unused;
}

static void sixteen_callers_on_64_cpus_each_keep_four_threads(void **state) {
  (void)state;
  run_crowd(CPUS, CPUS / CALLERS, keep_a_full_team);
}

enum { FEW_CPUS = 12 };

static void *compete(void *unused) {
  pthread_barrier_wait(&crowd.together);
  for (int round = 0; round < 5 * ROUNDS; round++) {
    team t = lease();
    crowd.leased_workers += t.size - 1;
    if (crowd.leased_workers >= FEW_CPUS) crowd.wrong_sizes++;
    check_job(&t, round * 7 % MOST_TASKS);
    crowd.leased_workers -= t.size - 1;
    give_back(&t);
  }
  return unused;
}

static void workers_pass_between_callers_that_compete(void **state) {
  (void)state;
  run_crowd(FEW_CPUS, 5, compete);
}

static void a_team_of_the_largest_size_runs_each_task_once(void **state) {
  (void)state;
  team t = team_acquire(MAX_THREADS + 1);
  assert_int_equal(t.size, MAX_THREADS);
  const int tasks[] = {2, 63, 64, 65, 128, 129, MOST_TASKS};
  for (int i = 0; i < 7; i++) check_job(&t, tasks[i]);
  team_release(&t);
  assert_int_equal(crowd.wrong_jobs, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sixteen_callers_on_64_cpus_each_keep_four_threads),
      cmocka_unit_test(workers_pass_between_callers_that_compete),
      cmocka_unit_test(a_lone_caller_gets_more_threads_than_there_are_cpus),
      cmocka_unit_test(callers_get_the_cpus_that_are_left),
      cmocka_unit_test(callers_that_want_every_cpu_come_to_equal_parts),
      cmocka_unit_test(a_team_of_the_largest_size_runs_each_task_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
