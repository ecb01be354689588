/* The CPU's integer products, bit for bit against the reference evaluator. Scales are powers of two
 * and sums are small wherever floats take part, so that the reference rounds nothing. */
#include "backends/cpu/device.h"
#include "backends/cpu/kernels/int8_gemm.h"
#include "graph/ops/reduction.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

static data_type any_byte(trial *t) {
  return TRIAL_PICK(t, WEFT_UINT8, WEFT_UINT8, WEFT_INT8);
}

static int middle_of(data_type type) {
  return type == WEFT_UINT8 ? 128 : 0;
}

typedef struct {
  value *x, *x_zero, *weights, *zeros;
  dim columns;
  bool convolves;
  dim padding[4], strides[2], dilations[2];
  conv_options options;
} operands;

/* Each kernel's largest weights, one more, and zero points that leave 8 bits. */
static void draw_weights(trial *t, int_list shape, int_list zero_shape, operands *o) {
  data_type type = any_byte(t);
  int reach = TRIAL_PICK(t, 64, 64, 65, 128), middle = middle_of(type);
  int low = middle - reach, high = middle + reach - (reach == 128);
  int extreme = TRIAL_PICK(t, 0, 0, 1, 2), spread = TRIAL_PICK(t, 0, 0, 0, 127);
  o->weights =
      trial_constant_in(t, type, shape, extreme == 1 ? high : low, extreme == 2 ? low : high);
  o->zeros = trial_constant_in(t, type, zero_shape, middle - spread, middle + spread);
}

static void draw_input(trial *t, int_list shape, operands *o) {
  data_type type = any_byte(t);
  double high = (double)type_highest(type), low = (double)type_lowest(type);
  o->x = trial_input_in(t, type, shape, between(t, 0, 3) ? low : high, high);
  o->x_zero = trial_input_in(t, type, NO_INTS, low, high);
}

static void draw_matmul(trial *t, int64_t most_depth, operands *o) {
  dim depth = trial_size(t, most_depth);
  *o = (operands){.columns = trial_size(t, 130)};
  draw_input(t, INTS(between(t, 1, 2), trial_size(t, 70), depth), o);
  draw_weights(t, INTS(depth, o->columns), INTS(1, random_bool(&t->random) ? o->columns : 1), o);
}

static void draw_convolution(trial *t, operands *o) {
  bool depthwise = between(t, 0, 2) == 0;
  dim groups = depthwise ? trial_size(t, 70) : TRIAL_PICK(t, 1, 1, 1, 3);
  dim channels = depthwise ? 1 : trial_size(t, 17), window[2];
  *o = (operands){.columns = groups * (depthwise ? 1 : trial_size(t, 66)), .convolves = true};
  for (int i = 0; i < 2; i++) {
    window[i] = TRIAL_PICK(t, 1, 2, 3, 3, depthwise ? 4 : 3);
    o->strides[i] = TRIAL_PICK(t, 1, 1, 2, depthwise ? 3 : 1);
    o->dilations[i] = TRIAL_PICK(t, 1, 1, 1, 2);
  }
  bool padded = random_bool(&t->random);
  for (int i = 0; padded && i < 4; i++) o->padding[i] = between(t, 0, 3);
  o->options = (conv_options){{4, o->padding}, {2, o->strides}, {2, o->dilations},
                              groups,          LAYOUT_NHWC,     FILTER_OHWI};
  draw_input(t,
             INTS(between(t, 1, 2), between(t, 7, depthwise ? 19 : 9),
                  between(t, 7, depthwise ? 33 : 8), groups * channels),
             o);
  draw_weights(t, INTS(o->columns, window[0], window[1], channels), INTS(o->columns), o);
}

/* Large enough for Winograd's method. */
static void draw_3x3(trial *t, dim channels, operands *o) {
  *o = (operands){
      .columns = TRIAL_PICK(t, 24, 33, 70), true, .strides = {1, 1}, .dilations = {1, 1}};
  for (int i = 0; i < 4; i++) o->padding[i] = between(t, 0, 2);
  o->options = (conv_options){{4, o->padding}, {2, o->strides}, {2, o->dilations}, 1,
                              LAYOUT_NHWC,     FILTER_OHWI};
  bool wide = channels < 20 && random_bool(&t->random);
  draw_input(t, INTS(wide ? 2 : 1, wide ? 7 : 11, wide ? 35 : 15, channels), o);
  draw_weights(t, INTS(o->columns, 3, 3, channels), INTS(o->columns), o);
}

