#include "backends/cpu/product/float/conv_groups.h"

#include "backends/cpu/common/prefetch.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/float/geometry.h"

enum { GROUPS_BLOCK_FLOATS = 64 * 1024, LEAST_GROUP_ROWS = 64, MOST_GROUP_ROWS = 256 };

bool conv_groups_are_narrow(const node *n, int lanes) {
  const value *filter = n->inputs.items[1];
  const dim groups = ((const conv_options *)n->options)->groups, channels = channels_of(filter);
  const dim *window = filter->shape + 1;
  return groups > 1 && channels > 1 && channels < lanes && lanes % channels == 0 &&
         dims_are_static((int_list){filter->rank, filter->shape}) &&
         filter->shape[0] == groups * channels &&
         window[0] * window[1] * (filter->rank == VOLUME_RANK ? window[2] : 1) <= NARROW_MAX_TAPS;
}

static const conv_geometry *shape_in(const step_call *call) {
  return &((const window_state *)call->state)->shape;
}

product_work conv_groups_work(const step_call *call) {
  const conv_geometry *g = shape_in(call);
  const float_state *s = call->state;
  const int64_t rows = g->lines * g->out[AXIS_X];
  const int64_t panels = s->matrices > 1 ? s->matrices : s->layout.panels;
  const double floats = (double)(g->channels * g->window[AXIS_Z]) * (double)g->axes[AXIS_Y].stride *
                        (double)g->axes[AXIS_X].stride;
  const double cycles = call->flops / 32 / (double)(rows * panels);
  /* A block without every group cannot fetch its input ahead, which costs about a group's time. */
  return (product_work){
      1,
      rows,
      panels,
      clamp_i64((int64_t)(GROUPS_BLOCK_FLOATS / (floats + 1)), LEAST_GROUP_ROWS, MOST_GROUP_ROWS),
      cycles,
      .row_cycles = cycles,
      .panel_cycles = 4 * cycles};
}

static void run_narrow_groups(const gemm_block *block) {
  const weight_layout *w = block->layout;
  const epilogue *e = block->call->step->compiled;
  const conv_geometry *g = shape_in(block->call);
  const int64_t pixel_step = g->strides[AXIS_X] * min_i64(g->axes[AXIS_X].stride, 4);
  gemm_tile tile = {block->a,
                    block->rows,
                    .segments = block->segments,
                    .depth = w->depth / block->segments,
                    .c_stride = block->c_stride,
                    .low = e->low,
                    .high = e->high,
                    .prefetch_step = pixel_step * (int64_t)sizeof(float)};
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    int64_t column = tile.a_offset = panel * w->width;
    tile.b = block->matrix + weights_panel_offset(w, panel);
    tile.bias = block->bias + column;
    tile.c = block->c + column;
    tile.columns = min_i64(w->width, w->columns - column);
    w->kernels->narrow_groups(&tile, block->rows);
    epilogue_finish(block->call, block->row, block->rows, column, tile.columns, block->scratch);
  }
}

static void run_groups(const gemm_block *block) {
  const weight_layout *w = block->layout;
  for (int64_t group = block->first_panel; group < block->end_panel; group++) {
    gemm_block own = *block;
    own.first_panel = 0;
    own.end_panel = w->panels;
    own.a_offset = group * (w->depth / block->segments);
    own.column = group * w->columns;
    own.c += own.column;
    own.matrix += group * weights_size(w);
    own.bias += group * w->padded_columns;
    gemm_run_block(&own);
  }
}

/* Groups read a sliver of each pixel in turn, which the hardware would not fetch ahead. */
static void fetch_input(const gemm_block *block) {
  const step_call *call = block->call;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const conv_options *o = call->options;
  const int64_t *out = call->outputs[0].shape, *stride = in->strides;
  if (in->rank == VOLUME_RANK) return;
  if (!gemm_is_cold(in) || stride[2] != in->shape[3] || block->rows < out[2]) return;
  if (in->shape[2] * stride[2] > GROUPS_BLOCK_FLOATS) return;
  const int64_t first = block->row / out[2], rows = (block->row + block->rows - 1) / out[2] - first;
  const int64_t y = first % out[1] * o->strides.items[0];
  if (y >= in->shape[1]) return;
  prefetch_queue queue = {0};
  prefetch_add(&queue, (prefetch_region){
                           (const float *)in->data + first / out[1] * stride[0] + y * stride[1],
                           min_i64((rows + 1) * o->strides.items[0] + 1, in->shape[1] - y),
                           in->shape[2] * stride[2], stride[1]});
  prefetch_some(&queue, 2 * GROUPS_BLOCK_FLOATS);
}

void conv_groups_run(const gemm_block *block) {
  const float_state *s = block->call->state;
  if (block->end_panel - block->first_panel == s->product.split.panels) fetch_input(block);
  (s->matrices == 1 ? run_narrow_groups : run_groups)(block);
}
