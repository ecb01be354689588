/* Measuring each step of a model, and printing the results as tables or JSON. */
#include "profile.h"

#include <stdlib.h>
#include <string.h>

#include "phrases.h"
#include "report.h"
#include "steps.h"
#include "timing.h"

profiled_step *profile_measure(const session *job, size_t runs) {
  size_t steps = weft_model_step_count(job->model);
  profiled_step *profile = allocate(steps, sizeof *profile);
  double *samples = allocate(steps * runs, sizeof *samples);
  bool ok = true;
  weft_execution_set_profiling(job->execution, true);
  for (size_t run = 0; ok && run < runs; run++) {
    progress_show("Profiling: run %zu of %zu", run + 1, runs);
    ok = succeeded(weft_execution_run(job->execution));
    for (size_t i = 0; ok && i < steps; i++) {
      ok = succeeded(weft_execution_step_profile(job->execution, i, &profile[i].cost)) &&
           succeeded(weft_execution_step_tasks(job->execution, i, &profile[i].tasks));
      samples[i * runs + run] = profile[i].cost.seconds;
    }
  }
  for (size_t i = 0; i < steps; i++) {
    profile[i].cost.seconds = sort_for_median(samples + i * runs, runs);
  }
  free(samples);
  if (ok) return profile;
  free(profile);
  return NULL;
}

static double gflops(double flops, double seconds) {
  return seconds > 0 ? flops / seconds * 1e-9 : 0;
}

/* The columns that both tables begin with. */
static void print_heading(const char *first, const char *last) {
  print("\n%5s %9s %6s %8s  %-9s  %-20s %s\n", first, "ms", "share", "GFLOP/s", "device", "kernel",
        last);
}

static void print_cost(size_t number, const weft_step_info *step, const weft_step_profile *cost,
                       double total_seconds) {
  print("%5zu %9.4f %5.1f%% ", number, cost->seconds * 1e3,
        total_seconds > 0 ? 100 * cost->seconds / total_seconds : 0);
  cost->flops > 0 ? print("%8.1f", gflops(cost->flops, cost->seconds)) : print("%8s", "-");
  print("  %-9s  %-20s", step_place(step), step->kernel);
}

/* The steps that have one kernel and one device. */
typedef struct {
  const weft_step_info *example;
  size_t count;
  weft_step_profile cost;
} step_group;

static int slowest_first(const void *left, const void *right) {
  double a = ((const step_group *)left)->cost.seconds,
         b = ((const step_group *)right)->cost.seconds;
  return (a < b) - (a > b);
}

static void print_groups(const weft_model *model, const profiled_step *profile, double total) {
  size_t steps = weft_model_step_count(model), count = 0;
  step_group *groups = allocate(steps, sizeof *groups);
  for (size_t i = 0; i < steps; i++) {
    const weft_step_info *step = weft_model_step(model, i);
    step_group *group = groups;
    while (group->example && (strcmp(group->example->kernel, step->kernel) != 0 ||
                              strcmp(step_place(group->example), step_place(step)) != 0)) {
      group++;
    }
    count += !group->example;
    group->example = step;
    group->count++;
    group->cost.seconds += profile[i].cost.seconds;
    group->cost.flops += profile[i].cost.flops;
  }
  qsort(groups, count, sizeof *groups, slowest_first);
  print_heading("steps", "");
  for (size_t i = 0; i < count; i++) {
    print_cost(groups[i].count, groups[i].example, &groups[i].cost, total);
    print("\n");
  }
  free(groups);
}

void profile_print(const weft_model *model, const profiled_step *profile) {
  size_t steps = weft_model_step_count(model);
  double total = 0;
  for (size_t i = 0; i < steps; i++) total += profile[i].cost.seconds;
  print_heading("step", "tasks  output and node");
  for (size_t i = 0; i < steps; i++) {
    const weft_step_info *step = weft_model_step(model, i);
    print_cost(i, step, &profile[i].cost, total);
    print(" %5zu  %-28s %s\n", profile[i].tasks, describe_array(&profile[i].cost.output).text,
          step->label);
  }
  print_groups(model, profile, total);
}

void profile_print_json(const weft_model *model, const profiled_step *profile) {
  print("[");
  for (size_t i = 0; i < weft_model_step_count(model); i++) {
    const weft_step_info *step = weft_model_step(model, i);
    const weft_step_profile *cost = &profile[i].cost;
    print("%s{\"kernel\": ", i ? ", " : "");
    print_json_string(step->kernel);
    print(", \"label\": ");
    print_json_string(step->label);
    print(", \"device\": ");
    print_json_string(step->device);
    print(", \"reference\": %s, \"ms\": %.6g, \"flops\": %.0f, \"gflops_per_second\": %.4g",
          step->reference ? "true" : "false", cost->seconds * 1e3, cost->flops,
          gflops(cost->flops, cost->seconds));
    print(", \"tasks\": %zu, \"shape\": %s}", profile[i].tasks,
          describe_sizes((int)cost->output.rank, cost->output.shape, NULL).text);
  }
  print("]");
}
