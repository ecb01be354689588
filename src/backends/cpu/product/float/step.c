#include "backends/cpu/product/float/step.h"

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/common/families.h"
#include "graph/ops/window.h"

bool product_accepts(const node *n) {
  if (n->op == OP_CONV2D) {
    const conv_options *o = n->options;
    if (o->layout != LAYOUT_NHWC || o->filter_layout != FILTER_OHWI) return false;
  } else if (n->op == OP_CONV_TRANSPOSE2D) {
    const conv_transpose_options *o = n->options;
    if (o->layout != LAYOUT_NHWC || o->filter_layout != TRANSPOSED_OHWI) return false;
  } else if (n->op != OP_MATMUL) {
    return false;
  }
  return n->inputs.items[0]->type == WEFT_FLOAT32;
}

void product_lower(lowering *l, const node *n, product_tail tail) {
  if (n->op == OP_MATMUL) {
    matmul_lower(l, n, tail);
  } else if (n->op == OP_CONV_TRANSPOSE2D) {
    conv_transpose_lower(l, n, tail);
  } else if (!depthwise_lower(l, n, tail) && !winograd_lower(l, n, tail)) {
    conv_lower(l, n, tail);
  }
}

bool cpu_lower_product(lowering *l, const node *n) {
  if (!product_accepts(n)) return false;
  product_lower(l, n, (product_tail){0});
  return true;
}

static weight_layout layout_of(const step *s, const tensor *filter) {
  return weight_layout_of(cpu_kernels_of(s->device), tensor_span(filter, 2, 5), filter->shape[1],
                          ((const product *)s->compiled)->panel_vectors);
}

static size_t packed_bytes(const weight_layout *layout, int64_t matrices) {
  return (size_t)(matrices * weights_size(layout)) * sizeof(float);
}

void product_set_weights(lowering *l, step *s, view weights,
                         tensor (*as_filter)(const tensor *weights, const void *options)) {
  product *p = s->compiled;
  p->as_filter = as_filter;
  view bias = view_dense(l->graph, p->epilogue.bias);
  tensor constant, constant_bias = {0};
  if (!view_constant(&weights, &constant) || (bias.base && !view_constant(&bias, &constant_bias))) {
    s->inputs[PRODUCT_WEIGHTS] = weights;
    s->inputs[PRODUCT_BIAS] = bias;
    return;
  }
  p->source = weights.base;
  p->filter = as_filter(&constant, s->node->options);
  p->layout = layout_of(s, &p->filter);
  p->bias = constant_bias.data;
  s->packed_bytes = packed_bytes(&p->layout, p->filter.shape[0]);
  s->pack_parts = 1 + (int)weights_part_count(&p->layout, &p->filter);
}

/* A single row would give up its faster kernel, so the rows must be many. */
void product_try_in_place(step *s) {
  const product *p = s->compiled;
  const view *out = s->outputs;
  bool many_rows = false;
  for (int axis = 0; axis < out->rank - 1; axis++) {
    many_rows |= dim_is_static(out->shape[axis]) ? out->shape[axis] > 1 : out->rank == 4;
  }
  if (many_rows && p->source && p->layout.depth <= GEMM_BLOCK_DEPTH) epilogue_overwrite_residual(s);
}

/* The last part is the bias. */
static void pack_part(const product *p, int64_t part, float *packed) {
  if (part < weights_part_count(&p->layout, &p->filter)) {
    weights_pack_part(&p->layout, &p->filter, p->source, part, packed);
  } else {
    weights_pack_bias(&p->layout, p->filter.shape[0], p->bias, packed);
  }
}

void product_pack(const step *s, int part) {
  pack_part(s->compiled, part, s->packed);
}

bound_weights product_bind_weights(step_call *call) {
  const product *p = call->step->compiled;
  tensor filter =
      p->source ? p->filter : p->as_filter(&call->inputs[PRODUCT_WEIGHTS], call->options);
  bound_weights weights = {layout_of(call->step, &filter),
                           filter.shape[0],
                           {filter.shape[2], filter.shape[3]},
                           call->step->packed};
  if (p->source) return weights;
  call->scratch_bytes =
      round_up((int64_t)packed_bytes(&weights.layout, weights.matrices), MEMORY_ALIGNMENT);
  return weights;
}

typedef struct {
  product product;
  float *packed;
} pack_job;

static void pack_parts(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pack_job *job = context;
  for (int64_t part = begin; part < end; part++) pack_part(&job->product, part, job->packed);
}

void product_load_weights(step_call *call, bound_weights *weights) {
  const product *p = call->step->compiled;
  if (p->source) return;
  const tensor *bias = &call->inputs[PRODUCT_BIAS];
  pack_job job = {{.filter = p->as_filter(&call->inputs[PRODUCT_WEIGHTS], call->options),
                   .layout = weights->layout,
                   .bias = tensor_present(bias) ? bias->data : NULL},
                  call->scratch};
  int64_t parts = 1 + weights_part_count(&job.product.layout, &job.product.filter);
  cpu_for_ranges(call, parts, 0.5 * (double)tensor_count(&job.product.filter) / (double)parts,
                 pack_parts, &job);
  weights->packed = call->scratch;
}
