#include "support/trial.h"

#include <math.h>
#include <stdlib.h>

#include "backends/cpu/device.h"
#include "runtime/execute/execution.h"

enum { GUARD_BYTES = 256, GUARD_VALUE = 0xA5, INTEGER_RANGE = 300 };

dim trial_symbol(trial *t, int index) {
  const char *name = arena_format(t->graph->memory, "size%d", index);
  t->symbols[index] = dim_symbol(t->graph->dims, name, 0, MAX_ELEMENTS);
  return t->symbols[index];
}

static double default_range(data_type type) {
  return type_is_float(type) ? 1 : INTEGER_RANGE;
}

value *trial_input_in(trial *t, data_type type, int_list shape, double low, double high) {
  int index = t->graph->inputs.count;
  assert_true(index < TRIAL_PORTS);
  t->sources[index] = (trial_source){low, high};
  const char *name = arena_format(t->graph->memory, "input%d", index);
  return graph_input(t->graph, name, type, shape.count, shape.items);
}

value *trial_input(trial *t, data_type type, int_list shape) {
  return trial_input_in(t, type, shape, -default_range(type), default_range(type));
}

value *trial_input_data(trial *t, data_type type, int_list shape, const void *data) {
  trial_source *source = &t->sources[t->graph->inputs.count];
  value *v = trial_input(t, type, shape);
  source->data = arena_copy(t->graph->memory, data, type_bytes(type, value_count(t->graph, v)), 1);
  return v;
}

value *trial_constant_in(trial *t, data_type type, int_list shape, double low, double high) {
  void *data = NULL;
  value *v = graph_constant_new(t->graph, type, shape.count, shape.items, &data);
  if (data) random_fill(&t->random, type, data, value_count(t->graph, v), low, high);
  return v;
}

value *trial_constant(trial *t, data_type type, int_list shape) {
  return trial_constant_in(t, type, shape, -default_range(type), default_range(type));
}

void trial_output(trial *t, value *v) {
  assert_true(t->graph->outputs.count < TRIAL_PORTS);
  graph_output(t->graph, arena_format(t->graph->memory, "output%d", t->graph->outputs.count), v);
}

int plan_count_steps(const plan *p, const char *kind_name) {
  int count = 0;
  for (int i = 0; i < p->steps.count; i++) {
    count += strcmp(p->steps.items[i].step->kind->name, kind_name) == 0;
  }
  return count;
}

/* One build of the graph, ready to run. */
typedef struct {
  trial trial;
  plan *plan;
  execution *execution;
  uint8_t *blocks[TRIAL_PORTS]; /* each output with its guards */
} runner;

static void runner_open(runner *r, const trial_spec *spec, const plan_options *options) {
  *r = (runner){.trial = {.context = spec->context, .random = {spec->seed}}};
  assert_ok(graph_create(&r->trial.graph));
  spec->build(&r->trial);
  assert_ok(graph_take_status(r->trial.graph));
  assert_true(r->trial.graph->outputs.count > 0);
  assert_ok(plan_compile(r->trial.graph, options, &r->plan));
  assert_ok(execution_create(r->plan, NULL, &r->execution));
}

static void runner_close(runner *r) {
  for (int i = 0; i < TRIAL_PORTS; i++) free(r->blocks[i]);
  execution_destroy(r->execution);
  plan_destroy(r->plan);
  graph_destroy(r->trial.graph);
}

static void print_case(const trial_spec *spec, const plan *p) {
  print_error("case '%s', seed %llu, steps:", spec->name ? spec->name : "",
              (unsigned long long)spec->seed);
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    print_error(" %s(%s)", s->kind->name, s->node ? op_get(s->node->op)->name : "");
  }
  print_error("\n");
}

#define REQUIRE(condition, spec, r, ...) \
  do {                                   \
    if (!(condition)) {                  \
      print_case(spec, (r)->plan);       \
      fail_msg(__VA_ARGS__);             \
    }                                    \
  } while (0)

static bool has_reference_step(const plan *p) {
  for (int i = 0; i < p->steps.count; i++) {
    if (plan_step_is_reference(p->steps.items[i].step)) return true;
  }
  return false;
}

