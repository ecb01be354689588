#include "graph/ops/window.h"

#include "graph/decompose.h"
#include "graph/ops/rules.h"

/* Bounds every stride, dilation, padding and window, so kernels can multiply any two. */
#define MAX_EXTENT INT32_MAX
enum { MAX_SPATIAL_AXES = 3 };

/* The sizes of an image, or of a filter, whatever its layout. */
typedef struct {
  dim outer;    /* the batch; a filter's "o" */
  dim channels; /* a filter's "i" */
  int axes;
  dim spatial[MAX_SPATIAL_AXES];
} image_shape;

static const char *const input_layouts[] = {"nchw", "nhwc", NULL};
static const char *const filter_layouts[] = {"oihw", "hwio", "ohwi", "ihwo", NULL};
static const char *const transposed_layouts[] = {"iohw", "hwoi", "ohwi", NULL};

/* `layout` is one of the names above, where "hw" stands for all of the spatial axes. */
static image_shape read_shape(const value *v, const char *layout) {
  image_shape shape = {.axes = v->rank - 2};
  const dim *next = v->shape;
  for (const char *letter = layout; *letter; letter++) {
    if (*letter == 'n' || *letter == 'o') shape.outer = *next++;
    if (*letter == 'c' || *letter == 'i') shape.channels = *next++;
    if (*letter == 'h')
      for (int i = 0; i < shape.axes; i++) shape.spatial[i] = *next++;
  }
  return shape;
}

static void add_image_output(graph *g, node *n, data_type type, const image_shape *image,
                             input_layout layout) {
  dim shape[MAX_SPATIAL_AXES + 2] = {image->outer};
  shape[layout == LAYOUT_NCHW ? 1 : image->axes + 1] = image->channels;
  for (int i = 0; i < image->axes; i++) {
    graph_require_at_least(g, image->spatial[i], 1, "the output's size on a spatial axis");
    shape[(layout == LAYOUT_NCHW ? 2 : 1) + i] = image->spatial[i];
  }
  node_add_output(g, n, type, image->axes + 2, shape);
}

static bool check_list(graph *g, const char *name, int_list list, int count, int64_t low) {
  return rule_length(g, name, list, count) && rule_items(g, name, list, low, MAX_EXTENT);
}

static bool check_geometry(graph *g, int axes, int_list *padding, int_list *strides,
                           int_list *dilations, int64_t least_padding) {
  return rule_default_list(g, padding, 2 * axes, 0, 0) &&
         check_list(g, "padding", *padding, 2 * axes, least_padding) &&
         rule_default_list(g, strides, axes, 1, 0) && check_list(g, "strides", *strides, axes, 1) &&
         rule_default_list(g, dilations, axes, 1, 0) &&
         check_list(g, "dilations", *dilations, axes, 1);
}

/* The span of a dilated window on one axis, less that axis's padding. */
static dim window_overhang(graph *g, dim window, int axis, int_list padding, int_list dilations) {
  dim_table *t = g->dims;
  graph_require_at_least(g, window, 1, "the window's size");
  dim span = dim_add(t, dim_mul(t, dim_sub(t, window, 1), dilations.items[axis]), 1);
  if (dim_is_static(span)) rule_range(g, "the dilated window's size", span, 1, MAX_EXTENT);
  const dim *pair = &padding.items[(ptrdiff_t)2 * axis];
  return dim_sub(t, span, dim_add(t, pair[0], pair[1]));
}

static dim window_count(graph *g, dim size, dim overhang, dim stride, rounding_mode rounding) {
  dim travel = dim_sub(g->dims, size, overhang);
  dim steps = rounding == ROUNDING_CEIL ? dim_ceil_div(g->dims, travel, stride)
                                        : dim_floor_div(g->dims, travel, stride);
  return dim_add(g->dims, steps, 1);
}

/* A pool whose window may reach beyond its input has the size max(count, 1). The next three
 * functions keep that provably equal to the size of a strided convolution beside it, as fusions
 * need. */

/* The count of whole windows. Where a size of 1 has none, max(size, 1) has as many as `size`, or
 * both have none, so this looks through that maximum. */
