#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "support/small_model.h"

enum { CALLERS = 6 };

static void count_task(void *counts, int64_t task, int thread) {
  (void)thread;
  ((int *)counts)[task]++;
}

static void each_task_runs_once_in_teams_of_any_size(void **state) {
  (void)state;
  for (int round = 0; round < 400; round++) {
    int counts[37] = {0}, tasks = round % COUNT_OF(counts);
    team t = team_acquire(1 + round % 7);
    assert_int_equal(t.size, 1 + round % 7);
    team_run(&t, tasks, count_task, counts);
    team_release(&t);
    for (int i = 0; i < COUNT_OF(counts); i++) assert_int_equal(counts[i], i < tasks);
  }
}

/* Gives its argument if every run was right. */
static void *run_many(void *model) {
  weft_execution *e;
  bool right = weft_execution_create(model, &e) == WEFT_OK;
  for (int i = 0; right && i < 40; i++) right = small_model_runs(e, SMALL_MOST_ROWS - i % 5 * 15);
  weft_execution_release(e);
  return right ? model : NULL;
}

static void many_threads_share_models(void **state) {
  (void)state;
  weft_model *models[] = {small_model(2), small_model(5)};
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++) pthread_create(&callers[i], NULL, run_many, models[i % 2]);
  for (int i = 0; i < CALLERS; i++) {
    void *result;
    pthread_join(callers[i], &result);
    assert_non_null(result);
  }
  weft_model_release(models[0]);
  weft_model_release(models[1]);
}

#if defined(__linux__)
static void a_child_of_fork_runs_on_one_cpu(void **state) {
  (void)state;
  skip_unless_fork_is_safe();
  weft_model *model = small_model(4);
  assert_non_null(run_many(model));
  pid_t child = fork();
  if (child == 0) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    _exit(system_core_count() == 1 && run_many(model) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  weft_model_release(model);
}

static int running_threads(void) {
  int running = 0;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *entry; (entry = readdir(threads));) {
    char path[300], line[300] = "";
    (void)snprintf(path, sizeof path, "/proc/self/task/%s/stat", entry->d_name);
    FILE *file = entry->d_name[0] == '.' ? NULL : fopen(path, "r");
    if (!file) continue;
    running += fgets(line, sizeof line, file) && strstr(line, ") R ");
    (void)fclose(file);
  }
  closedir(threads);
  return running;
}

static void idle_workers_sleep(void **state) {
  (void)state;
  weft_model *model = small_model(3);
  assert_non_null(run_many(model));
  for (int tries = 0; tries < 3000 && running_threads() > 1; tries++) usleep(10000);
  assert_int_equal(running_threads(), 1);
  weft_model_release(model);
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
    cmocka_unit_test(each_task_runs_once_in_teams_of_any_size),
    cmocka_unit_test(many_threads_share_models),
#if defined(__linux__)
    cmocka_unit_test(a_child_of_fork_runs_on_one_cpu),
    cmocka_unit_test(idle_workers_sleep),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
