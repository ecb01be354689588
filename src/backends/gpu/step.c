/* A step that launches a generated kernel. */
#include <inttypes.h>

#include "backends/gpu/gpu.h"
#include "graph/flops.h"

typedef struct {
  step_kind kind; /* named after its kernel */
  const kernel_step *kernels;
  gpu_program *programs[MAX_VARIANTS];
} compiled_step;

typedef struct {
  int variant;
  int groups;
  int32_t product[4];
  int32_t parameters[KERNEL_MAX_PARAMETERS];
} step_state;

static gpu_device *device_of(const step *s) {
  return (gpu_device *)s->device;
}

/* The variant that every run falls back on, or -1 if the shapes decide. */
static int only_variant(const kernel_step *kernels) {
  int found = -1;
  for (int i = 0; i < TILE_COUNT; i++) {
    if (kernels->variants[i] && found >= 0) return -1;
    if (kernels->variants[i]) found = i;
  }
  return found;
}

static weft_status prepare(step *s, const team *threads) {
  const compiled_step *c = s->compiled;
  int variant = only_variant(c->kernels);
  return variant < 0 ? WEFT_OK : program_build(device_of(s)->gpu, c->programs[variant], threads);
}

static weft_status evaluate(const step_call *call, dim d, int32_t *out_value) {
  int64_t x = dim_value(call->binding, d);
  if (x < INT32_MIN || x > INT32_MAX) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "a size does not fit the device's 32-bit indices");
  }
  *out_value = (int32_t)x;
  return WEFT_OK;
}

static weft_status choose_product(step_call *call) {
  const kernel_step *kernels = ((const compiled_step *)call->step->compiled)->kernels;
  const gpu_device *d = device_of(call->step);
  step_state *state = call->state;
  product_shape p = {.batches = dim_value(call->binding, kernels->product.batches)};
  TRY(evaluate(call, kernels->product.rows, &state->product[0]));
  TRY(evaluate(call, kernels->product.columns, &state->product[1]));
  TRY(evaluate(call, kernels->product.depth, &state->product[2]));
  state->product[3] = d->allow_tf32;
  p.rows = state->product[0];
  p.columns = state->product[1];
  p.depth = state->product[2];
  double work = (double)p.rows * (double)p.columns * (double)p.depth;
  if (kernels->variants[VARIANT_AFTER_LIBRARY] && work >= d->least_library_work &&
      p.depth >= d->least_library_depth && d->gpu->driver->load_product_library(d->gpu)) {
    state->variant = VARIANT_AFTER_LIBRARY;
  } else if (state->variant < 0) {
    state->variant = tile_choose(&d->target, &p);
  }
  return WEFT_OK;
}

static weft_status check_sizes(const step_call *call) {
  const gpu_device *d = device_of(call->step);
  for (int i = 0; i <= call->step->input_count; i++) {
    const tensor *t = &call->inputs[i];
    if (target_can_address(&d->target, t->type, tensor_count(t))) continue;
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "a tensor has %" PRId64
                     " elements in %zu bytes, but '%s' takes at most %d in "
                     "%" PRId64,
                     tensor_count(t), tensor_bytes(t), d->gpu->name, MAX_KERNEL_ELEMENTS,
                     d->target.max_bytes);
  }
  return WEFT_OK;
}

static weft_status bind(step_call *call) {
  const compiled_step *c = call->step->compiled;
  step_state *state = call->state;
  TRY(check_sizes(call));
  state->variant = only_variant(c->kernels);
  if (c->kernels->is_product) TRY(choose_product(call));
  const kernel_variant *variant = c->kernels->variants[state->variant];
  if (!target_can_loop(&device_of(call->step)->target, dim_value(call->binding, variant->turns))) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "an axis is too long for the loops of '%s'; with the dimensions fixed at "
                     "load, this step would run on the CPU",
                     device_of(call->step)->gpu->name);
  }
  TRY(evaluate(call, variant->groups, &state->groups));
  for (int i = 0; i < variant->parameter_count; i++) {
    TRY(evaluate(call, variant->parameters[i], &state->parameters[i]));
  }
  call->flops = node_flops(call->step->node, call->binding);
  return program_want(device_of(call->step)->gpu, c->programs[state->variant]);
}

static gpu_buffer operand_buffer(const step_call *call, int operand) {
  return (gpu_buffer){call->places[operand], tensor_bytes(&call->inputs[operand])};
}

static weft_status run(step_call *call) {
  const compiled_step *c = call->step->compiled;
  const step_state *state = call->state;
  const kernel_variant *variant = c->kernels->variants[state->variant];
  gpu_buffer output = operand_buffer(call, call->step->input_count);
  if (state->variant == VARIANT_AFTER_LIBRARY) {
    gpu_buffer matrices[] = {operand_buffer(call, c->kernels->product.a_input),
                             operand_buffer(call, c->kernels->product.b_input), output};
    gpu_launch product = {.buffer_count = COUNT_OF(matrices),
                          .parameter_count = COUNT_OF(state->product)};
    TRY(queue_launch(call->queue, &product, matrices, state->product));
  }
  if (state->groups == 0) return WEFT_OK;
  gpu_program *program = c->programs[state->variant];
  TRY(program_build(device_of(call->step)->gpu, program, call->threads));
  gpu_buffer buffers[KERNEL_MAX_INPUTS + 1];
  for (int i = 0; i < variant->input_count; i++) buffers[i] = operand_buffer(call, i);
  buffers[variant->input_count] = output;
  gpu_launch launch = {program->function, state->groups, variant->threads, variant->input_count + 1,
                       variant->parameter_count};
  return queue_launch(call->queue, &launch, buffers, state->parameters);
}

static weft_status intern_programs(gpu *g, compiled_step *c) {
  for (int i = 0; i < MAX_VARIANTS; i++) {
    const kernel_variant *variant = c->kernels->variants[i];
    if (variant) TRY_ALLOC(c->programs[i] = program_intern(g, variant));
  }
  int variant = only_variant(c->kernels);
  return variant < 0 ? WEFT_OK : program_want(g, c->programs[variant]);
}

static void add_step(lowering *l, const kernel_step *kernels) {
  step *s = kernel_step_add(l, kernels, NULL, sizeof(compiled_step));
  if (!s) return;
  compiled_step *c = s->compiled;
  c->kind = (step_kind){kernels->kind, prepare, .state_size = sizeof(step_state), .bind = bind,
                        .run = run};
  c->kernels = kernels;
  s->kind = &c->kind;
  graph_try(l->graph, intern_programs(device_of(s)->gpu, c));
}

bool gpu_lower(lowering *l, const node *n) {
  const gpu_device *d = (const gpu_device *)l->device;
  kernel_steps steps = generate_steps(l->graph, &d->target, &l->derived_constants, n);
  for (int i = steps.count - 1; i >= 0; i--) add_step(l, &steps.items[i]);
  return steps.count > 0;
}