static void draw_operands(trial *t, int64_t most_depth, operands *o) {
  if (between(t, 0, 11) == 0) {
    draw_3x3(t, between(t, 16, 17), o);
  } else if (between(t, 0, 2) == 0) {
    draw_matmul(t, most_depth, o);
  } else {
    draw_convolution(t, o);
  }
}

static value *integer_sums(trial *t, operands *o) {
  return graph_op(t->graph, o->convolves ? OP_CONV_INTEGER : OP_MATMUL_INTEGER,
                  VALUES(o->x, o->weights, o->x_zero, o->zeros), o->convolves ? &o->options : NULL);
}

static value *single(trial *t, data_type type, const value *like, double x) {
  return op_raise_rank(t->graph, graph_scalar(t->graph, type, x), like->rank);
}

static value *quantize(trial *t, value *x, double scale) {
  data_type type = any_byte(t);
  value *zero = single(t, type, x, (double)(middle_of(type) + between(t, -128, 127)));
  return graph_op(t->graph, OP_QUANTIZE_LINEAR, VALUES(x, single(t, WEFT_FLOAT32, x, scale), zero),
                  NULL);
}

static value *dequantize(trial *t, value *x, double scale) {
  value *zero = single(t, x->type, x, (double)(middle_of(x->type) + between(t, -100, 100)));
  return graph_op(t->graph, OP_DEQUANTIZE_LINEAR,
                  VALUES(x, single(t, WEFT_FLOAT32, x, scale), zero), NULL);
}

static void build_integer_product(trial *t) {
  operands o;
  draw_operands(t, 600, &o);
  trial_output(t, integer_sums(t, &o));
}

/* Inputs of only 0 and 255 take every 16-bit sum to both of its ends. The weights' ranges lie about
 * the limits of each length of run, and a few weights are as large as can be. */
static void build_narrow_sums(trial *t) {
  enum { MOST_ROWS = 70, MOST_DEPTH = 272 };
  dim rows = trial_size(t, MOST_ROWS), columns = trial_size(t, 130);
  dim depth = TRIAL_PICK(t, 16, 100, 144, 256, MOST_DEPTH);
  uint8_t inputs[MOST_ROWS * MOST_DEPTH];
  for (int64_t i = 0; i < rows * depth; i++)
    inputs[i] = i < depth || random_bool(&t->random) ? 255 : 0;
  int8_t *weights = NULL;
  value *b = graph_constant_new(t->graph, WEFT_INT8, 2, (dim[]){depth, columns}, (void **)&weights);
  int reach = TRIAL_PICK(t, 4, 8, 16, 22, 32, 42, 64), least = TRIAL_PICK(t, -reach, 0, reach);
  int sign = TRIAL_PICK(t, -1, 1), rarity = TRIAL_PICK(t, 100, 1000, 10000);
  for (int64_t i = 0; i < depth * columns; i++) {
    weights[i] = (int8_t)(sign * between(t, least, reach));
    if (between(t, 0, rarity) == 0)
      weights[i] = (int8_t)TRIAL_PICK(t, -128, 127, sign * (reach + 1), sign * (reach + 2));
  }
  value *a = trial_input_data(t, WEFT_UINT8, INTS(rows, depth), inputs);
  trial_output(t, op_binary(t->graph, OP_MATMUL_INTEGER, a, b));
}

/* Large weights against inputs as after a ReLU. The first row is all 255. In the others, each lane
 * of a run adds up to about its limit of 256, or the bytes are small with a few large ones. */