static void check_plan(const trial_spec *spec, const runner *r) {
  const plan *p = r->plan;
  REQUIRE(spec->allow_reference || !has_reference_step(p), spec, r,
          "a step runs on the reference evaluator");
  REQUIRE(spec->steps == 0 || p->steps.count == spec->steps, spec, r, "%d steps, expected %d",
          p->steps.count, spec->steps);
  REQUIRE(!spec->uses || plan_count_steps(p, spec->uses) > 0, spec, r, "no %s step", spec->uses);
  REQUIRE(!spec->avoids || plan_count_steps(p, spec->avoids) == 0, spec, r, "a %s step",
          spec->avoids);
  if (spec->inspect) spec->inspect(p, spec->context);
}

/* Its block is of the exact size, so that a sanitizer sees a read past the end. */
static tensor make_input(const trial_spec *spec, const trial *t, int index, int round) {
  const value *v = t->graph->inputs.items[index].value;
  int64_t *binding = calloc((size_t)t->graph->dims->expressions.count + 1, sizeof(int64_t));
  for (int i = 0; i < TRIAL_SYMBOLS; i++) {
    if (!dim_is_static(t->symbols[i])) binding[dim_index(t->symbols[i])] = spec->sizes[round][i];
  }
  dim_evaluate(t->graph->dims, binding);
  int64_t shape[MAX_RANK];
  for (int axis = 0; axis < v->rank; axis++) shape[axis] = dim_value(binding, v->shape[axis]);
  free(binding);

  tensor input = tensor_dense(v->type, v->rank, shape, NULL);
  size_t bytes = tensor_bytes(&input);
  input.data = calloc(bytes > 0 ? bytes : 1, 1);
  const trial_source *source = &t->sources[index];
  if (source->data) {
    memcpy(input.data, source->data, bytes);
    return input;
  }
  rng random = {~spec->seed * TRIAL_ROUNDS * TRIAL_PORTS + (uint64_t)(round * TRIAL_PORTS + index)};
  random_fill(&random, v->type, input.data, tensor_count(&input), source->low, source->high);
  if (spec->specials) random_add_specials(&random, v->type, input.data, tensor_count(&input));
  return input;
}

static void set_inputs(runner *r, const tensor *inputs) {
  for (int i = 0; i < r->trial.graph->inputs.count; i++) {
    assert_ok(execution_set_input(r->execution, i, &inputs[i]));
  }
}

static void run(const trial_spec *spec, const runner *r) {
  REQUIRE(execution_run(r->execution) == WEFT_OK, spec, r, "%s", weft_error_message());
}

/* Stops runs at ever later looks for a stop, until one ends first. The next run must be none the
 * worse for it. */
static void run_and_stop(const trial_spec *spec, const runner *r) {
  stop_switch lever = {STOP_COUNTED};
  execution_set_stop(r->execution, &lever);
  for (int i = 0; i < r->trial.graph->outputs.count; i++)
    execution_set_output(r->execution, i, NULL, 0);
  weft_status status = WEFT_ABORT_ERROR;
  for (int64_t looks = 1; status == WEFT_ABORT_ERROR;
       looks = 2 * looks + (int64_t)(spec->seed % 2)) {
    lever.limit = looks;
    status = execution_run(r->execution);
  }
  REQUIRE(status == WEFT_OK, spec, r, "%s", weft_error_message());
  execution_set_stop(r->execution, NULL);
}

static void run_guarded(const trial_spec *spec, runner *r, const runner *reference) {
  int count = r->trial.graph->outputs.count;
  for (int i = 0; i < count; i++) {
    size_t bytes = tensor_bytes(execution_output(reference->execution, i));
    free(r->blocks[i]);
    r->blocks[i] = malloc(GUARD_BYTES + bytes + GUARD_BYTES);
    memset(r->blocks[i], GUARD_VALUE, GUARD_BYTES + bytes + GUARD_BYTES);
    execution_set_output(r->execution, i, r->blocks[i] + GUARD_BYTES, bytes);
  }
  run(spec, r);
  for (int i = 0; i < count; i++) {
    size_t end = GUARD_BYTES + tensor_bytes(execution_output(reference->execution, i));
    for (size_t k = 0; k < GUARD_BYTES; k++) {
      REQUIRE(r->blocks[i][k] == GUARD_VALUE && r->blocks[i][end + k] == GUARD_VALUE, spec, r,
              "a step wrote outside output %d", i);
    }
  }
}

