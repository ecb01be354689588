#include "graph/ops/sampling.h"

#include "graph/decompose.h"
#include "graph/ops/rules.h"

static void infer_grid_sample(graph *g, node *n) {
  const value *input = n->inputs.items[0], *grid = n->inputs.items[1];
  graph_require_equal(g, grid->shape[grid->rank - 1], input->rank - 2, "the number of coordinates");
  dim shape[MAX_RANK] = {
      graph_require_equal(g, grid->shape[0], input->shape[0], "the grid's batch"), input->shape[1]};
  for (int i = 2; i < grid->rank; i++) shape[i] = grid->shape[i - 1];
  node_add_output(g, n, input->type, grid->rank, shape);
}

static void infer_roi_pool(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  const roi_pool_options *options = n->options;
  dim regions = n->inputs.items[1]->shape[0];
  rule_shape(g, n, 1, INTS(regions, 4));
  rule_shape(g, n, 2, INTS(regions));
  rule_range(g, "height", options->height, 1, INT32_MAX);
  rule_range(g, "width", options->width, 1, INT32_MAX);
  rule_range(g, "samples", options->samples, 0, INT16_MAX);
  node_add_output(g, n, input->type, 4,
                  (dim[]){regions, input->shape[1], options->height, options->width});
}

const op_def sampling_ops[] = {
    {OP_GRID_SAMPLE, "gridSample",
     OPERANDS({"input", TYPES_ANY, 3, 2 + MAX_SAMPLED_AXES}, {"grid", TYPES_FLOAT, RANK_FROM(2)}),
     OPTIONS({"mode", OPTION_ENUM, offsetof(grid_sample_options, mode), 0, INTERPOLATE_LINEAR,
              CHOICES("nearest-neighbor", "linear", "cubic")},
             {"outside", OPTION_ENUM, offsetof(grid_sample_options, outside), 0, OUTSIDE_ZEROS,
              CHOICES("zeros", "border", "reflection")},
             {"units", OPTION_ENUM, offsetof(grid_sample_options, units), 0, GRID_EDGES,
              CHOICES("edges", "corners", "pixels")}),
     sizeof(grid_sample_options), infer_grid_sample, 0, ONE_OUTPUT(TYPES_ANY, RANK_FROM(2)),
     .decompose = decompose_grid_sample},
    {OP_ROI_POOL, "roiPool",
     OPERANDS({"input", TYPES_FLOAT, RANK(4)}, {"regions", TYPES_FLOAT, RANK(2)},
              {"batchIndices", TYPES_INDEX, RANK(1)}),
     OPTIONS({"height", OPTION_INT, offsetof(roi_pool_options, height), 0, 1},
             {"width", OPTION_INT, offsetof(roi_pool_options, width), 0, 1},
             {"mode", OPTION_ENUM, offsetof(roi_pool_options, mode), 0, REGION_AVERAGE,
              CHOICES("average", "max", "max-of-pixels")},
             {"scale", OPTION_REAL, offsetof(roi_pool_options, scale), 0, 1},
             {"samples", OPTION_INT, offsetof(roi_pool_options, samples)},
             {"halfPixel", OPTION_BOOL, offsetof(roi_pool_options, half_pixel), 0, true}),
     sizeof(roi_pool_options), infer_roi_pool, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(4))},
    {0},
};