static dim whole_windows(graph *g, dim size, dim overhang, dim stride) {
  const dim_expression *e = dim_lookup(g->dims, size);
  if (e && e->kind == DIM_MAX && e->operands[1] == 1 && dim_low(g->dims, overhang) > 1) {
    size = e->operands[0];
  }
  return window_count(g, size, overhang, stride, ROUNDING_FLOOR);
}

/* A convolution needs a whole window, so it may use a pool's form of its size if there is one. */
static dim conv_size(graph *g, dim size, dim overhang, dim stride) {
  if (stride == 1) return window_count(g, size, overhang, stride, ROUNDING_FLOOR);
  const dim count = whole_windows(g, size, overhang, stride);
  if (!dim_has_max(g->dims, count, 1)) return count;
  graph_require_at_least(g, count, 1, "the output's size on a spatial axis");
  return dim_max(g->dims, count, 1);
}

dim pool_clipped_size(graph *g, dim size, dim overhang, dim stride) {
  const dim count = whole_windows(g, size, overhang, stride);
  /* No window is clipped if any input holds one, or if an earlier node needs a whole one. */
  const bool is_whole = dim_high(g->dims, overhang) <= 1 ||
                        (graph_requires_at_least(g, count, 1) && !dim_has_max(g->dims, count, 1));
  return is_whole ? count : dim_max(g->dims, count, 1);
}

/* Gives the number of output channels. */
static dim add_conv_output(graph *g, node *n, data_type type) {
  conv_options *options = n->options;
  image_shape image = read_shape(n->inputs.items[0], input_layouts[options->layout]);
  image_shape filter = read_shape(n->inputs.items[1], filter_layouts[options->filter_layout]);
  if (!check_geometry(g, image.axes, &options->padding, &options->strides, &options->dilations,
                      0) ||
      !rule_range(g, "groups", options->groups, 1, MAX_EXTENT))
    return 0;
  graph_require_equal(g, image.channels, dim_mul(g->dims, filter.channels, options->groups),
                      "the number of input channels");
  rule_divides(g, filter.outer, options->groups, "the number of output channels");
  image.channels = filter.outer;
  for (int i = 0; i < image.axes; i++) {
    dim overhang = window_overhang(g, filter.spatial[i], i, options->padding, options->dilations);
    image.spatial[i] = conv_size(g, image.spatial[i], overhang, options->strides.items[i]);
  }
  add_image_output(g, n, type, &image, options->layout);
  return image.channels;
}

static void infer_conv(graph *g, node *n) {
  dim channels = add_conv_output(g, n, n->inputs.items[0]->type);
  rule_shape(g, n, 2, INTS(channels));
}

static void infer_conv_integer(graph *g, node *n) {
  const value *input = n->inputs.items[0], *filter = n->inputs.items[1];
  if (filter->rank != input->rank)
    graph_fail(g, WEFT_TYPE_ERROR, "filter has rank %d, expected %d", filter->rank, input->rank);
  if (!rule_byte_operand(g, n, 0, 2) || !rule_byte_operand(g, n, 1, 3)) return;
  dim channels = add_conv_output(g, n, WEFT_INT32);
  const value *input_zero = rule_operand(n, 2), *filter_zero = rule_operand(n, 3);
  if (input_zero)
    graph_require_equal(g, value_count(g, input_zero), 1, "the size of inputZeroPoint");
  if (filter_zero && value_count(g, filter_zero) != 1)
    graph_require_equal(g, value_count(g, filter_zero), channels, "the size of filterZeroPoint");
}

/* The output's shape before `output_padding` or `output_sizes`. */
static image_shape transposed_extent(graph *g, const node *n) {
  const conv_transpose_options *options = n->options;
  dim_table *t = g->dims;
  image_shape image = read_shape(n->inputs.items[0], input_layouts[options->layout]);
  image_shape filter = read_shape(n->inputs.items[1], transposed_layouts[options->filter_layout]);
  graph_require_equal(g, image.channels, filter.channels, "the number of input channels");
  rule_divides(g, image.channels, options->groups, "the number of input channels");
  image.channels = dim_mul(t, filter.outer, options->groups);
  for (int i = 0; i < image.axes; i++) {
    dim travel = dim_mul(t, dim_sub(t, image.spatial[i], 1), options->strides.items[i]);
    image.spatial[i] = dim_add(
        t, travel, window_overhang(g, filter.spatial[i], i, options->padding, options->dilations));
  }
  return image;
}

