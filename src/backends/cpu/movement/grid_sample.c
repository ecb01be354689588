/* gridSample. A block of points works out which pixels it reads, once for all channels. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/movement/sampled_image.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/sampling.h"

_Static_assert((int)SAMPLE_AXES == (int)MAX_SAMPLED_AXES, "the kernels take every rank");

typedef struct {
  void *reference_scratch; /* for reference_step_run */
  bool fits_kernels;
  sampled_image image;
  grid_points grid;
  int64_t tap_count, points, blocks; /* the last two are for one image */
  bool across_channels;
} grid_state;

static weft_status bind(step_call *call) {
  grid_state *s = call->state;
  const grid_sample_options *o = call->options;
  const tensor *in = &call->inputs[0], *grid = &call->inputs[1], *out = &call->outputs[0];
  s->grid = (grid_points){.point_stride = grid->strides[1],
                          .axis_stride = grid->strides[2],
                          .axes = in->rank - 2,
                          .reach = o->mode == INTERPOLATE_CUBIC    ? 4
                                   : o->mode == INTERPOLATE_LINEAR ? 2
                                                                   : 1,
                          .in_pixels = o->units == GRID_PIXELS,
                          .at_corners = o->units == GRID_CORNERS,
                          .repeats_border = o->outside == OUTSIDE_BORDER,
                          .reflects = o->outside == OUTSIDE_REFLECTION};
  s->points = tensor_span(out, 2, out->rank);
  s->blocks = ceil_div(s->points, SAMPLE_POINTS);
  s->tap_count = 1;
  for (int i = 0; i < s->grid.axes; i++) s->tap_count *= s->grid.reach;
  s->image = sampled_image_bind(call, (double)(out->shape[0] * s->points) * (double)s->tap_count);
  s->fits_kernels = tensor_count(in) > 0 && tensor_span(in, 1, in->rank) <= INT32_MAX;
  for (int i = 0; i < s->grid.axes; i++) {
    const int axis = in->rank - 1 - i;
    s->fits_kernels &= in->shape[axis] <= SAMPLE_MOST_SIZE;
    s->grid.sizes[i] = (int32_t)in->shape[axis];
    s->grid.strides[i] = in->shape[axis] > 1 ? (int32_t)s->image.read.strides[axis] : 0;
  }
  s->across_channels = s->image.read.strides[1] == 1 && in->shape[1] >= 8;
  call->thread_scratch_bytes =
      (uint64_t)s->tap_count * sizeof(point_taps) + (s->across_channels ? TILE_BYTES : 0);
  return WEFT_OK;
}

static void sample_blocks(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const grid_state *s = call->state;
  const struct sampling_kernels *kernels = cpu_kernels_of(call->step->device)->sampling;
  const tensor *in = &s->image.read, *grid = &call->inputs[1];
  const int64_t channels = in->shape[1];
  point_taps *taps = step_thread_scratch(call, thread);
  grid_points points = s->grid;
  for (int64_t block = begin; block < end; block++) {
    const int64_t batch = block / s->blocks, first = block % s->blocks * SAMPLE_POINTS;
    points.grid =
        (const float *)grid->data + batch * grid->strides[0] + first * points.point_stride;
    points.count = min_i64(SAMPLE_POINTS, s->points - first);
    kernels->find_taps(&points, taps);
    const float *image = (const float *)in->data + batch * in->strides[0];
    float *out = (float *)call->outputs[0].data + batch * channels * s->points + first;
    if (!s->across_channels) {
      kernels->across_points(&(point_sampling){image, taps, s->tap_count, points.count, channels,
                                               in->strides[1], out, s->points});
      continue;
    }
    float *tile = (float *)(taps + s->tap_count);
    for (int64_t c = 0; c < channels; c += TILE_CHANNELS) {
      const int64_t count = min_i64(TILE_CHANNELS, channels - c);
      kernels->across_channels(&(point_sampling){image + c, taps, s->tap_count, points.count, count,
                                                 1, tile, TILE_PITCH});
      sampled_tile_store(call, tile, points.count, count, out + c * s->points, s->points);
    }
  }
}

static weft_status run(step_call *call) {
  grid_state *s = call->state;
  if (!s->fits_kernels) return reference_step_run(call);
  sampled_image_load(call, &s->image);
  const int64_t channels = call->inputs[0].shape[1];
  const double reads = (double)(min_i64(s->points, SAMPLE_POINTS) * s->tap_count);
  cpu_for_ranges(call, call->outputs[0].shape[0] * s->blocks,
                 100 + reads * (2 + (double)channels * (s->across_channels ? 0.25 : 1)),
                 sample_blocks, call);
  return WEFT_OK;
}

static const step_kind kind = {.name = "gridSample",
                               .state_size = sizeof(grid_state),
                               .bind = bind,
                               .run = run,
                               .release_state = reference_step_release};

/* The grid as [batch, points, axes]. It is read where it lies if each axis has a plane there. */
static view grid_view(graph *g, const value *grid) {
  const int_list shape = INTS(grid->shape[0], dim_product(g->dims, grid->shape + 1, grid->rank - 2),
                              grid->shape[grid->rank - 1]);
  view points = view_strided(g, grid);
  if (view_reshape(g, &points, shape) && points.strides[1] == 1) return points;
  points = view_dense(g, grid);
  return (view){points.base,
                3,
                {shape.items[0], shape.items[1], shape.items[2]},
                {dim_mul(g->dims, shape.items[1], shape.items[2]), shape.items[2], 1},
                points.offset};
}

bool cpu_lower_grid_sample(lowering *l, const node *n) {
  if (n->op != OP_GRID_SAMPLE || n->inputs.items[0]->type != WEFT_FLOAT32 ||
      n->inputs.items[1]->type != WEFT_FLOAT32) {
    return false;
  }
  step *s = lowering_add_step(l, &kind, n, 2, 1, 0);
  if (!s) return true;
  s->inputs[0] = sampled_image_view(l->graph, n->inputs.items[0]);
  s->inputs[1] = grid_view(l->graph, n->inputs.items[1]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
