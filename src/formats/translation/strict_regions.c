/* RoiAlign with a fixed number of samples, as one gather of all the pixels that they touch. */
#include "formats/translation/strict.h"
#include "graph/ops/sampling.h"

/* The two pixels of each sample along one axis, and their shares. Both are [regions, cells,
 * 2 * samples]. A sample that misses the image reads the pixel after the last, where a 0 lies. */
typedef struct {
  value *pixels, *weights;
} taps;

/* [regions, cells, samples]. `axis` is 0 for the height and 1 for the width. */
static value *sample_places(graph *g, const roi_pool_options *o, value *regions, int axis) {
  const dim cells = axis ? o->width : o->height;
  value *start = op_slice_axis(g, regions, 2, 1 - axis, 1);
  value *extent = op_sub(g, op_slice_axis(g, regions, 2, 3 - axis, 1), start);
  if (!o->half_pixel) extent = op_max(g, extent, scalar_like(g, extent, 1));
  value *cell = op_div(g, extent, scalar_like(g, extent, (double)cells));
  value *before = op_mul(g, op_unsqueeze(g, op_iota(g, WEFT_FLOAT32, cells), 1), cell);
  value *within = op_mul(g, add_number(g, op_iota(g, WEFT_FLOAT32, o->samples), 0.5), cell);
  within = op_div(g, within, scalar_like(g, within, (double)o->samples));
  return op_add(g, op_add(g, start, before), within);
}

/* Within a pixel of the image, a sample lies on its border. */
static taps taps_at(graph *g, value *places, double size) {
  value *is_near = op_equal(g, places, op_clamp(g, places, -1, size));
  value *beyond = scalar_like(g, places, size);
  value *x = op_where(g, is_near, op_clamp(g, places, 0, size - 1), beyond);
  value *below = op_floor(g, x), *share = op_sub(g, x, below);
  value *above = op_where(g, is_near, op_clamp(g, add_number(g, below, 1), 0, size - 1), beyond);
  value *pixels = op_cast(g, op_concat(g, VALUES(below, above), 2), WEFT_INT32);
  return (taps){pixels, op_concat(g, VALUES(op_sub(g, scalar_like(g, x, 1), share), share), 2)};
}

/* `op` on each pair of a row's tap and a column's, as [regions, cells, pairs]. */
static value *cross(graph *g, op_id op, value *rows, value *columns) {
  if (graph_failed(g)) return rows;
  const dim regions = rows->shape[0], height = rows->shape[1], width = columns->shape[1];
  const dim count = rows->shape[2];
  rows = op_reshape(g, rows, INTS(regions, height, 1, count, 1));
  columns = op_reshape(g, columns, INTS(regions, 1, width, 1, count));
  return op_reshape(g, op_binary(g, op, rows, columns),
                    INTS(regions, height * width, count * count));
}

bool translate_regions(graph *g, const node *n, value **out_values) {
  const roi_pool_options *o = n->options;
  value *x = n->inputs.items[0], *regions = op_cast(g, n->inputs.items[1], WEFT_FLOAT32);
  const dim lines = x->shape[2] + 1, line = x->shape[3] + 1;
  regions = add_number(g, mul_number(g, regions, o->scale), o->half_pixel ? -0.5 : 0);
  regions = op_unsqueeze(g, regions, 1);
  const taps rows = taps_at(g, sample_places(g, o, regions, 0), (double)x->shape[2]);
  const taps columns = taps_at(g, sample_places(g, o, regions, 1), (double)x->shape[3]);
  value *images = op_along_axis(g, op_cast(g, n->inputs.items[2], WEFT_INT32), 0, 3);
  value *starts = op_add(g, mul_number(g, images, (double)lines), rows.pixels);
  value *places = cross(g, OP_ADD, mul_number(g, starts, (double)line), columns.pixels);
  value *weights = op_unsqueeze(g, cross(g, OP_MUL, rows.weights, columns.weights), 3);

  value *table = op_transpose(g, x, INTS(0, 2, 3, 1));
  table = graph_op(g, OP_PAD, VALUES(table), &(pad_options){INTS(0, 0, 0, 0), INTS(0, 1, 1, 0)});
  table = op_reshape(g, table, INTS(dim_mul(g->dims, x->shape[0], lines * line), x->shape[1]));
  /* ONNX's maximum is over the weighted pixels, and not over the samples. */
  const bool is_max = o->mode == REGION_MAX;
  if (!is_max) weights = mul_number(g, weights, 1 / (double)(o->samples * o->samples));
  value *y = op_mul(g, op_cast(g, op_gather(g, table, places, 0), WEFT_FLOAT32), weights);
  y = op_reduce(g, is_max ? OP_REDUCE_MAX : OP_REDUCE_SUM, y, INTS(2), false);
  y = op_reshape(g, op_swap_axes(g, y, 1, 2), shape_of(n->outputs.items[0]));
  return replace_with(out_values, op_cast(g, y, x->type));
}