static void infer_conv_transpose(graph *g, node *n) {
  conv_transpose_options *options = n->options;
  int_list sizes = options->output_sizes;
  int axes = n->inputs.items[0]->rank - 2;
  if (!check_geometry(g, axes, &options->padding, &options->strides, &options->dilations,
                      -MAX_EXTENT) ||
      !rule_default_list(g, &options->output_padding, axes, 0, 0) ||
      !check_list(g, "outputPadding", options->output_padding, axes, 0) ||
      (sizes.items && !check_list(g, "outputSizes", sizes, axes, 1)) ||
      !rule_range(g, "groups", options->groups, 1, MAX_EXTENT))
    return;
  image_shape image = transposed_extent(g, n);
  for (int i = 0; i < axes; i++)
    image.spatial[i] = sizes.items
                           ? sizes.items[i]
                           : dim_add(g->dims, image.spatial[i], options->output_padding.items[i]);
  rule_shape(g, n, 2, INTS(image.channels));
  add_image_output(g, n, n->inputs.items[0]->type, &image, options->layout);
}

static void check_conv_transpose(graph *g, const node *n) {
  const conv_transpose_options *options = n->options;
  image_shape least = transposed_extent(g, n);
  image_shape output = read_shape(n->outputs.items[0], input_layouts[options->layout]);
  const char *what =
      options->output_sizes.items ? "what outputSizes adds to the computed size" : "outputPadding";
  for (int i = 0; i < least.axes; i++) {
    dim added = dim_sub(g->dims, output.spatial[i], least.spatial[i]);
    if (dim_is_static(added)) rule_range(g, what, added, 0, options->strides.items[i] - 1);
  }
}

static image_shape pooled_shape(graph *g, const node *n, rounding_mode rounding) {
  const pool_options *options = n->options;
  image_shape image = read_shape(n->inputs.items[0], input_layouts[options->layout]);
  for (int i = 0; i < image.axes; i++) {
    dim overhang =
        window_overhang(g, options->window.items[i], i, options->padding, options->dilations);
    const dim size = image.spatial[i], stride = options->strides.items[i];
    image.spatial[i] = window_count(g, size, overhang, stride, rounding);
    if (rounding == ROUNDING_CEIL || dim_is_static(size) || stride == 1 ||
        dim_high(g->dims, overhang) <= 1 || !dim_is_static(options->window.items[i])) {
      continue;
    }
    /* An extension: a dynamic size may fall short of the window by less than a stride, and then
     * has one clipped window. */
    graph_require_at_least(g, window_count(g, size, overhang, stride, ROUNDING_CEIL), 1,
                           "the output's size on a spatial axis");
    image.spatial[i] = pool_clipped_size(g, size, overhang, stride);
  }
  return image;
}

static image_shape checked_pooled_shape(graph *g, node *n) {
  pool_options *options = n->options;
  int_list sizes = options->output_sizes;
  image_shape image = read_shape(n->inputs.items[0], input_layouts[options->layout]);
  if (!options->window.items)
    options->window = rule_copy_list(g, (int_list){image.axes, image.spatial});
  if (!check_list(g, "windowDimensions", options->window, image.axes, 1) ||
      !check_geometry(g, image.axes, &options->padding, &options->strides, &options->dilations,
                      0) ||
      (sizes.items && !check_list(g, "outputSizes", sizes, image.axes, 1)))
    return image;
  image = pooled_shape(g, n, sizes.items ? ROUNDING_CEIL : options->rounding);
  for (int i = 0; sizes.items && i < image.axes; i++) {
    graph_require_at_least(g, image.spatial[i], sizes.items[i],
                           "the number of windows that outputSizes can have");
    image.spatial[i] = sizes.items[i];
  }
  return image;
}

static void infer_pool(graph *g, node *n) {
  const image_shape image = checked_pooled_shape(g, n);
  if (graph_failed(g)) return;
  add_image_output(g, n, n->inputs.items[0]->type, &image, ((pool_options *)n->options)->layout);
}

static void infer_pool_indices(graph *g, node *n) {
  const image_shape image = checked_pooled_shape(g, n);
  if (graph_failed(g)) return;
  ((pool_options *)n->options)->output_sizes =
      rule_copy_list(g, (int_list){image.axes, image.spatial});
  add_image_output(g, n, WEFT_INT64, &image, LAYOUT_NCHW);
}

