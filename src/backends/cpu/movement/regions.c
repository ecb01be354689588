/* roiPool. The samples of a cell form a grid, so it needs only a list of weighted rows and one of
 * columns, and it reads a pixel once however many samples share it. */
#include "reference/regions.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/movement/sampled_image.h"
#include "backends/cpu/parallel/tasks.h"

/* A guess, for costs. */
enum { PIXELS_IN_CELL = 12 };

typedef struct {
  int64_t first, count;
  bool is_whole; /* no sample lies outside the image */
} cell_list;

/* The taps of some neighbouring cells on one axis. They share at most two pixels, so there are at
 * most as many as the image has, and two for each cell. */
typedef struct {
  cell_list cells[SAMPLE_POINTS];
  cell_tap *taps;
  int64_t used, room;
} axis_taps;

typedef struct {
  sampled_image image;
  int64_t rows, columns; /* of cells in a block, which is whole rows or a part of one */
  int64_t blocks_down, blocks_across;
} regions_state;

static int64_t tap_room(const step_call *call, int axis) {
  return call->inputs[0].shape[2 + axis] + (int64_t)2 * SAMPLE_POINTS;
}

static weft_status bind(step_call *call) {
  regions_state *s = call->state;
  const int64_t *size = call->outputs[0].shape;
  s->image = sampled_image_bind(call, (double)(size[0] * size[2] * size[3]) * PIXELS_IN_CELL);
  s->columns = min_i64(size[3], SAMPLE_POINTS);
  s->rows = SAMPLE_POINTS / s->columns;
  s->blocks_down = ceil_div(size[2], s->rows);
  s->blocks_across = ceil_div(size[3], s->columns);
  call->thread_scratch_bytes =
      TILE_BYTES + (uint64_t)(tap_room(call, 0) + tap_room(call, 1)) * sizeof(cell_tap);
  return WEFT_OK;
}

/* Pixels come in ascending order, but for going back by one. */
static void add_tap(axis_taps *list, const cell_list *cell, bool sums, int64_t offset,
                    double weight) {
  for (int64_t i = max_i64(list->used - 2, cell->first); i < list->used; i++) {
    cell_tap *tap = &list->taps[i];
    if (tap->offset != offset) continue;
    tap->weight = sums ? tap->weight + weight : fmax(tap->weight, weight);
    tap->least = fmin(tap->least, weight);
    return;
  }
  if (list->used < list->room) list->taps[list->used++] = (cell_tap){offset, weight, weight};
}

static void add_samples(axis_taps *list, cell_list *cell, const region_axis *a, int64_t index,
                        int64_t stride, bool sums) {
  const index_range nearby = region_nearby_samples(a, index);
  const double share = sums ? 1 / a->samples : 1;
  double taken = 0;
  for (int64_t i = 0; i < nearby.end - nearby.begin; i++) {
    const double x =
        region_sample_place(a, index, a->cell < 0 ? nearby.end - 1 - i : nearby.begin + i);
    if (x < 0) continue;
    const int64_t pixel = (int64_t)x;
    const double fraction = x - (double)pixel;
    add_tap(list, cell, sums, pixel * stride, (1 - fraction) * share);
    add_tap(list, cell, sums, min_i64(pixel + 1, a->size - 1) * stride, fraction * share);
    taken++;
  }
  cell->is_whole = taken >= a->samples;
}

static void list_taps(const step_call *call, int64_t region, int axis, index_range cells,
                      axis_taps *list) {
  const roi_pool_options *o = call->options;
  const region_axis a = region_read(o, call->inputs, region, axis);
  const int64_t stride = ((const regions_state *)call->state)->image.read.strides[2 + axis];
  list->used = 0;
  list->room = tap_room(call, axis);
  for (int64_t index = cells.begin; index < cells.end; index++) {
    cell_list *cell = &list->cells[index - cells.begin];
    *cell = (cell_list){list->used, .is_whole = true};
    if (o->mode == REGION_MAX_OF_PIXELS) {
      const index_range pixels = region_pixels(&a, index);
      for (int64_t x = pixels.begin; x < pixels.end; x++) add_tap(list, cell, false, x * stride, 1);
    } else {
      add_samples(list, cell, &a, index, stride, o->mode == REGION_AVERAGE);
    }
    cell->count = list->used - cell->first;
  }
}

