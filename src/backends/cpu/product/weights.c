#include "backends/cpu/product/weights.h"

#include <string.h>

#include "graph/ops/window.h"

/* Floats in a part: the source's pages are resident only while their part is packed. */
enum { PART_SIZE = 1 << 18, ROWS_AT_ONCE = 16, STAGED_ROWS = 144 };

static int64_t best_vectors(const cpu_kernels *kernels, int64_t columns) {
  int64_t total = max_i64(ceil_div(columns, kernels->lanes), 1);
  int64_t vectors = min_i64(kernels->gemm->vectors, total);
  /* Panels of three are nearly as fast, and better than ending on a narrow one. */
  return total % vectors != 0 && total % 3 == 0 && total < 32 ? 3 : vectors;
}

weight_layout weight_layout_of(const cpu_kernels *kernels, int64_t depth, int64_t columns,
                               int vectors) {
  int64_t width = (vectors ? vectors : best_vectors(kernels, columns)) * kernels->lanes;
  return (weight_layout){
      kernels->gemm, kernels->lanes,          depth, columns, round_up(columns, kernels->lanes),
      width,         ceil_div(columns, width)};
}

tensor weights_matrix(const void *data, int64_t depth, int64_t columns, int64_t depth_stride,
                      int64_t column_stride) {
  return (tensor){WEFT_FLOAT32,
                  FILTER_RANK,
                  {1, columns, 1, 1, depth},
                  {0, column_stride, 0, 0, depth_stride},
                  (void *)data};
}

tensor conv_as_filter(const tensor *weights, const void *options) {
  int64_t groups = ((const conv_options *)options)->groups, columns = weights->shape[0] / groups;
  const int64_t *size = weights->shape, *stride = weights->strides;
  const int x = weights->rank - 2, y = size[x - 1] == 1 ? 1 : x - 1;
  return (tensor){WEFT_FLOAT32,
                  FILTER_RANK,
                  {groups, columns, tensor_span(weights, 1, x), size[x], size[x + 1]},
                  {columns * stride[0], stride[0], stride[y], stride[x], stride[x + 1]},
                  weights->data};
}

tensor conv_as_one_matrix(const tensor *weights, const void *options) {
  (void)options;
  return conv_as_filter(weights, &(conv_options){.groups = 1});
}

static void *element(const tensor *t, int64_t offset) {
  return (char *)t->data + offset * (int64_t)sizeof(float);
}

static tensor narrowed(tensor t, int axis, int64_t start, int64_t size) {
  t.data = element(&t, start * t.strides[axis]);
  t.shape[axis] = min_i64(size, t.shape[axis] - start);
  return t;
}

/* Whether each channel's taps lie together. */
static bool is_channels_first(const tensor *t) {
  return t->strides[FILTER_WIDTH] == 1 &&
         t->strides[FILTER_CHANNELS] == t->shape[FILTER_HEIGHT] * t->shape[FILTER_WIDTH] &&
         (t->shape[FILTER_HEIGHT] == 1 || t->strides[FILTER_HEIGHT] == t->shape[FILTER_WIDTH]);
}

static int64_t row_of_tap(depth_order order, int64_t tap) {
  return tap / order.plane_taps * order.plane + tap % order.plane_taps * order.tap;
}

/* Several channels' taps are transposed as one run, and their rows are
 * then dealt out to the taps. */
static void pack_channels_first(const weight_layout *w, const tensor *t, int64_t width,
                                depth_order order, float *to) {
  _Alignas(MEMORY_ALIGNMENT) float rows[STAGED_ROWS * GEMM_MAX_WIDTH];
  const int64_t taps = t->strides[FILTER_CHANNELS], channels = t->shape[FILTER_CHANNELS];
  for (int64_t first = 0, count; first < channels; first += count) {
    count = min_i64(STAGED_ROWS / taps, channels - first);
    w->kernels->pack(element(t, first * taps), 1, t->strides[FILTER_COLUMNS], count * taps,
                     t->shape[FILTER_COLUMNS], rows, width, width);
    for (int64_t tap = 0; tap < taps; tap++) {
      w->kernels->pack(rows + tap * width, taps * width, 1, count, width,
                       to + (row_of_tap(order, tap) + first * order.channel) * width, width,
                       order.channel * width);
    }
  }
}

static void pack_taps(const weight_layout *w, const tensor *t, int64_t width, depth_order order,
                      float *to) {
  for (int64_t tap = 0; tap < t->shape[FILTER_HEIGHT] * t->shape[FILTER_WIDTH]; tap++) {
    w->kernels->pack(element(t, tensor_offset(t, FILTER_HEIGHT, FILTER_CHANNELS, tap)),
                     t->strides[FILTER_CHANNELS], t->strides[FILTER_COLUMNS],
                     t->shape[FILTER_CHANNELS], t->shape[FILTER_COLUMNS],
                     to + row_of_tap(order, tap) * width, width, order.channel * width);
  }
}