static bool element_matches(const trial_spec *tolerance, const tensor *found,
                            const tensor *expected, int64_t index) {
  if (!type_is_float(found->type)) {
    return element_int(found->type, found->data, index) ==
           element_int(found->type, expected->data, index);
  }
  double x = element_real(found->type, found->data, index);
  double y = element_real(found->type, expected->data, index);
  if (!isfinite(y)) return isnan(y) ? isnan(x) : x == y;
  return fabs(x - y) <= tolerance->absolute + tolerance->relative * fabs(y);
}

static void compare(const trial_spec *spec, const runner *r, const runner *judge,
                    const char *judge_name, int round) {
  for (int i = 0; i < r->trial.graph->outputs.count; i++) {
    const tensor *found = execution_output(r->execution, i);
    const tensor *expected = execution_output(judge->execution, i);
    bool same_shape =
        found->type == expected->type && found->rank == expected->rank &&
        memcmp(found->shape, expected->shape, (size_t)found->rank * sizeof(int64_t)) == 0;
    REQUIRE(same_shape, spec, r, "round %d, output %d: type or shape differs from %s", round, i,
            judge_name);
    int64_t count = tensor_count(found);
    for (int64_t k = 0; k < count; k++) {
      REQUIRE(element_matches(spec, found, expected, k), spec, r,
              "round %d, output %d, element %lld of %lld: %.9g, but %s gives %.9g", round, i,
              (long long)k, (long long)count, element_real(found->type, found->data, k), judge_name,
              element_real(found->type, expected->data, k));
    }
  }
}

static bool is_on_cpu(const trial_spec *spec) {
  return !spec->device || strcmp(spec->device->type, "cpu") == 0;
}

enum { STOPPED_THREADS = 3 };
static const int thread_counts[] = {1, 2, STOPPED_THREADS, 7, 64};

/* `tuned` has a runner for each of the first `count` thread counts. */
static void check_round(const trial_spec *spec, runner *reference, runner *tuned, int count,
                        int round) {
  tensor inputs[TRIAL_PORTS];
  const int input_count = reference->trial.graph->inputs.count;
  for (int i = 0; i < input_count; i++) inputs[i] = make_input(spec, &reference->trial, i, round);
  set_inputs(reference, inputs);
  run(spec, reference);
  for (int i = 0; i < count; i++) {
    set_inputs(&tuned[i], inputs);
    if (thread_counts[i] == STOPPED_THREADS && spec->seed % 3 == 1 && !spec->draws)
      run_and_stop(spec, &tuned[i]);
    run_guarded(spec, &tuned[i], reference);
  }
  compare(spec, tuned, reference, "the reference evaluator", round);

  uint64_t allocations = memory_allocation_count();
  run(spec, tuned);
  REQUIRE(!is_on_cpu(spec) || memory_allocation_count() == allocations, spec, tuned,
          "a repeated run allocated memory");
  trial_spec exact = {.name = spec->name, .seed = spec->seed};
  for (int i = 1; i < count; i++) {
    if (spec->draws) run(spec, &tuned[i]);
    compare(&exact, &tuned[i], tuned, "a repeated run on one thread", round);
  }
  for (int i = 0; i < input_count; i++) free(inputs[i].data);
}

static bool has_round(const trial_spec *spec, int round) {
  static const int64_t zeros[TRIAL_SYMBOLS];
  return round < TRIAL_ROUNDS &&
         (round == 0 || memcmp(spec->sizes[round], zeros, sizeof zeros) != 0);
}

void trial_check(const trial_spec *spec) {
  device *cpu = NULL;
  assert_ok(cpu_device_open(&cpu));
  const int count = is_on_cpu(spec) ? COUNT_OF(thread_counts) : 2;
  cpu_device eager = *(const cpu_device *)(spec->device && is_on_cpu(spec) ? spec->device : cpu);
  eager.least_task_cycles = 1;
  runner reference, tuned[COUNT_OF(thread_counts)];
  runner_open(&reference, spec, &(plan_options){.threads = 1});
  for (int i = 0; i < count; i++) {
    plan_options options = {.device = spec->device, .cpu = cpu, .threads = thread_counts[i]};
    if (options.threads > 2)
      options = (plan_options){.cpu = &eager.base, .threads = options.threads};
    options.trims_graph = !spec->inspect;
    runner_open(&tuned[i], spec, &options);
  }
  check_plan(spec, tuned);
  for (int round = 0; has_round(spec, round); round++) {
    check_round(spec, &reference, tuned, count, round);
  }
  for (int i = 0; i < count; i++) runner_close(&tuned[i]);
  runner_close(&reference);
}
