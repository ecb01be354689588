/* The spellings outside WebNN that rustnn and webnn-graph's ONNX converter write. */
#include <string.h>

#include "base/integer.h"
#include "formats/translation/rules.h"
#include "formats/webnn/reader.h"

static value *read_alias(call *c, value *x) {
  (void)c;
  return x;
}

static value *read_shape(call *c, value *x) {
  return int_vector(c->graph, WEFT_INT64, shape_of(x));
}

static value *read_round(call *c, value *x) {
  return op_round_even(c->graph, x);
}

const op_def *foreign_row(const char *name) {
  if (!strcmp(name, "globalMaxPool")) return op_get(OP_MAX_POOL2D);
  return !strcmp(name, "globalAveragePool") ? op_get(OP_AVERAGE_POOL2D) : NULL;
}

static value *read_global_pool(call *c, value *x) {
  (void)x;
  return graph_result(c->graph, call_apply(c, foreign_row(c->op)), 0);
}

static unsigned axis_set(call *c, int_list axes, int rank) {
  unsigned set = 0;
  for (int i = 0; i < axes.count; i++) {
    dim axis = axes.items[i];
    if (axis >= 0 && axis < min_i64(rank, MAX_RANK) && !(set >> axis & 1)) {
      set |= 1U << axis;
    } else {
      reader_fail(c->reader, call_option(c, "axes"), "axes has %s, expected distinct axes below %d",
                  graph_dim_text(c->graph, axis), (int)min_i64(rank, MAX_RANK));
    }
  }
  return set;
}

static value *read_squeeze(call *c, value *x) {
  const item *axes = call_option(c, "axes");
  if (!axes && c->inputs.count > 1)
    return reader_fail(c->reader, NULL, "squeeze takes its axes as axes=[...], not as an operand");
  unsigned dropped =
      item_first(axes) ? axis_set(c, read_axes(c->reader, axes, x->rank, "axes"), x->rank) : 0;
  dim shape[MAX_RANK];
  int rank = 0;
  for (int axis = 0; axis < x->rank; axis++) {
    if (dropped >> axis & 1) {
      graph_require_equal(c->graph, x->shape[axis], 1, "the size of a squeezed axis");
    } else if (dropped || x->shape[axis] != 1) {
      shape[rank++] = x->shape[axis];
    }
  }
  return op_reshape(c->graph, x, (int_list){rank, shape});
}

static value *read_unsqueeze(call *c, value *x) {
  const item *axes = call_option(c, "axes");
  int rank = x->rank + (axes ? axes->count : 0);
  unsigned added = axis_set(c, read_axes(c->reader, axes, rank, "axes"), rank);
  if (rank > MAX_RANK)
    return reader_fail(c->reader, axes, "the rank would be %d, expected at most %d", rank,
                       MAX_RANK);
  dim shape[MAX_RANK];
  for (int axis = 0, from = 0; axis < rank; axis++)
    shape[axis] = added >> axis & 1 ? 1 : x->shape[from++];
  return op_reshape(c->graph, x, (int_list){rank, shape});
}

/* rustnn's expand with axes is an unsqueeze. If it has a shape too, its versions disagree about
 * which of the two counts. */
static value *read_expand(call *c, value *x) {
  const item *given = call_option(c, "newShape");
  if (!call_option(c, "axes")) return NULL;
  if (!item_first(call_option(c, "axes"))) {
    reader_expect(c->reader, call_option(c, "axes"), ITEM_ARRAY, "axes");
    return NULL;
  }
  x = read_unsqueeze(c, x);
  if (item_first(given) && !ints_equal(read_dims(c->reader, given, "newShape"), shape_of(x)))
    return reader_fail(c->reader, given, "newShape and axes give different shapes");
  return x;
}

static double real_option(const call *c, const char *name, double otherwise) {
  const item *given = call_option(c, name);
  if (!given || !reader_expect(c->reader, given, ITEM_NUMBER, name)) return otherwise;
  return number_real(given->number, otherwise);
}

/* rustnn's is x * hardSigmoid(x), with that operator's options. It writes them as float32. */
static value *read_hard_swish(call *c, value *x) {
  const alpha_beta_options options = {real_option(c, "alpha", 1.0 / 6),
                                      real_option(c, "beta", 0.5)};
  if ((float)options.alpha == 1.0F / 6 && options.beta == 0.5) return NULL;
  return op_mul(c->graph, x, graph_op(c->graph, OP_HARD_SIGMOID, VALUES(x), &options));
}

