#include "backends/cpu/product/float/step.h"

static weight_layout layout_of(const step *s, const tensor *filter) {
  return weight_layout_of(
      cpu_kernels_of(s->device), tensor_span(filter, FILTER_HEIGHT, FILTER_RANK),
      filter->shape[FILTER_COLUMNS], ((const float_step *)s->compiled)->panel_vectors);
}

static size_t matrix_bytes(const weight_layout *layout, int64_t matrices) {
  return memory_bytes(
      round_up(matrices * weights_size(layout) * (int64_t)sizeof(float), MEMORY_ALIGNMENT));
}

static size_t bias_bytes(const weight_layout *layout, int64_t matrices) {
  return memory_bytes(
      round_up(matrices * layout->padded_columns * (int64_t)sizeof(float), MEMORY_ALIGNMENT));
}

static void pack_bias(const void *context, int64_t part, void *packed) {
  (void)part;
  const float_step *p = context;
  weights_pack_bias(&p->layout, p->filter.shape[FILTER_GROUPS], p->bias, packed);
}

static void pack_panels(const void *context, int64_t part, void *packed) {
  const float_step *p = context;
  weights_pack_part(&p->layout, &p->filter, p->source, part, packed);
}

void float_take_weights(lowering *l, step *s, view weights,
                        tensor (*as_filter)(const tensor *weights, const void *options)) {
  float_step *p = s->compiled;
  p->as_filter = as_filter;
  const view bias = view_dense(l->graph, p->epilogue.bias);
  tensor constant, constant_bias = {0};
  if (!view_constant(&weights, &constant)) {
    s->inputs[PRODUCT_WEIGHTS] = weights;
    s->inputs[PRODUCT_BIAS] = bias;
    return;
  }
  p->source = weights.base;
  p->filter = as_filter(&constant, s->node->options);
  p->layout = layout_of(s, &p->filter);
  if (bias.base && !view_constant(&bias, &constant_bias)) {
    s->inputs[PRODUCT_BIAS] = bias;
    return;
  }
  p->bias = constant_bias.data;
  cpu_request_weights(
      l, &(weight_request){bias_bytes(&p->layout, p->filter.shape[FILTER_GROUPS]), 1, pack_bias, p,
                           &p->packed_bias, .sources = {bias.base}});
}

size_t float_weight_bytes(const step *s) {
  const float_step *p = s->compiled;
  return matrix_bytes(&p->layout, p->filter.shape[FILTER_GROUPS]);
}

bool float_reach(const step *s, band_reach *out_reach) {
  if (s->inputs[PRODUCT_WEIGHTS].base || s->inputs[PRODUCT_BIAS].base) return false;
  *out_reach = product_window_reach(s, s->node->inputs.items[1]->shape[1], float_weight_bytes(s));
  return true;
}

void float_request_panels(lowering *l, step *s) {
  float_step *p = s->compiled;
  if (!p->source) return;
  cpu_request_weights(l, &(weight_request){float_weight_bytes(s),
                                           weights_part_count(&p->layout, &p->filter),
                                           pack_panels,
                                           p,
                                           &p->packed,
                                           "panels",
                                           {p->source},
                                           &p->filter,
                                           INTS(p->layout.width)});
}

/* A single row would give up its faster kernel, so the rows must be many. */
void float_try_in_place(step *s) {
  const float_step *p = s->compiled;
  const view *out = s->outputs;
  bool many_rows = false;
  for (int axis = 0; axis < out->rank - 1; axis++) {
    many_rows |= dim_is_static(out->shape[axis]) ? out->shape[axis] > 1 : out->rank >= 4;
  }
  if (many_rows && p->source && p->layout.depth <= GEMM_BLOCK_DEPTH) epilogue_overwrite_residual(s);
}

static tensor filter_of(const step_call *call) {
  const float_step *p = call->step->compiled;
  return p->source ? p->filter : p->as_filter(&call->inputs[PRODUCT_WEIGHTS], call->options);
}

void float_bind_weights(step_call *call) {
  const float_step *p = call->step->compiled;
  float_state *s = call->state;
  const tensor filter = filter_of(call);
  s->layout = layout_of(call->step, &filter);
  s->matrices = filter.shape[FILTER_GROUPS];
  s->packed = p->packed;
  s->bias = p->packed_bias;
  if (!p->packed_bias) call->scratch_bytes = bias_bytes(&s->layout, s->matrices);
  if (p->source) return;
  const bool is_steady = call->steady_inputs >> PRODUCT_WEIGHTS & 1;
  *(is_steady ? &call->kept_bytes : &call->scratch_bytes) += matrix_bytes(&s->layout, s->matrices);
}

typedef struct {
  const weight_layout *layout;
  tensor filter;
  float *packed;
} pack_job;

static void pack_parts(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pack_job *job = context;
  for (int64_t part = begin; part < end; part++) {
    weights_pack_part(job->layout, &job->filter, NULL, part, job->packed);
  }
}

void float_load_weights(step_call *call) {
  const float_step *p = call->step->compiled;
  float_state *s = call->state;
  if (p->packed_bias) return;
  const tensor *bias = &call->inputs[PRODUCT_BIAS];
  weights_pack_bias(&s->layout, s->matrices, tensor_present(bias) ? bias->data : NULL,
                    call->scratch);
  s->bias = call->scratch;
  if (p->source || call->kept_is_valid) return;
  call->kept_is_valid = call->kept_bytes > 0;
  void *place = call->kept_is_valid ? call->kept
                                    : (char *)call->scratch + bias_bytes(&s->layout, s->matrices);
  pack_job job = {&s->layout, filter_of(call), place};
  const int64_t parts = weights_part_count(&s->layout, &job.filter);
  cpu_for_ranges(call, parts, 0.5 * (double)tensor_count(&job.filter) / (double)max_i64(parts, 1),
                 pack_parts, &job);
  s->packed = job.packed;
}

gemm_block float_gemm_block(const step_call *call, const product_block *block) {
  const float_state *s = call->state;
  return (gemm_block){&s->layout,
                      s->packed,
                      s->bias,
                      block->first_panel,
                      block->end_panel,
                      .rows = block->rows,
                      .segments = 1,
                      .c = call->outputs[0].data,
                      .call = call,
                      .row = block->row,
                      .scratch = step_thread_scratch(call, block->thread)};
}