dim col2im_position_count(graph *g, const pool_options *o, int axis) {
  const dim overhang = window_overhang(g, o->window.items[axis], axis, o->padding, o->dilations);
  return window_count(g, o->output_sizes.items[axis], overhang, o->strides.items[axis],
                      ROUNDING_FLOOR);
}

static void infer_col2im(graph *g, node *n) {
  pool_options *o = n->options;
  const value *columns = n->inputs.items[0];
  const int axes = o->output_sizes.count;
  if (!rule_range(g, "the image's number of axes", axes, 1, MAX_RANK / 2) ||
      !check_list(g, "outputSizes", o->output_sizes, axes, 0) ||
      !check_list(g, "windowDimensions", o->window, axes, 1) ||
      !check_geometry(g, axes, &o->padding, &o->strides, &o->dilations, 0))
    return;
  const dim taps = dim_product(g->dims, o->window.items, axes);
  dim shape[MAX_RANK] = {columns->shape[0], dim_floor_div(g->dims, columns->shape[1], taps)};
  dim positions = 1;
  for (int i = 0; i < axes; i++) {
    const dim count = col2im_position_count(g, o, i);
    graph_require_at_least(g, count, 0, "the number of windows on an axis");
    graph_require_at_least(g, o->output_sizes.items[i], 0, "a size of the image");
    positions = dim_mul(g->dims, positions, count);
    shape[2 + i] = o->output_sizes.items[i];
  }
  graph_require_equal(g, columns->shape[1], dim_mul(g->dims, shape[1], taps),
                      "the length of a column");
  graph_require_equal(g, columns->shape[2], positions, "the number of columns");
  node_add_output(g, n, columns->type, axes + 2, shape);
}

/* WebNN's `outputSizes` are both rounded down or both rounded up. */
static void check_pool(graph *g, const node *n) {
  const dim *sizes = ((const pool_options *)n->options)->output_sizes.items;
  if (!sizes) return;
  image_shape down = pooled_shape(g, n, ROUNDING_FLOOR), up = pooled_shape(g, n, ROUNDING_CEIL);
  if (!dim_is_static(down.spatial[0]) || !dim_is_static(down.spatial[1])) return;
  if (sizes[0] == down.spatial[0] && sizes[1] == down.spatial[1]) return;
  if (sizes[0] == up.spatial[0] && sizes[1] == up.spatial[1]) return;
  graph_fail(g, WEFT_TYPE_ERROR, "outputSizes is %s, expected %s or %s",
             graph_shape_text(g, 2, sizes), graph_shape_text(g, 2, down.spatial),
             graph_shape_text(g, 2, up.spatial));
}

#define GEOMETRY(options)                                                \
  {"padding", OPTION_INTS, offsetof(options, padding), OPTION_SYMBOLIC}, \
      {"strides", OPTION_INTS, offsetof(options, strides)}, {            \
    "dilations", OPTION_INTS, offsetof(options, dilations)               \
  }
#define FILTERING(options, layouts)                                                             \
  {"groups", OPTION_INT, offsetof(options, groups), 0, 1},                                      \
      {"inputLayout", OPTION_ENUM, offsetof(options, layout), 0, LAYOUT_NCHW, input_layouts}, { \
    "filterLayout", OPTION_ENUM, offsetof(options, filter_layout), 0, 0, layouts                \
  }

static const option_def conv_fields[] = {
    GEOMETRY(conv_options), FILTERING(conv_options, filter_layouts), {0}};

static const option_def conv_transpose_fields[] = {
    GEOMETRY(conv_transpose_options),
    {"outputPadding", OPTION_INTS, offsetof(conv_transpose_options, output_padding)},
    {"outputSizes", OPTION_INTS, offsetof(conv_transpose_options, output_sizes), OPTION_SYMBOLIC},
    FILTERING(conv_transpose_options, transposed_layouts),
    {0},
};