static void build_limited_rows(trial *t) {
  graph *g = t->graph;
  const bool convolves = random_bool(&t->random);
  const dim channels = TRIAL_PICK(t, 16, 48, 64, 272), columns = 47 + trial_size(t, 50);
  const dim height = convolves ? 7 : 1, width = convolves ? 9 : trial_size(t, 140);
  const dim window = convolves ? TRIAL_PICK(t, 1, 3) : 1, groups = convolves ? between(t, 1, 2) : 1;
  const data_type type = any_byte(t);
  const int usual = TRIAL_PICK(t, 4, 8, 16, 32, 128), rarity = TRIAL_PICK(t, 30, 300, 3000);
  static uint8_t inputs[140 * 2 * 272];
  for (int64_t i = 0; i < height * width * groups * channels; i++) {
    const int x = between(t, 0, rarity) ? usual : TRIAL_PICK(t, usual + 1, usual + 1, 0, 255);
    inputs[i] = (uint8_t)((i < channels ? 255 : x) ^ (type == WEFT_INT8 ? 128 : 0));
  }
  value *x = trial_input_data(t, type, INTS(1, height, width, groups * channels), inputs);
  const int low = TRIAL_PICK(t, -128, -128, 127), high = TRIAL_PICK(t, low, 127);
  value *weights = trial_constant_in(
      t, WEFT_INT8,
      convolves ? INTS(groups * columns, window, window, channels) : INTS(channels, columns), low,
      high);
  const dim padding = between(t, 0, 1), stride = between(t, 1, 2);
  conv_options options = {INTS(padding, padding, padding, 0),
                          INTS(stride, stride),
                          INTS(1, between(t, 1, 2)),
                          groups,
                          LAYOUT_NHWC,
                          FILTER_OHWI};
  value *zero = graph_scalar(g, type, (double)type_lowest(type));
  trial_output(t, graph_op(g, convolves ? OP_CONV_INTEGER : OP_MATMUL_INTEGER,
                           VALUES(x, weights, zero, NULL), convolves ? &options : NULL));
}

static void build_3x3(trial *t) {
  operands o;
  draw_3x3(t, TRIAL_PICK(t, 16, 19, 33), &o);
  o.zeros = trial_constant_in(t, o.zeros->type, INTS(1), middle_of(o.zeros->type),
                              middle_of(o.zeros->type));
  trial_output(t, integer_sums(t, &o));
}

/* Every product is -128 * 255. The context is the number of channels. */
static void build_largest_3x3_sums(trial *t) {
  dim channels = *(const dim *)t->context;
  conv_options options = {INTS(1, 1, 1, 1), INTS(1, 1), INTS(1, 1), 1, LAYOUT_NHWC, FILTER_OHWI};
  value *x = trial_input_in(t, WEFT_UINT8, INTS(1, 9, 13, channels), 255, 255);
  value *weights = trial_constant_in(t, WEFT_INT8, INTS(24, 3, 3, channels), -128, -128);
  trial_output(t, graph_op(t->graph, OP_CONV_INTEGER, VALUES(x, weights, NULL, NULL), &options));
}

static void build_variable_product(trial *t) {
  dim rows = trial_size(t, 260), depth = trial_size(t, 70), columns = trial_size(t, 70);
  value *a = trial_input(t, any_byte(t), INTS(between(t, 1, 2), 1, rows, depth));
  value *b =
      random_bool(&t->random)
          ? trial_input(t, any_byte(t), INTS(2, depth, columns))
          : op_swap_axes(t->graph, trial_input(t, any_byte(t), INTS(2, columns, depth)), 1, 2);
  value *a_zero = trial_input(t, a->type, INTS(TRIAL_PICK(t, 1, rows), 1));
  value *b_zero = random_bool(&t->random) ? trial_input(t, b->type, INTS(2, 1, columns)) : NULL;
  trial_output(t, graph_op(t->graph, OP_MATMUL_INTEGER, VALUES(a, b, a_zero, b_zero), NULL));
}

/* As QLinearConv and QLinearMatMul are imported, and MatMulInteger with its dynamic scale. */
static void build_scaled_product(trial *t) {
  graph *g = t->graph;
  operands o;
  draw_operands(t, 300, &o);
  value *sums = integer_sums(t, &o);
  if (random_bool(&t->random))
    sums = op_add(g, sums, trial_constant(t, WEFT_INT32, INTS(o.columns)));
  /* Either kind of scale alone, or one for the input at run time and one for each column. */
  int form = TRIAL_PICK(t, 0, 1, 1, 2, 3);
  value *scales = (form % 2 ? trial_constant_in : trial_input_in)(
      t, WEFT_FLOAT32, INTS(form == 2 ? 1 : o.columns), 1e-4, 1e-3);
  if (form == 3) scales = op_mul(g, trial_input_in(t, WEFT_FLOAT32, NO_INTS, 0.5, 2), scales);
  value *y = op_mul(g, op_cast(g, sums, WEFT_FLOAT32), scales);
  trial_output(t, random_bool(&t->random) ? y : quantize(t, y, 0.3));
}

