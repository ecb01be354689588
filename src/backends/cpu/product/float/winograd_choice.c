#include "backends/cpu/product/float/winograd_choice.h"

#include <stdlib.h>

#include "backends/cpu/kernels/winograd.h"
#include "backends/cpu/product/float/geometry.h"
#include "backends/cpu/product/weights.h"

/* The transforms cost more than they save on few channels, or where tiles are mostly empty. */
enum { LEAST_CHANNELS = 16, LEAST_FILTERS = 24 * 24, LEAST_PIXELS = 36 };

/* There must be enough tiles to pay for reading the points. Where their number is dynamic, a filter
 * of so many windows is taken to have just enough, and a smaller one more in proportion. */
enum { LEAST_TILES = 12, WINDOWS_AT_LEAST_TILES = 256 * 256 };

/* The budget is so many bytes and this part of the graph's constants. With a run's buffers, a model
 * should peak within 32 MiB and a tenth above its file. */
enum { FREE_BYTES = 18 << 20, PART_OF_CONSTANTS = 10 };

/* The output's height and width. */
static int_list image_size(const node *n) {
  const value *output = n->outputs.items[0];
  return (int_list){2, output->shape + output->rank - 3};
}

bool winograd_suits(const node *n, const tensor *filter) {
  const conv_geometry g = conv_window_of(n);
  const int64_t outputs = filter->shape[FILTER_COLUMNS], channels = filter->shape[FILTER_CHANNELS];
  const int_list size = image_size(n);
  if (filter->shape[FILTER_GROUPS] != 1 || g.window[AXIS_Z] > WINOGRAD_MOST_SLICES) return false;
  for (int axis = g.window[AXIS_Z] > 1 ? AXIS_Z : AXIS_Y; axis <= AXIS_X; axis++) {
    if (g.axes[axis].stride != 1 || g.axes[axis].dilation != 1) return false;
    if (axis != AXIS_Z && (g.window[axis] != 3 || size.items[axis - AXIS_Y] < 3)) return false;
  }
  bool small = dims_are_static(size) && size.items[0] * size.items[1] < LEAST_PIXELS;
  return outputs >= LEAST_CHANNELS && channels >= LEAST_CHANNELS && !small &&
         outputs * g.window[AXIS_Z] >= LEAST_FILTERS / channels;
}

static double tiles_of(const node *n, const tensor *filter) {
  const value *output = n->outputs.items[0];
  const int_list size = image_size(n);
  if (!dims_are_static(size)) {
    return 9.0 * LEAST_TILES * WINDOWS_AT_LEAST_TILES / (double)tensor_count(filter);
  }
  int64_t tiles = ceil_div(size.items[0], WINOGRAD_TILE) * ceil_div(size.items[1], WINOGRAD_TILE);
  for (int axis = 0; axis < output->rank - 3; axis++) {
    if (dim_is_static(output->shape[axis])) tiles *= output->shape[axis];
  }
  return (double)tiles;
}

/* A filter whose points would pay. The time that a byte of them saves goes by its tiles. */
typedef struct {
  const void *taps;
  double bytes, tiles; /* of its points; and of all the nodes that apply it */
  int first_node;
  bool is_chosen;
} candidate;

/* The lowering's map has the candidates by their taps, and this key once the budget is spent. */
static const char spent[] = "Winograd's budget";

static int by_most_tiles(const void *a, const void *b) {
  const candidate *x = *(candidate *const *)a, *y = *(candidate *const *)b;
  return x->tiles != y->tiles ? (x->tiles < y->tiles ? 1 : -1) : x->first_node - y->first_node;
}

static candidate *candidate_of(const lowering *l, const tensor *filter) {
  return map_get(&l->derived_constants, &filter->data, sizeof filter->data);
}

/* Gives the candidate if it is a new one. */
static candidate *note_candidate(lowering *l, int index) {
  const node *n = l->graph->nodes.items[index];
  if (!op_is_float_conv(n->op) || n->outputs.items[0]->type != WEFT_FLOAT32) return NULL;
  const view weights = conv_filter_view(l->graph, n);
  tensor constant;
  if (!view_constant(&weights, &constant)) return NULL;
  const tensor filter = conv_as_filter(&constant, n->options);
  if (!winograd_suits(n, &filter) || tiles_of(n, &filter) < LEAST_TILES) return NULL;
  candidate *c = candidate_of(l, &filter);
  if (c) {
    c->tiles += tiles_of(n, &filter);
    return NULL;
  }
  if (!(c = ARENA_NEW(l->graph->memory, candidate, 1))) return NULL;
  *c = (candidate){filter.data, 4.0 * (double)tensor_bytes(&filter), tiles_of(n, &filter), index};
  if (map_put(&l->derived_constants, &c->taps, sizeof c->taps, c)) return c;
  graph_try(l->graph, WEFT_OUT_OF_MEMORY_ERROR);
  return NULL;
}

static double constant_bytes(const graph *g) {
  double bytes = 0;
  for (int i = 0; i < g->nodes.count; i++) {
    const value_list inputs = g->nodes.items[i]->inputs;
    for (int k = 0; k < inputs.count; k++) {
      const value *v = inputs.items[k];
      if (!v || !v->data) continue;
      bytes += (double)value_bytes(v) / (double)max_i64(v->uses, 1);
    }
  }
  return bytes;
}

static void spend_budget(lowering *l) {
  graph *g = l->graph;
  candidate **list = ARENA_NEW(g->memory, candidate *, g->nodes.count);
  if (!list) return;
  int count = 0;
  for (int i = 0; i < g->nodes.count; i++) {
    if ((list[count] = note_candidate(l, i))) count++;
  }
  qsort((void *)list, (size_t)count, sizeof *list, by_most_tiles);
  double left = FREE_BYTES + constant_bytes(g) / PART_OF_CONSTANTS;
  for (int i = 0; i < count; i++) {
    list[i]->is_chosen = list[i]->bytes <= left;
    if (list[i]->is_chosen) left -= list[i]->bytes;
  }
  if (!map_put(&l->derived_constants, spent, sizeof spent, (void *)list))
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
}

bool winograd_stores_points(lowering *l, const node *n, const tensor *filter) {
  if (tiles_of(n, filter) < LEAST_TILES) return false;
  if (!map_get(&l->derived_constants, spent, sizeof spent)) spend_budget(l);
  const candidate *c = candidate_of(l, filter);
  return c && c->is_chosen;
}
