#include "backends/cpu/product/float/pointwise.h"
#include "backends/cpu/product/float/step.h"
#include "graph/ops/window.h"

bool pointwise_fills_ring(const step *s, ring_source *out_source) {
  const float_step *p = s->compiled;
  const conv_options *o = s->node->options;
  bool plain = s->node->op == OP_CONV2D && o->groups == 1 && o->strides.items[0] == 1 &&
               o->strides.items[1] == 1;
  for (int i = 0; i < o->padding.count; i++) plain &= o->padding.items[i] == 0;
  for (int i = PRODUCT_INPUT + 1; i < s->input_count; i++) plain &= !s->inputs[i].base;
  *out_source = (ring_source){p->layout.width, p->layout.depth, float_weight_bytes(s)};
  return plain && tensor_span(&p->filter, FILTER_HEIGHT, FILTER_CHANNELS) == 1 &&
         p->layout.depth <= GEMM_BLOCK_DEPTH;
}

void pointwise_fill_ring(const step_call *call, const ring *r, int64_t first, int64_t end,
                         void *scratch) {
  const float_step *p = call->step->compiled;
  const weight_layout *w = &p->layout;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t pixels = (end - first) * r->width, pitch = r->pixel_stride;
  const float **a = (const float **)((char *)scratch + PROGRAM_SCRATCH_BYTES), **next = a;
  for (int64_t y = first; y < end; y++) {
    const float *line = (const float *)in->data + r->image * in->strides[0] + y * in->strides[1];
    for (int64_t x = 0; x < r->width; x++) *next++ = line + x * in->strides[2];
  }
  const plane result = {r->data + (first & r->line_mask) * r->line_stride, WEFT_FLOAT32, pitch, 1};
  gemm_tile tile = {.a = a,
                    .segments = 1,
                    .depth = w->depth,
                    .b = (const float *)p->packed + r->first_channel * w->depth,
                    .c = result.data,
                    .c_stride = pitch,
                    .columns = pitch,
                    .bias = (const float *)p->packed_bias + r->first_channel,
                    .low = p->epilogue.low,
                    .high = p->epilogue.high,
                    .resident = true};
  tile.prefetch = (const char *)(tile.b + pitch * w->depth);
  tile.prefetch_step = gemm_prefetch_step(w, pitch, max_i64(pixels, 1));
  gemm_run_rows(w, &tile, pixels);
  if (p->epilogue.program.count == 0) return;
  plane leaves[CHAIN_MAX_LEAVES];
  for (int i = 0; i < p->epilogue.program.leaf_count; i++) leaves[i] = result;
  program_run(&p->epilogue.program, leaves, result, pixels, pitch, scratch);
}