static const option_def pool_fields[] = {
    {"windowDimensions", OPTION_INTS, offsetof(pool_options, window), OPTION_SYMBOLIC},
    GEOMETRY(pool_options),
    {"layout", OPTION_ENUM, offsetof(pool_options, layout), 0, LAYOUT_NCHW, input_layouts},
    {"outputShapeRounding", OPTION_ENUM, offsetof(pool_options, rounding), 0, ROUNDING_FLOOR,
     CHOICES("floor", "ceil")},
    {"outputSizes", OPTION_INTS, offsetof(pool_options, output_sizes), OPTION_SYMBOLIC},
    {"countPadding", OPTION_BOOL, offsetof(pool_options, count_padding), OPTION_EXTENSION},
    {0},
};

static const option_def channels_first_fields[] = {
    {"windowDimensions", OPTION_INTS, offsetof(pool_options, window), OPTION_SYMBOLIC},
    GEOMETRY(pool_options),
    {"outputSizes", OPTION_INTS, offsetof(pool_options, output_sizes), OPTION_SYMBOLIC},
    {0},
};

#define FILTERED(rank)                                             \
  OPERANDS({"input", TYPES_FLOAT, RANK(rank)},                     \
           {"filter", TYPES_FLOAT, RANK(rank), OPERAND_SAME_TYPE}, \
           {"bias", TYPES_FLOAT, RANK(1), OPTIONAL_SAME_TYPE})
#define CONV(id, name, rank)                                                    \
  {                                                                             \
    id, name, FILTERED(rank), conv_fields, sizeof(conv_options), infer_conv, 0, \
        ONE_OUTPUT(TYPES_FLOAT, RANK(rank))                                     \
  }
#define CONV_TRANSPOSE(id, name, rank, check)                                        \
  {                                                                                  \
    id, name, FILTERED(rank), conv_transpose_fields, sizeof(conv_transpose_options), \
        infer_conv_transpose, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(rank)), check          \
  }
#define POOL(id, name, types, rank, check)                                                    \
  {                                                                                           \
    id, name, ONE_INPUT(types, RANK(rank)), pool_fields, sizeof(pool_options), infer_pool, 0, \
        ONE_OUTPUT(types, RANK(rank)), check                                                  \
  }

const op_def window_ops[] = {
    CONV(OP_CONV2D, "conv2d", 4),
    CONV(OP_CONV3D, "conv3d", 5),
    CONV_TRANSPOSE(OP_CONV_TRANSPOSE2D, "convTranspose2d", 4, check_conv_transpose),
    CONV_TRANSPOSE(OP_CONV_TRANSPOSE3D, "convTranspose3d", 5, NULL),
    {OP_CONV_INTEGER, "convInteger",
     OPERANDS({"input", TYPES_BYTE, 4, 5}, {"filter", TYPES_BYTE, 4, 5},
              {"inputZeroPoint", TYPES_BYTE, ANY_RANK, OPERAND_OPTIONAL},
              {"filterZeroPoint", TYPES_BYTE, ANY_RANK, OPERAND_OPTIONAL}),
     conv_fields, sizeof(conv_options), infer_conv_integer, 0,
     ONE_OUTPUT(TYPE_BIT(WEFT_INT32), 4, 5)},
    POOL(OP_AVERAGE_POOL2D, "averagePool2d", TYPES_FLOAT, 4, check_pool),
    POOL(OP_L2_POOL2D, "l2Pool2d", TYPES_FLOAT, 4, check_pool),
    POOL(OP_MAX_POOL2D, "maxPool2d", TYPES_ANY, 4, check_pool),
    POOL(OP_AVERAGE_POOL3D, "averagePool3d", TYPES_FLOAT, 5, NULL),
    POOL(OP_MAX_POOL3D, "maxPool3d", TYPES_ANY, 5, NULL),
    {OP_MAX_POOL_INDICES, "maxPoolIndices", OPERANDS({"input", TYPES_ANY, 4, 5}),
     channels_first_fields, sizeof(pool_options), infer_pool_indices, 0,
     ONE_OUTPUT(TYPE_BIT(WEFT_INT64), 4, 5), .decompose = decompose_max_pool_indices},
    {OP_COL2IM, "col2im", ONE_INPUT(TYPES_ANY, RANK(3)), channels_first_fields,
     sizeof(pool_options), infer_col2im, 0, ONE_OUTPUT(TYPES_ANY, RANK_FROM(3)),
     .decompose = decompose_col2im},
    {0},
};