static value *dequantized_product(trial *t) {
  graph *g = t->graph;
  operands o;
  draw_operands(t, 130, &o);
  value *zeros = o.convolves ? op_along_axis(g, o.zeros, 0, 4) : o.zeros;
  float *powers = NULL;
  value *scales = graph_constant_new(g, WEFT_FLOAT32, zeros->rank, zeros->shape, (void **)&powers);
  for (int64_t i = 0; i < value_count(g, scales); i++)
    powers[i] = 1.0f / (float)(8 << between(t, 0, 2));
  value *weights = graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(o.weights, scales, zeros), NULL);
  value *x = dequantize(t, o.x, 0.25);
  if (!o.convolves) return op_matmul(g, x, weights);
  value *bias = op_floor(g, trial_constant_in(t, WEFT_FLOAT32, INTS(o.columns), -99, 99));
  return graph_op(g, OP_CONV2D, VALUES(x, weights, bias), &o.options);
}

static value *maybe_clamped(trial *t, value *x) {
  int choice = TRIAL_PICK(t, 0, 1, 2);
  return choice == 0 ? x : (choice == 1 ? op_relu(t->graph, x) : op_clamp(t->graph, x, -40.3, 77));
}

static void build_dequantized_product(trial *t) {
  value *y = maybe_clamped(t, dequantized_product(t));
  if (between(t, 0, 3) == 0) y = op_abs(t->graph, y);
  trial_output(t, between(t, 0, 3) == 0 ? y : quantize(t, y, 8));
}

static value *quantized_sum(trial *t, value *a, value *b) {
  value *terms[] = {dequantize(t, a, random_real(&t->random, 0.01, 0.2)), dequantize(t, b, 0.1)};
  int first = random_bool(&t->random);
  value *sum = maybe_clamped(t, op_add(t->graph, terms[first], terms[!first]));
  return quantize(t, sum, TRIAL_PICK(t, 2, 3, 4) / 20.0);
}

static void build_residual(trial *t) {
  value *y = quantize(t, maybe_clamped(t, dequantized_product(t)), 8);
  trial_output(t, quantized_sum(t, y, trial_input(t, any_byte(t), shape_of(y))));
}

static void build_sum(trial *t) {
  dim count = 20 * trial_size(t, 3000) + 1;
  value *a = trial_input(t, any_byte(t), INTS(count));
  trial_output(t, quantized_sum(t, a, trial_input(t, any_byte(t), INTS(count))));
}

/* An activation as quantisers write it, with every intermediate result in bytes. */
static value *quantized_activation(trial *t, value *bytes) {
  graph *g = t->graph;
  value *x = dequantize(t, bytes, 0.05);
  if (random_bool(&t->random)) return quantize(t, op_tanh(g, x), 0.01);
  value *gate = dequantize(t, quantize(t, op_sigmoid(g, x), 1 / 128.0), 1 / 128.0);
  return quantize(t, op_mul(g, x, gate), 0.04);
}

static void build_activation(trial *t) {
  trial_output(
      t, quantized_activation(t, trial_input(t, any_byte(t), INTS(3, 300 + trial_size(t, 9000)))));
}

static void build_activated_product(trial *t) {
  value *y = quantize(t, dequantized_product(t), 8);
  if (between(t, 0, 2) == 0) y = quantized_sum(t, y, trial_input(t, any_byte(t), shape_of(y)));
  trial_output(t, quantized_activation(t, y));
}

/* The activation's input is needed as well, so the product must not overwrite it. */
static void build_shared_product(trial *t) {
  value *y = quantize(t, dequantized_product(t), 8);
  trial_output(t, quantized_activation(t, y));
  trial_output(t, y);
}

