/* Measuring each step of a model, and printing the results as tables, JSON or a page. */
#include "profile.h"

#include <stdlib.h>
#include <string.h>

#include "phrases.h"
#include "report.h"
#include "steps.h"
#include "timing.h"

/* For each step, its times with and without the steps inside it, in `capacity` runs. */
typedef struct {
  double *seconds;
  size_t capacity, runs;
} sample_set;

static double *samples_of(const sample_set *samples, size_t step, bool own) {
  return samples->seconds + (2 * step + own) * samples->capacity;
}

static bool has_same_steps(const step_profile *profile, const weft_profile_entry *steps,
                           size_t count) {
  bool same = profile->steps && profile->count == count;
  for (size_t i = 0; same && i < count; i++)
    same = profile->steps[i].step.label == steps[i].step.label;
  return same;
}

/* A run that took other branches than the one before starts the samples afresh. */
static bool add_run(const session *job, step_profile *profile, sample_set *samples) {
  const weft_profile_entry *steps = NULL;
  size_t count = 0;
  if (!succeeded(weft_execution_run(job->execution)) ||
      !succeeded(weft_execution_profile(job->execution, &steps, &count))) {
    return false;
  }
  if (!has_same_steps(profile, steps, count)) {
    free(profile->steps);
    free(samples->seconds);
    *profile = (step_profile){allocate(count, sizeof *steps), count};
    samples->seconds = allocate(2 * count * samples->capacity, sizeof(double));
    samples->runs = 0;
  }
  for (size_t i = 0; i < count; i++) {
    profile->steps[i] = steps[i];
    samples_of(samples, i, false)[samples->runs] = steps[i].cost.seconds;
    samples_of(samples, i, true)[samples->runs] = steps[i].own_seconds;
  }
  samples->runs++;
  return true;
}

bool profile_measure(const session *job, size_t runs, step_profile *out_profile) {
  sample_set samples = {.capacity = runs};
  bool ok = true;
  *out_profile = (step_profile){0};
  weft_execution_set_profiling(job->execution, true);
  for (size_t run = 0; ok && run < runs; run++) {
    progress_show("Profiling: run %zu of %zu", run + 1, runs);
    ok = add_run(job, out_profile, &samples);
  }
  for (size_t i = 0; i < out_profile->count; i++) {
    weft_profile_entry *step = &out_profile->steps[i];
    step->cost.seconds = sort_for_median(samples_of(&samples, i, false), samples.runs);
    step->own_seconds = sort_for_median(samples_of(&samples, i, true), samples.runs);
  }
  free(samples.seconds);
  return ok;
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
                       double total_seconds, int indent) {
  print("%5zu %9.4f %5.1f%% ", number, cost->seconds * 1e3,
        total_seconds > 0 ? 100 * cost->seconds / total_seconds : 0);
  cost->flops > 0 ? print("%8.1f", gflops(cost->flops, cost->seconds)) : print("%8s", "-");
  print("  %-9s  %*s%-*s", step_place(step), indent, "", indent < 20 ? 20 - indent : 0,
        step->kernel);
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

static void print_groups(const step_profile *profile, double total) {
  size_t steps = profile->count, count = 0;
  step_group *groups = allocate(steps, sizeof *groups);
  for (size_t i = 0; i < steps; i++) {
    const weft_step_info *step = &profile->steps[i].step;
    step_group *group = groups;
    while (group->example && (strcmp(group->example->kernel, step->kernel) != 0 ||
                              strcmp(step_place(group->example), step_place(step)) != 0)) {
      group++;
    }
    count += !group->example;
    group->example = step;
    group->count++;
    group->cost.seconds += profile->steps[i].own_seconds;
    group->cost.flops += profile->steps[i].cost.flops;
  }
  qsort(groups, count, sizeof *groups, slowest_first);
  print_heading("steps", "");
  for (size_t i = 0; i < count; i++) {
    print_cost(groups[i].count, groups[i].example, &groups[i].cost, total, 0);
    print("\n");
  }
  free(groups);
}

void profile_print(const step_profile *profile) {
  double total = 0;
  bool is_nested = false;
  for (size_t i = 0; i < profile->count; i++) {
    total += profile->steps[i].own_seconds;
    is_nested |= profile->steps[i].depth > 0;
  }
  print_heading("step", is_nested ? "tasks    runs  output and node" : "tasks  output and node");
  for (size_t i = 0; i < profile->count; i++) {
    const weft_profile_entry *entry = &profile->steps[i];
    print_cost(i, &entry->step, &entry->cost, total, 2 * (int)entry->depth);
    print(" %5zu", entry->tasks);
    if (is_nested) print(" %7zu", entry->runs);
    print("  %-28s %s\n", describe_array(&entry->cost.output).text, entry->step.label);
  }
  print_groups(profile, total);
}

void profile_print_json(const step_profile *profile) {
  print("[");
  for (size_t i = 0; i < profile->count; i++) {
    const weft_profile_entry *entry = &profile->steps[i];
    const weft_step_info *step = &entry->step;
    const weft_step_profile *cost = &entry->cost;
    print("%s{\"kernel\": ", i ? ", " : "");
    print_json_string(step->kernel);
    print(", \"label\": ");
    print_json_string(step->label);
    print(", \"device\": ");
    print_json_string(step->device);
    print(", \"reference\": %s, \"ms\": %.6g, \"flops\": %.0f, \"gflops_per_second\": %.4g",
          step->reference ? "true" : "false", entry->own_seconds * 1e3, cost->flops,
          gflops(cost->flops, cost->seconds));
    print(", \"total_ms\": %.6g, \"depth\": %zu, \"runs\": %zu", cost->seconds * 1e3, entry->depth,
          entry->runs);
    print(", \"tasks\": %zu, \"shape\": %s}", entry->tasks,
          describe_sizes((int)cost->output.rank, cost->output.shape, NULL).text);
  }
  print("]");
}

bool profile_draw(const session *job, const step_profile *profile) {
  const settings *s = job->settings;
  weft_model_options reading = s->model;
  reading.copy_weights = false;
  reading.free_inputs = job->overrides.items;
  reading.free_input_count = job->overrides.count;
  weft_network *network;
  progress_show("Drawing %s", s->page);
  if (!succeeded(weft_network_load(s->operands.items[0], &reading, &network))) return false;
  weft_save_options options = WEFT_SAVE_OPTIONS_INIT;
  options.optimize = !reading.reference; /* so that the nodes are those that became steps */
  options.profile = profile->steps;
  options.profile_count = profile->count;
  const bool saved = succeeded(weft_network_save(network, s->page, &options));
  weft_network_release(network);
  return saved;
}