static bool has_joined_padding(const call *c) {
  return call_option(c, "padding") && !call_option(c, "beginningPadding") &&
         !call_option(c, "endingPadding") && !c->exact_options;
}

/* One list has the beginning of each axis, and then each ending. */
static value *read_joined_pad(call *c, value *x) {
  if (!has_joined_padding(c)) return NULL;
  const item *given = call_option(c, "padding");
  const int_list sizes = read_dims(c->reader, given, "padding");
  if (sizes.count != 2 * x->rank || !dims_are_static(sizes))
    return reader_fail(c->reader, given, "padding must be %d numbers", 2 * x->rank);
  arena *memory = c->reader->document->scratch;
  item *halves = item_new(memory, ITEM_OBJECT);
  item_set(halves, "beginningPadding", item_ints(memory, (int_list){x->rank, sizes.items}));
  item_set(halves, "endingPadding", item_ints(memory, (int_list){x->rank, sizes.items + x->rank}));
  c->exact_options = halves;
  return NULL;
}

/* A place on an axis as ONNX gives it, counted from the start and held to `low` to `high`. */
static dim clamp_place(dim_table *t, dim place, dim size, dim low, dim high) {
  if (dim_is_static(place)) place = clamp_i64(place, -MAX_ELEMENTS, MAX_ELEMENTS);
  return dim_min(t, dim_max(t, place < 0 ? dim_add(t, place, size) : place, low), high);
}

static value *slice_as_onnx(graph *g, value *x, int axis, dim start, dim end, dim step) {
  dim_table *t = g->dims;
  dim size = x->shape[axis], last = dim_sub(t, size, 1);
  dim starts[MAX_RANK] = {0}, sizes[MAX_RANK], strides[MAX_RANK];
  if (step < 0) {
    x = graph_op(g, OP_REVERSE, VALUES(x), &(reverse_options){INTS(axis)});
    start = dim_sub(t, last, clamp_place(t, start, size, 0, last));
    end = dim_sub(t, last, clamp_place(t, end, size, -1, last));
  } else {
    start = clamp_place(t, start, size, 0, size);
    end = clamp_place(t, end, size, 0, size);
  }
  memcpy(sizes, x->shape, sizeof sizes);
  for (int i = 0; i < MAX_RANK; i++) strides[i] = 1;
  starts[axis] = start;
  sizes[axis] = dim_max(t, dim_sub(t, end, start), 0);
  strides[axis] = step < 0 ? dim_sub(t, 0, step) : step;
  return graph_op(g, OP_SLICE, VALUES(x),
                  &(slice_options){{x->rank, starts}, {x->rank, sizes}, {x->rank, strides}});
}

static bool is_onnx_slice(const call *c) {
  return call_option(c, "ends") && !call_option(c, "sizes");
}

static value *read_onnx_slice(call *c, value *x) {
  reader *r = c->reader;
  if (!is_onnx_slice(c)) return NULL;
  if (item_first(call_option(c, "strides"))) {
    return reader_fail(r, call_option(c, "strides"), "a slice with ends takes steps, not strides");
  }
  const item *given_axes = call_option(c, "axes"), *given_steps = call_option(c, "steps");
  int_list starts = read_dims(r, call_option(c, "starts"), "starts");
  int_list ends = read_dims(r, call_option(c, "ends"), "ends");
  int_list axes = given_axes ? read_axes(r, given_axes, x->rank, "axes") : starts;
  int_list steps = given_steps ? read_dims(r, given_steps, "steps") : starts;
  if (given_axes) axis_set(c, axes, x->rank);
  if (starts.count > x->rank || ends.count != starts.count || axes.count != starts.count ||
      steps.count != starts.count) {
    return reader_fail(r, NULL, "starts, ends, axes and steps must have one length, of at most %d",
                       x->rank);
  }
  for (int i = 0; i < starts.count && !graph_failed(c->graph); i++) {
    x = slice_as_onnx(c->graph, x, given_axes ? (int)axes.items[i] : i, starts.items[i],
                      ends.items[i], given_steps ? steps.items[i] : 1);
  }
  return x;
}