/* Squeeze-and-excite's product, or a mask's, and then a bias. */
static void build_gate(trial *t) {
  graph *g = t->graph;
  dim pixels = 1 + trial_size(t, 100), channels = 1 + trial_size(t, 300);
  bool by_pixel = between(t, 0, 3) == 0;
  value *x = trial_input(t, any_byte(t), INTS(2, pixels, channels));
  value *gate =
      trial_input(t, any_byte(t), INTS(2, by_pixel ? pixels : 1, by_pixel ? 1 : channels));
  value *y = op_mul(g, dequantize(t, x, 0.03), dequantize(t, gate, 0.007));
  y = op_add(g, y, trial_constant(t, WEFT_FLOAT32, INTS(channels)));
  trial_output(t, quantize(t, maybe_clamped(t, y), 0.02));
}

static void build_mean(trial *t) {
  value *x = trial_input(t, any_byte(t), INTS(2, trial_size(t, 30), 7, trial_size(t, 130)));
  trial_output(t, op_reduce(t->graph, OP_REDUCE_MEAN, dequantize(t, x, 0.25), INTS(2, 1), true));
}

/* Channels first, with rows on both sides of the run that is summed in 16 bits. */
static void build_mean_of_rows(trial *t) {
  value *x = trial_input(t, any_byte(t), INTS(2, 5, trial_size(t, 30), trial_size(t, 30)));
  trial_output(t, op_reduce(t->graph, OP_REDUCE_MEAN, dequantize(t, x, 0.25), INTS(2, 3), true));
}

static void build_concat(trial *t) {
  value *parts[2];
  for (int i = 0; i < 2; i++) {
    parts[i] =
        dequantize(t, trial_input(t, any_byte(t), INTS(9, trial_size(t, 70))), 0.1 * (1 + i));
  }
  trial_output(t, quantize(t, op_concat(t->graph, (value_list){2, parts}, 1), 0.15));
}

/* Half of a channel shuffle, between equal quantisations. */
static void build_shuffle(trial *t) {
  graph *g = t->graph;
  value *x = dequantize(t, trial_input(t, any_byte(t), INTS(5, 2, 12)), 0.3);
  value *y = op_slice_axis(g, op_reshape(g, op_swap_axes(g, x, 1, 2), INTS(5, 24)), 1, 12, 12);
  value_list parameters = x->producer->inputs;
  trial_output(t, graph_op(g, OP_QUANTIZE_LINEAR,
                           VALUES(y, op_reshape(g, parameters.items[1], INTS(1, 1)),
                                  op_reshape(g, parameters.items[2], INTS(1, 1))),
                           NULL));
}

/* Attention's heads are merged by a copy. */
static void build_merged_heads(trial *t) {
  graph *g = t->graph;
  value *x = dequantize(t, trial_input(t, any_byte(t), INTS(3, 5, 8)), 0.25);
  value *weights = dequantize(t, trial_constant(t, WEFT_INT8, INTS(24, 20)), 0.125);
  trial_output(t, op_matmul(g, op_reshape(g, op_swap_axes(g, x, 0, 1), INTS(5, 24)), weights));
}

static void build_max_pool(trial *t) {
  data_type type = any_byte(t);
  value *x = trial_input(t, type, INTS(2, 9, 8, trial_size(t, 100)));
  pool_options options = {INTS(3, 2), INTS(1, 1, 2, 1), INTS(2, 1), INTS(1, 1), LAYOUT_NHWC};
  trial_output(t, graph_op(t->graph, OP_MAX_POOL2D, VALUES(x), &options));
}

static void build_changing_rows(trial *t) {
  value *x = trial_input(t, any_byte(t), INTS(trial_symbol(t, 0), 40));
  value *weights = trial_constant_in(t, WEFT_INT8, INTS(70, 40), -64, 64);
  trial_output(t, op_binary(t->graph, OP_MATMUL_INTEGER, x, op_swap_axes(t->graph, weights, 0, 1)));
}