static void pool_block(const step_call *call, int64_t region, index_range down, index_range across,
                       float *tile) {
  const tensor *in = &((const regions_state *)call->state)->image.read, *out = &call->outputs[0];
  axis_taps rows, columns;
  rows.taps = (cell_tap *)((char *)tile + TILE_BYTES);
  columns.taps = rows.taps + tap_room(call, 0);
  list_taps(call, region, 0, down, &rows);
  list_taps(call, region, 1, across, &columns);
  const float *image = (const float *)in->data + int_at(&call->inputs[2], region) * in->strides[0];
  float *result =
      (float *)out->data + region * out->strides[0] + down.begin * out->shape[3] + across.begin;
  const int64_t height = down.end - down.begin, width = across.end - across.begin;
  region_cell cell = {
      .channel_stride = in->strides[1],
      .is_maximum = ((const roi_pool_options *)call->options)->mode != REGION_AVERAGE};
  for (int64_t c = 0; c < in->shape[1]; c += TILE_CHANNELS) {
    cell.image = image + c * in->strides[1];
    cell.channels = min_i64(TILE_CHANNELS, in->shape[1] - c);
    cell.out = tile;
    for (const cell_list *y = rows.cells; y < rows.cells + height; y++) {
      for (const cell_list *x = columns.cells; x < columns.cells + width;
           x++, cell.out += TILE_PITCH) {
        cell.rows = rows.taps + y->first;
        cell.row_count = y->count;
        cell.columns = columns.taps + x->first;
        cell.column_count = x->count;
        const bool has_no_zeros = y->is_whole && x->is_whole && y->count > 0 && x->count > 0;
        cell.start = cell.is_maximum && has_no_zeros ? -INFINITY : 0;
        cpu_kernels_of(call->step->device)->sampling->pool_cell(&cell);
      }
    }
    const int64_t cells = out->shape[2] * out->shape[3];
    sampled_tile_store(call, tile, height * width, cell.channels, result + c * cells, cells);
  }
}

static void pool_blocks(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const regions_state *s = call->state;
  const int64_t *size = call->outputs[0].shape;
  for (int64_t block = begin; block < end; block++) {
    const int64_t row = block / s->blocks_across;
    const int64_t y = row % s->blocks_down * s->rows, x = block % s->blocks_across * s->columns;
    pool_block(call, row / s->blocks_down, (index_range){y, min_i64(y + s->rows, size[2])},
               (index_range){x, min_i64(x + s->columns, size[3])},
               step_thread_scratch(call, thread));
  }
}

static weft_status run(step_call *call) {
  regions_state *s = call->state;
  const tensor *out = &call->outputs[0];
  for (int64_t region = 0; region < out->shape[0]; region++)
    TRY(region_check_batch(call->inputs, region));
  sampled_image_load(call, &s->image);
  const int64_t blocks = out->shape[0] * s->blocks_down * s->blocks_across;
  cpu_for_ranges(call, blocks, 1000 + 3 * (double)tensor_count(out) / (double)blocks, pool_blocks,
                 call);
  return WEFT_OK;
}

static const step_kind kind = {
    .name = "roiPool", .state_size = sizeof(regions_state), .bind = bind, .run = run};

bool cpu_lower_regions(lowering *l, const node *n) {
  if (n->op != OP_ROI_POOL || n->inputs.items[0]->type != WEFT_FLOAT32) return false;
  step *s = lowering_add_dense_step(l, &kind, n, 0);
  if (s) s->inputs[0] = sampled_image_view(l->graph, n->inputs.items[0]);
  return true;
}