/* Each batch of indices picks from its own batch of the input. */
static value *read_batched_gather(call *c, value *x) {
  const item *given = call_option(c, "batchDimensions"), *given_axis = call_option(c, "axis");
  dim batch_axes = given ? read_dim(c->reader, given, "batchDimensions") : 0;
  if (batch_axes == 0 || c->inputs.count != 2) return NULL;
  graph *g = c->graph;
  value *indices = c->inputs.items[1];
  dim axis = given_axis ? read_dim(c->reader, given_axis, "axis") : batch_axes;
  if (axis < 0) axis += x->rank;
  if (batch_axes < 0 || batch_axes > indices->rank || axis < batch_axes || axis >= x->rank) {
    return reader_fail(c->reader, given,
                       "batchDimensions must be at most the axis and the indices' rank");
  }
  /* gatherND takes the axis right after the batch, so those between go round it and back. */
  int between = (int)(axis - batch_axes), picked = indices->rank - (int)batch_axes;
  for (int i = (int)axis; i > batch_axes; i--) x = op_swap_axes(g, x, i, i - 1);
  x = graph_op(g, OP_GATHER_ND, VALUES(x, op_unsqueeze(g, indices, indices->rank)),
               &(gather_nd_options){batch_axes});
  for (int moved = 0; moved < between; moved++) {
    for (int i = picked; i > 0; i--)
      x = op_swap_axes(g, x, (int)batch_axes + moved + i, (int)batch_axes + moved + i - 1);
  }
  return x;
}

static item *decode_base64(arena *memory, const char *digits) {
  static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  uint8_t *data = ARENA_NEW(memory, uint8_t, strlen(digits));
  size_t size = 0;
  uint32_t bits = 0;
  for (int pending = 0; data && *digits && *digits != '='; digits++) {
    const char *digit = strchr(alphabet, *digits);
    if (!digit) return NULL;
    bits = bits << 6 | (uint32_t)(digit - alphabet);
    pending += 6;
    if (pending >= 8) data[size++] = (uint8_t)(bits >> (pending -= 8));
  }
  return item_bytes(memory, data, size);
}

static value *read_constant(call *c) {
  reader *r = c->reader;
  const char *digits = item_get_string(c->options, "data");
  const item *bytes = digits ? decode_base64(r->document->scratch, digits) : NULL;
  if (!bytes)
    return reader_fail(r, call_option(c, "data"), "constant needs the option data, in base64");
  data_type type = read_type(r, call_option(c, "dataType"));
  return read_byte_list(r, bytes, type, read_dims(r, call_option(c, "shape"), "shape"));
}

/* A function gives NULL if the call is to be applied as WebNN's own operator. */
static const struct {
  const char *op;
  value *(*read)(call *c, value *x);
} READERS[] = {{"", read_alias},
               {"shape", read_shape},
               {"round", read_round},
               {"squeeze", read_squeeze},
               {"unsqueeze", read_unsqueeze},
               {"globalAveragePool", read_global_pool},
               {"globalMaxPool", read_global_pool},
               {"expand", read_expand},
               {"hardSwish", read_hard_swish},
               {"pad", read_joined_pad},
               {"slice", read_onnx_slice},
               {"gather", read_batched_gather}};

bool is_foreign_operator(const char *name) {
  for (int i = 0; i < COUNT_OF(READERS); i++) {
    if (!strcmp(name, READERS[i].op)) return true;
  }
  return !strcmp(name, "constant");
}

#define KEYS(...) \
  { __VA_ARGS__, NULL }

const char *const *foreign_keys(const call *c, const op_def *row) {
  static const char *const none[] = {NULL};
  static const char *const axes[] = KEYS("axes");
  static const char *const constant[] = KEYS("data", "dataType", "shape", "init");
  static const char *const onnx_slice[] = KEYS("ends", "axes", "steps");
  static const char *const joined_pad[] = KEYS("padding");
  static const char *const pool[] = KEYS("autoPad", "pads");
  static const char *const convolution[] = KEYS("autoPad", "pads", "hasBias");
  static const char *const gemm[] = KEYS("hasBias");
  static const char *const hard_swish[] = KEYS("alpha", "beta");
  static const char *const gather[] = KEYS("batchDimensions", "shape");
  static const char *const normalization[] = KEYS("hasScale", "hasBias");
  if (!row) {
    if (!strcmp(c->op, "constant")) return constant;
    return !strcmp(c->op, "squeeze") || !strcmp(c->op, "unsqueeze") ? axes : none;
  }
  switch (row->id) {
  case OP_RESHAPE: /* left over from the Squeeze or Unsqueeze that it stands for */
  case OP_EXPAND:
    return axes;
  case OP_SLICE:
    return is_onnx_slice(c) ? onnx_slice : none;
  case OP_PAD:
    return has_joined_padding(c) ? joined_pad : none;
  case OP_CONV2D:
  case OP_CONV_TRANSPOSE2D:
    return convolution;
  case OP_GEMM:
    return gemm;
  case OP_HARD_SWISH:
    return hard_swish;
  case OP_GATHER:
  case OP_GATHER_ELEMENTS:
    return gather;
  case OP_LAYER_NORMALIZATION:
  case OP_INSTANCE_NORMALIZATION:
  case OP_BATCH_NORMALIZATION:
    return normalization;
  default:
    return takes_auto_pad(row->id) ? pool : none;
  }
}

