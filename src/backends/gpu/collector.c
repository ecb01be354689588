#include "backends/gpu/collector.h"

#include <string.h>

#include "backends/gpu/generator/generator.h"
#include "backends/gpu/generator/target.h"

typedef struct {
  device device;
  gpu_target target;
  arena memory;
  map names;
  text kernels;
} collector;

static weft_status refuse_to_run(step_call *call) {
  (void)call;
  return error_set(WEFT_INVALID_STATE_ERROR, "this plan was compiled only for its kernels' source");
}

static weft_status collect(collector *c, const kernel_variant *variant) {
  size_t length = strlen(variant->name);
  if (map_get(&c->names, variant->name, length)) return WEFT_OK;
  char *name = arena_string(&c->memory, variant->name, length);
  TRY_ALLOC(name && map_put(&c->names, name, length, name));
  text_format(&c->kernels, "\n%s", variant->code);
  return WEFT_OK;
}

static bool lower(lowering *l, const node *n) {
  static const step_kind kind = {"collected", .run = refuse_to_run};
  collector *c = (collector *)l->device;
  kernel_steps steps = generate_steps(l->graph, &c->target, &l->derived_constants, n);
  for (int i = steps.count - 1; i >= 0; i--) {
    kernel_step_add(l, &steps.items[i], &kind, 0);
    for (int v = 0; v < MAX_VARIANTS; v++) {
      if (steps.items[i].variants[v]) graph_try(l->graph, collect(c, steps.items[i].variants[v]));
    }
  }
  return steps.count > 0;
}

static void close_collector(device *d) {
  collector *c = (collector *)d;
  arena_free(&c->memory);
  map_free(&c->names);
  text_free(&c->kernels);
  memory_free(c);
}

weft_status collector_open(const gpu_target *target, device **out_device) {
  static const device_ops ops = {lower, close_collector, .target = &generator_target};
  collector *c = memory_alloc(sizeof *c);
  TRY_ALLOC(c);
  *c = (collector){{&ops, "collector"}, *target};
  *out_device = &c->device;
  return WEFT_OK;
}

int collector_write(const device *d, text *out) {
  const collector *c = (const collector *)d;
  dialect_write_program(c->target.dialect, text_string(&c->kernels), out);
  out->exhausted |= c->kernels.exhausted;
  return (int)c->names.count;
}
