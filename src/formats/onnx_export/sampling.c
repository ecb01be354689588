/* Writing the operators that read images at places that are data. */
#include "graph/ops/sampling.h"

#include "formats/onnx_export/writer.h"

/* GridSample's grid has the input's rank, and runs from -1 to 1. */
static bool translate_grid_sample(graph *g, const node *n, value **out_values) {
  grid_sample_options options = *(const grid_sample_options *)n->options;
  value *x = n->inputs.items[0], *grid = n->inputs.items[1];
  if (options.units != GRID_PIXELS && grid->rank == x->rank) return false;
  int axes = x->rank - 2;
  dim sizes[MAX_RANK],
      shape[MAX_RANK] = {grid->shape[0], dim_product(g->dims, grid->shape + 1, grid->rank - 2)};
  for (int i = 0; i < axes; i++) {
    sizes[i] = x->shape[x->rank - 1 - i];
    shape[2 + i] = i + 1 < axes ? 1 : axes;
  }
  if (options.units == GRID_PIXELS) {
    value *one = scalar_like(g, grid, 1);
    value *extent = op_cast(g, int_vector(g, WEFT_INT64, (int_list){axes, sizes}), grid->type);
    grid = op_sub(g, op_div(g, op_add(g, op_add(g, grid, grid), one), extent), one);
    options.units = GRID_EDGES;
  }
  value *y =
      graph_op(g, n->op, VALUES(x, op_reshape(g, grid, (int_list){x->rank, shape})), &options);
  return replace_with(out_values, op_reshape(g, y, shape_of(n->outputs.items[0])));
}

static void write_grid_sample(onnx_writer *w, const node *n) {
  const grid_sample_options *o = n->options;
  finish(w, names_of(w, n->inputs),
         ATTRIBUTES(STRING_ATTRIBUTE("mode", onnx_interpolations[o->mode]),
                    STRING_ATTRIBUTE("padding_mode", onnx_grid_paddings[o->outside]),
                    INT_ATTRIBUTE("align_corners", o->units == GRID_CORNERS)));
}

static void write_roi_pool(onnx_writer *w, const node *n) {
  const roi_pool_options *o = n->options;
  const value *batches = n->inputs.items[2];
  data_type type = n->inputs.items[0]->type;
  const char *input = operand(w, 0),
             *regions = emit_cast(w, operand(w, 1), n->inputs.items[1]->type, type);
  if (o->mode == REGION_MAX_OF_PIXELS) {
    const char *column =
        emit_cast(w, reshaped(w, batches, INTS(batches->shape[0], 1)), batches->type, type);
    const char *rows =
        emit(w, "Concat", NAMES(column, regions), ATTRIBUTES(INT_ATTRIBUTE("axis", 1)));
    finish_as(w, "MaxRoiPool", NAMES(input, rows),
              ATTRIBUTES(INTS_ATTRIBUTE("pooled_shape", INTS(o->height, o->width)),
                         REAL_ATTRIBUTE("spatial_scale", o->scale)));
    return;
  }
  finish(w, NAMES(input, regions, emit_cast(w, operand(w, 2), batches->type, WEFT_INT64)),
         ATTRIBUTES(
             INT_ATTRIBUTE("output_height", o->height), INT_ATTRIBUTE("output_width", o->width),
             STRING_ATTRIBUTE("mode", o->mode == REGION_MAX ? "max" : "avg"),
             REAL_ATTRIBUTE("spatial_scale", o->scale), INT_ATTRIBUTE("sampling_ratio", o->samples),
             STRING_ATTRIBUTE("coordinate_transformation_mode",
                              o->half_pixel ? "half_pixel" : "output_half_pixel")));
}

const export_def sampling_exports[] = {
    {OP_GRID_SAMPLE, "GridSample", EXPORT_REALS, write_grid_sample, translate_grid_sample},
    {OP_ROI_POOL, "RoiAlign", EXPORT_REALS, write_roi_pool},
    {OP_COUNT},
};