bool read_foreign_call(call *c, value **out_result) {
  *out_result = !strcmp(c->op, "constant") ? read_constant(c) : NULL;
  value *x = c->inputs.count > 0 ? c->inputs.items[0] : NULL;
  for (int i = 0; x && x->rank != RANK_UNKNOWN && i < COUNT_OF(READERS); i++) {
    if (!strcmp(c->op, READERS[i].op)) *out_result = READERS[i].read(c, x);
  }
  return *out_result != NULL;
}

static void complete_quantization(graph *g, op_id op, value **inputs) {
  value *x = inputs[0], *scale = inputs[1];
  if (!x || !scale) return;
  inputs[1] = op_raise_rank(g, scale, x->rank);
  data_type type = op == OP_QUANTIZE_LINEAR ? WEFT_UINT8 : x->type;
  inputs[2] =
      inputs[2] ? op_raise_rank(g, inputs[2], x->rank) : op_fill(g, type, shape_of(inputs[1]), 0);
}

/* Old files leave out the axes to mean the last. The scale's rank tells that from WebNN's default.
 */
static void complete_layer_norm(graph *g, value *const *inputs, layer_norm_options *options) {
  const value *x = inputs[0], *affine = inputs[1] ? inputs[1] : inputs[2];
  if (options->axes.items || !x || !affine || affine->rank < 1 || affine->rank > x->rank) return;
  dim *axes = ARENA_NEW(g->memory, dim, affine->rank);
  for (int i = 0; axes && i < affine->rank; i++) axes[i] = x->rank - affine->rank + i;
  options->axes = (int_list){axes ? affine->rank : 0, axes};
}

/* A key such as hasBias must tell the truth about its operand. */
static void check_presence(const call *c, const char *key, const value *operand) {
  const item *flag = call_option(c, key);
  if (!flag || !reader_expect(c->reader, flag, ITEM_BOOL, key) || flag->flag == (operand != NULL))
    return;
  reader_fail(c->reader, flag, "%s is %s, but that operand is %s", key, operand ? "false" : "true",
              operand ? "given" : "missing");
}

static bool says(const call *c, const char *key, bool truth) {
  const item *flag = call_option(c, key);
  return item_is(flag, ITEM_BOOL) && flag->flag == truth;
}

/* A lone operand after the required ones is the scale, unless the call says otherwise. */
static void complete_affine(const call *c, value **scale_and_bias) {
  if (!scale_and_bias[1] && !call_key(c, "scale") &&
      (says(c, "hasScale", false) || says(c, "hasBias", true))) {
    scale_and_bias[1] = scale_and_bias[0];
    scale_and_bias[0] = NULL;
  }
  check_presence(c, "hasScale", scale_and_bias[0]);
  check_presence(c, "hasBias", scale_and_bias[1]);
}

/* Every axis but the gathered one is a batch already. */
static void check_batch_axes(const call *c, const axis_options *options) {
  const item *given = call_option(c, "batchDimensions");
  const dim count = given ? read_dim(c->reader, given, "batchDimensions") : 0;
  if (given && (count < 0 || count > options->axis))
    reader_fail(c->reader, given, "batchDimensions must be at most the axis");
}

void complete_foreign_call(const call *c, op_id op, value_list inputs, void *options) {
  if (takes_auto_pad(op)) complete_padding(c, op, inputs, options);
  if (op == OP_GEMM || op == OP_CONV2D || op == OP_CONV_TRANSPOSE2D)
    check_presence(c, "hasBias", inputs.items[2]);
  if (op == OP_GATHER_ELEMENTS) check_batch_axes(c, options);
  if (op == OP_LAYER_NORMALIZATION || op == OP_INSTANCE_NORMALIZATION)
    complete_affine(c, inputs.items + 1);
  if (op == OP_BATCH_NORMALIZATION) complete_affine(c, inputs.items + 3);
  if (op == OP_QUANTIZE_LINEAR || op == OP_DEQUANTIZE_LINEAR)
    complete_quantization(c->graph, op, inputs.items);
  if (op == OP_LAYER_NORMALIZATION) complete_layer_norm(c->graph, inputs.items, options);
}