/* Weights stored either way round, with a bias, a residual and an activation after them. */
static void build_compressed(trial *t) {
  graph *g = t->graph;
  data_type type =
      TRIAL_PICK(t, WEFT_UINT4, WEFT_INT4, WEFT_UINT8, WEFT_INT8, WEFT_FLOAT16, WEFT_BFLOAT16);
  int along = random_bool(&t->random);
  dim shape[2], blocks[2], block = TRIAL_PICK(t, 16, 32, 128, 397);
  blocks[along] = block % 2 ? 1 : 512 / block + 1;
  dim depth = shape[along] = block * blocks[along], columns = shape[!along] = between(t, 166, 200);
  blocks[!along] = between(t, 0, 3) ? columns : 1;
  value *weights = trial_constant(t, type, (int_list){2, shape});
  if (type_is_float(type)) {
    weights = op_cast(g, weights, WEFT_FLOAT32);
  } else {
    double unit = type_bits(type) == 4 ? 0.1 : 0.005;
    value *scales = trial_constant_in(t, WEFT_FLOAT32, (int_list){2, blocks}, -unit, unit);
    value *zeros = trial_constant(t, type, (int_list){2, blocks});
    weights = graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(weights, scales, zeros), NULL);
  }
  if (along) weights = op_swap_axes(g, weights, 0, 1);
  dim rows = trial_symbol(t, 0);
  value *y = op_matmul(g, trial_input(t, WEFT_FLOAT32, INTS(1, rows, depth)), weights);
  y = op_add(g, y, trial_constant(t, WEFT_FLOAT32, INTS(columns)));
  trial_output(t, op_abs(g, op_add(g, y, trial_input(t, WEFT_FLOAT32, INTS(1, rows, columns)))));
}

static void compressed_weights(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_compressed, .absolute = 2e-4, .sizes = {{1}, {4}, {13}},
                                 .steps = 1, .uses = "compressed matmul"},
                    24);
}

static void int8_products_at_extreme_values(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_integer_product, .steps = 1}, 90);
  trial_check_seeds((trial_spec){build_variable_product, .steps = 1}, 50);
  trial_check_seeds((trial_spec){build_changing_rows, .sizes = {{1}, {600}, {0, 1}, {7}}}, 3);
}

static void narrow_sums_never_overflow(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_narrow_sums, .steps = 1}, 80);
  trial_check_seeds((trial_spec){build_limited_rows, .steps = 1}, 60);
}

static void uses_winograd_without_dot_products(const plan *p, const void *context) {
  (void)context;
  bool has_dot =
      cpu_kernels_of(p->steps.items[0].step->device)->int8_gemm->best_form() == UNIT_QUADS;
  assert_int_equal(plan_count_steps(p, "integer winograd"), !has_dot);
}

static void winograd_is_exact(void **state) {
  (void)state;
  static const dim most_channels = 114, too_many = 115;
  trial_spec spec = {build_3x3, .steps = 1, .inspect = uses_winograd_without_dot_products};
  trial_check_seeds(spec, 8);
  spec.build = build_largest_3x3_sums;
  spec.context = &most_channels;
  trial_check_seeds(spec, 1);
  trial_check_seeds((trial_spec){build_largest_3x3_sums, &too_many, .uses = "integer gemm"}, 1);
}

static void activations_are_tables(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_activation, .steps = 1, .uses = "byte table"}, 12);
  trial_check_seeds((trial_spec){build_activated_product, .steps = 1}, 30);
  trial_check_seeds((trial_spec){build_shared_product, .uses = "byte table"}, 3);
}

static void other_operators_read_bytes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_gate, .steps = 1}, 20);
  trial_check_seeds((trial_spec){build_mean, .steps = 1, .uses = "quantized mean"}, 12);
  trial_check_seeds((trial_spec){build_mean_of_rows, .steps = 1, .uses = "quantized mean"}, 24);
  trial_check_seeds((trial_spec){build_concat, .avoids = "dequantize"}, 6);
  trial_check_seeds((trial_spec){build_shuffle, .avoids = "dequantize"}, 2);
  trial_check_seeds((trial_spec){build_merged_heads, .steps = 2, .uses = "integer gemm"}, 4);
}

static bool is_product(const node *n) {
  return n->op == OP_CONV2D || n->op == OP_MATMUL;
}

static bool lower_products(lowering *l, const node *n) {
  if (is_product(n)) lowering_add_reference_step(l, n);
  return is_product(n);
}

