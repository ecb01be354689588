/* GPU kernels against the reference evaluator, on WEFT_TEST_DEVICE or else on each device type that
 * is there. Software devices compile slowly, so they run a sample unless WEFT_TEST_FULL is set or
 * an argument names a case. With --cuda-source, this prints each case's CUDA program instead. */
#include <stdio.h>
#include <stdlib.h>

#include "api/devices.h"
#include "backends/cpu/device.h"
#include "backends/gpu/collector.h"
#include "backends/gpu/gpu.h"
#include "support/driver_leaks.h"
#include "support/gpu_cases.h"

enum { MAX_TESTS = 256 };

typedef struct {
  const char *device;
  const gpu_case *test;
  char name[64];
} job;

static bool runs_everything;

static void assert_all_on_device(const plan *p, const void *context) {
  (void)context;
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    if (s->device != p->options.device) fail_msg("%s is on the CPU", op_get(s->node->op)->name);
  }
}

static void run_job(void **state) {
  const job *j = *state;
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.device = j->device;
  trial_spec spec = j->test->spec;
  assert_ok(devices_open(&options, &spec.device));
  gpu_device *d = (gpu_device *)spec.device;
  if (!spec.allow_reference) spec.inspect = assert_all_on_device;
  trial_check(&spec);
  if (d->target.has_product_library) {
    gpu_device usual = *d;
    d->least_library_work = d->least_library_depth = 1;
    trial_check(&spec);
    /* TF32 keeps 13 bits fewer. */
    trial_spec rounded = spec;
    rounded.absolute *= 1 << 13;
    d->allow_tf32 = true;
    trial_check(&rounded);
    *d = usual;
  }
  if (runs_everything || d->gpu->accelerator) {
    d->target.specialize = !d->target.specialize;
    trial_check(&spec);
    d->target.specialize = !d->target.specialize;
    for (int i = 0; i < TILE_COUNT && j->test->each_tile; i++) {
      tile t;
      d->target.excluded_tiles = ~(1U << i);
      if (tile_get(&d->target, i, &t)) trial_check(&spec);
    }
  }
  spec.device->ops->close(spec.device);
}

/* A form feed ends each program. Unless everything is asked for, the cases share out the tiles. */
static void print_cuda_source(const gpu_case *c) {
  gpu_target target = {&dialect_cuda,
                       .max_threads = 1024,
                       .max_buffers = KERNEL_MAX_INPUTS + 1,
                       .shared_bytes = 48 << 10,
                       .units = 132,
                       .max_bytes = INT64_MAX,
                       .has_int64 = true,
                       .has_product_library = true,
                       .specialize = true};
  for (int i = 0; i < TILE_COUNT && !runs_everything; i++) {
    if (i % 6 != (c - gpu_cases) % 6) target.excluded_tiles |= 1U << i;
  }
  plan_options options = {0};
  trial t = {0};
  plan *p;
  text source = {0};
  assert_ok(collector_open(&target, &options.device));
  assert_ok(cpu_device_open(&options.cpu));
  assert_ok(graph_create(&t.graph));
  c->spec.build(&t);
  assert_ok(plan_compile(t.graph, &options, &p));
  collector_write(options.device, &source);
  printf("%s\f", text_string(&source));
  text_free(&source);
  plan_destroy(p);
  graph_destroy(t.graph);
  options.device->ops->close(options.device);
}

static const weft_device_info *find(const char *name) {
  weft_device_type type;
  int index;
  const weft_device_info *info = NULL;
  if (weft_device_parse(name, &type, &index) == WEFT_OK) weft_device_describe(type, index, &info);
  if (!info) print_message("skipped: %s\n", weft_error_message());
  return info;
}

int main(int argc, char **argv) {
  const char *chosen = getenv("WEFT_TEST_DEVICE"), *full = getenv("WEFT_TEST_FULL");
  const char *devices[] = {chosen ? chosen : "cuda", "hip", "opencl", "opengl"};
  static job jobs[MAX_TESTS];
  static struct CMUnitTest tests[MAX_TESTS];
  size_t count = 0;
  runs_everything = full && *full == '1';
  if (argc > 1 && strcmp(argv[1], "--cuda-source") == 0) {
    for (const gpu_case *c = gpu_cases; c->spec.build; c++) print_cuda_source(c);
    return 0;
  }
  for (int i = 0; i < (chosen ? 1 : COUNT_OF(devices)); i++) {
    const weft_device_info *info = find(devices[i]);
    for (const gpu_case *c = gpu_cases; info && c->spec.build; c++) {
      bool wanted = argc > 1 ? strstr(c->spec.name, argv[1]) != NULL
                             : c->quick || runs_everything || info->accelerator;
      if (!wanted) continue;
      jobs[count] = (job){devices[i], c};
      snprintf(jobs[count].name, sizeof jobs[count].name, "%s on %s", c->spec.name, devices[i]);
      tests[count] = (struct CMUnitTest){jobs[count].name, run_job, .initial_state = &jobs[count]};
      count++;
    }
  }
  return count ? _cmocka_run_group_tests("gpu", tests, count, NULL, NULL) : 77;
}