void weights_pack_panel_in_order(const weight_layout *w, const tensor *filter, int64_t panel,
                                 depth_order order, float *packed) {
  const tensor t = narrowed(*filter, FILTER_COLUMNS, panel * w->width, w->width);
  const int64_t width = weights_panel_width(w, panel);
  const int64_t taps = t.shape[FILTER_HEIGHT] * t.shape[FILTER_WIDTH];
  float *to = packed + weights_panel_offset(w, panel);
  if (taps <= 1 || taps > STAGED_ROWS || !is_channels_first(&t)) {
    pack_taps(w, &t, width, order, to);
  } else if (order.channel == taps && order.plane_taps == taps) { /* the order that it lies in */
    w->kernels->pack(t.data, 1, t.strides[FILTER_COLUMNS], taps * t.shape[FILTER_CHANNELS],
                     t.shape[FILTER_COLUMNS], to, width, width);
  } else {
    pack_channels_first(w, &t, width, order, to);
  }
}

/* In the order tap, channel. */
static void pack_panel(const weight_layout *w, const tensor *filter, int64_t panel, float *packed) {
  const depth_order by_tap = {1, filter->shape[FILTER_CHANNELS], 0, 1};
  weights_pack_panel_in_order(w, filter, panel, by_tap, packed);
}

/* Whether the filter is stored depth first, so that a range of it has a piece of every panel. */
static bool parts_by_depth(const weight_layout *w, const tensor *filter) {
  return filter->shape[FILTER_CHANNELS] == w->depth &&
         filter->strides[FILTER_CHANNELS] > filter->strides[FILTER_COLUMNS];
}

/* Rows of depth, or panels, in a part. */
static int64_t part_length(const weight_layout *w, const tensor *filter) {
  int64_t unit = parts_by_depth(w, filter) ? w->columns : w->width * w->depth;
  return ceil_div(PART_SIZE, max_i64(unit, 1));
}

static int64_t parts_in_matrix(const weight_layout *w, const tensor *filter) {
  return ceil_div(parts_by_depth(w, filter) ? w->depth : w->panels, part_length(w, filter));
}

int64_t weights_part_count(const weight_layout *w, const tensor *filter) {
  return filter->shape[FILTER_GROUPS] * parts_in_matrix(w, filter);
}

void weights_evict(const tensor *region, const value *source) {
  if (!source || !tensor_count(region)) return;
  int64_t first = 0, last = 0;
  for (int axis = 0; axis < region->rank; axis++) {
    int64_t reach = (region->shape[axis] - 1) * region->strides[axis];
    *(reach < 0 ? &first : &last) += reach;
  }
  value_evict(source, element(region, first), (size_t)(last - first + 1) * sizeof(float));
}

void constant_evict(const value *v) {
  if (!v) return;
  value_evict(v, v->data, value_bytes(v));
}

static void pack_rows(const weight_layout *w, const tensor *t, int64_t first_row, float *packed) {
  for (int64_t row = 0; row < t->shape[FILTER_CHANNELS]; row += ROWS_AT_ONCE) {
    for (int64_t panel = 0; panel < w->panels; panel++) {
      int64_t width = weights_panel_width(w, panel), column = panel * w->width;
      w->kernels->pack(
          element(t, row * t->strides[FILTER_CHANNELS] + column * t->strides[FILTER_COLUMNS]),
          t->strides[FILTER_CHANNELS], t->strides[FILTER_COLUMNS],
          min_i64(ROWS_AT_ONCE, t->shape[FILTER_CHANNELS] - row),
          min_i64(width, w->columns - column),
          packed + weights_panel_offset(w, panel) + (first_row + row) * width, width, width);
    }
  }
}

void weights_pack_part(const weight_layout *w, const tensor *filter, const value *source,
                       int64_t part, float *packed) {
  int64_t parts = parts_in_matrix(w, filter), length = part_length(w, filter);
  int64_t first = part % parts * length;
  tensor matrix = narrowed(*filter, FILTER_GROUPS, part / parts, 1), region;
  packed += part / parts * weights_size(w);
  if (parts_by_depth(w, filter)) {
    region = narrowed(matrix, FILTER_CHANNELS, first, length);
    pack_rows(w, &region, first, packed);
  } else {
    region = narrowed(matrix, FILTER_COLUMNS, first * w->width, length * w->width);
    for (int64_t panel = first; panel < min_i64(first + length, w->panels); panel++) {
      pack_panel(w, &matrix, panel, packed);
    }
  }
  weights_evict(&region, source);
}

void weights_pack_bias(const weight_layout *w, int64_t matrices, const void *bias, float *packed) {
  size_t bytes = (size_t)w->columns * sizeof(float);
  for (int64_t matrix = 0; matrix < matrices; matrix++) {
    float *to = packed + matrix * w->padded_columns;
    memset(to, 0, (size_t)w->padded_columns * sizeof(float));
    if (bias) memcpy(to, (const char *)bias + matrix * bytes, bytes);
  }
}