static void another_device_keeps_its_products(void **state) {
  (void)state;
  static const device_ops ops = {lower_products, .insists_on = is_product};
  device other = {&ops, "other"};
  for (uint64_t seed = 1; seed <= 4; seed++) {
    trial_check(&(trial_spec){build_activated_product, .seed = seed, .device = &other,
                              .allow_reference = true, .uses = reference_step_kind.name});
  }
}

static void scaling_is_fused(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_scaled_product, .steps = 1}, 50);
}

static void dequantized_operands_stay_bytes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_dequantized_product, .steps = 1}, 70);
}

static void sums(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_residual, .steps = 1}, 30);
  trial_check_seeds((trial_spec){build_sum, .steps = 1}, 30);
}

static void max_pool(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_max_pool, .steps = 1}, 15);
}

/* A convolution of dequantised bytes, whose sums are exact as floats. */
static value *byte_layer(trial *t, value *x, dim columns, dim window, dim stride, dim pad) {
  const bool depthwise = columns == x->shape[3];
  value *levels = trial_constant_in(
      t, WEFT_INT8, INTS(columns, window, window, depthwise ? 1 : x->shape[3]), -9, 9);
  value *filter = graph_op(
      t->graph, OP_DEQUANTIZE_LINEAR,
      VALUES(levels, single(t, WEFT_FLOAT32, levels, 0.125), single(t, WEFT_INT8, levels, 0)),
      NULL);
  const conv_options options = {INTS(pad, pad, pad, pad), INTS(stride, stride), INTS(1, 1),
                                depthwise ? columns : 1,  LAYOUT_NHWC,          FILTER_OHWI};
  return graph_op(t->graph, OP_CONV2D, VALUES(dequantize(t, x, 0.5), filter), &options);
}

/* The image after the first layer has more than a million bytes. */
static void build_byte_bands(trial *t) {
  value *x = trial_input(t, any_byte(t), INTS(2, between(t, 82, 90), between(t, 200, 300), 3));
  x = quantize(t, byte_layer(t, x, 66, TRIAL_PICK(t, 1, 1, 2), 1, between(t, 0, 1)), 2);
  const dim columns = TRIAL_PICK(t, 66, 2), window = columns == 66 ? 3 : between(t, 1, 2);
  trial_output(
      t, quantize(t, byte_layer(t, x, columns, window, between(t, 1, 3), between(t, 0, 1)), 2));
}

static void large_images_of_bytes_run_in_bands(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_byte_bands, .steps = 1}, 5);
}

static void build_byte_concat(trial *t) {
  value *x = trial_input(t, WEFT_UINT8, INTS(2, between(t, 13, 17), between(t, 13, 17), 16));
  value *pointwise = byte_layer(t, x, TRIAL_PICK(t, 5, 70), 1, 1, 0),
        *depthwise = byte_layer(t, x, 16, 3, 1, 1);
  value *joined =
      graph_op(t->graph, OP_CONCAT, VALUES(pointwise, depthwise, byte_layer(t, x, 24, 3, 1, 1)),
               &(axis_options){3});
  trial_output(t, quantize(t, joined, 2));
}

static void expect_parts_in_place(const plan *p, const void *context) {
  (void)context;
  const step *concat = p->steps.items[p->steps.count - 1].step;
  for (int i = 0; i < concat->input_count; i++) {
    assert_ptr_equal(concat->inputs[i].base, concat->outputs[0].base);
  }
}

static void bytes_are_concatenated_in_place(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_byte_concat, .steps = 4, .inspect = expect_parts_in_place},
                    8);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(int8_products_at_extreme_values),
      cmocka_unit_test(narrow_sums_never_overflow),
      cmocka_unit_test(winograd_is_exact),
      cmocka_unit_test(scaling_is_fused),
      cmocka_unit_test(activations_are_tables),
      cmocka_unit_test(other_operators_read_bytes),
      cmocka_unit_test(dequantized_operands_stay_bytes),
      cmocka_unit_test(sums),
      cmocka_unit_test(max_pool),
      cmocka_unit_test(large_images_of_bytes_run_in_bands),
      cmocka_unit_test(bytes_are_concatenated_in_place),
      cmocka_unit_test(another_device_keeps_its_products),
      cmocka_unit_test(compressed_weights),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
