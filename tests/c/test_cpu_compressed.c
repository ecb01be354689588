/* 4- and 8-bit weights times activations that are rounded to bytes, float32 weights that fit 16
 * bits, and writeCache. */
#include <math.h>
#include <stdlib.h>

#include "base/half.h"
#include "base/integer.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

enum { MOST_ROWS = 31, MOST_DEPTH = 640 };

typedef struct {
  dim rows, depth, block;
  data_type type;
} product_size;

static product_size draw_size(trial *t) {
  const bool has_8_bits = t->context;
  data_type type =
      has_8_bits ? TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8) : TRIAL_PICK(t, WEFT_UINT4, WEFT_INT4);
  dim block = TRIAL_PICK(t, 8, 16, 24, 32, 128, 256);
  dim depth = round_up(512, block) - TRIAL_PICK(t, 0, 0, 3);
  return (product_size){TRIAL_PICK(t, 1, 2, 3, 4, 5, 6, 13, MOST_ROWS), depth, block, type};
}

/* Scales are powers of two, so that a product of whole numbers has no rounding. */
static value *multiply(trial *t, product_size size, const float *x, bool extreme) {
  graph *g = t->graph;
  data_type type = size.type;
  dim columns = random_int(&t->random, 166, 200), blocks = ceil_div(size.depth, size.block);
  double low = (double)type_lowest(type), high = (double)type_highest(type);
  void *data;
  value *scales = graph_constant_new(g, WEFT_FLOAT32, 2, (dim[]){columns, blocks}, &data);
  for (dim i = 0; i < columns * blocks; i++)
    ((float *)data)[i] =
        (float)(type_bits(type) == 4 ? TRIAL_PICK(t, -2, 1, 2) : TRIAL_PICK(t, -1, 1)) / 8;
  value *levels =
      trial_constant_in(t, type, INTS(columns, blocks * size.block), extreme ? high : low, high);
  int_list zero_shape = random_bool(&t->random) ? shape_of(scales) : INTS(1, 1);
  value *zeros = op_expand(g, trial_constant_in(t, type, zero_shape, low, high), shape_of(scales));
  value *weights = graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(levels, scales, zeros),
                            &(dequantize_options){ACCURACY_INT8});
  weights = op_swap_axes(g, op_slice_axis(g, weights, 1, 0, size.depth), 0, 1);
  value *y =
      op_matmul(g, trial_input_data(t, WEFT_FLOAT32, INTS(size.rows, size.depth), x), weights);
  y = op_add(g, y, op_round_even(g, trial_constant_in(t, WEFT_FLOAT32, INTS(columns), -9, 9)));
  return op_abs(g, y);
}

/* Every run of eight reaches 127 or is all zeros, so rounding changes nothing. */
static void build_whole_numbers(trial *t) {
  static float x[MOST_ROWS * MOST_DEPTH];
  product_size size = draw_size(t);
  int extreme = TRIAL_PICK(t, 0, 0, 127, -127);
  for (dim i = 0; i < size.rows * size.depth; i++) {
    dim k = i % size.depth;
    x[i] = (float)(extreme ? extreme : k % 8 == 0 ? 127 : random_int(&t->random, -127, 127));
    if (k / 32 == 2) x[i] = 0;
  }
  trial_output(t, multiply(t, size, x, extreme != 0));
}

static void sums_of_bytes_are_exact(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_whole_numbers, .steps = 1, .uses = "compressed matmul"}, 20);
}

/* The same, where no two neighbours add up to more than 127 either. */
static void build_whole_pairs(trial *t) {
  static float x[MOST_ROWS * MOST_DEPTH];
  product_size size = draw_size(t);
  const int extreme = TRIAL_PICK(t, 0, 0, 127, -127);
  for (dim i = 0; i < size.rows * size.depth; i++) {
    const dim k = i % size.depth;
    const int whole = extreme ? extreme : k % 8 == 0 ? 127 : random_int(&t->random, -127, 127);
    x[i] = (float)(k % 2 == 0 ? whole : extreme ? 0 : x[i - 1] > 0 ? -abs(whole) : abs(whole));
    if (k / 128 == 2) x[i] = 0;
  }
  trial_output(t, multiply(t, size, x, extreme != 0));
}

static void sums_of_8_bit_weights_are_exact(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_whole_pairs, "8 bits", .steps = 1, .uses = "compressed matmul"}, 40);
}

/* Equal activations and the highest levels would overflow a 16-bit sum of two products. */
static void build_equal_activations(trial *t) {
  static float x[MOST_ROWS * MOST_DEPTH];
  product_size size = draw_size(t);
  for (dim i = 0; i < size.rows * size.depth; i++) x[i] = i / size.depth % 2 ? 0x1p-10f : -0x1p-10f;
  trial_output(t, multiply(t, size, x, true));
}

static void sums_of_8_bit_weights_do_not_saturate(void **state) {
  (void)state;
  /* Half a level in 63, of sums of up to 512 * 255 / 8 / 1024. */
  trial_check_seeds((trial_spec){build_equal_activations, "8 bits", .absolute = 0.13, .steps = 1},
                    12);
}

/* The reference evaluator takes `x` unrounded. */
static void build_rounding(trial *t) {
  static float x[MOST_ROWS * MOST_DEPTH];
  product_size size = draw_size(t);
  random_fill(&t->random, WEFT_FLOAT32, x, size.rows * size.depth, -1, 1);
  if (size.rows > 1) x[size.depth + 77] = NAN;
  trial_output(t, multiply(t, size, x, false));
}

static void rounding_is_bounded_and_keeps_nan(void **state) {
  (void)state;
  /* Six deviations of 512 errors of up to 1 / 254, times weights of up to 15 / 4. */
  trial_check_seeds((trial_spec){build_rounding, .absolute = 0.7, .steps = 1}, 8);
  /* Errors of up to 1 / 127, where pairs are bounded, times weights of up to 255 / 8. */
  trial_check_seeds((trial_spec){build_rounding, "8 bits", .absolute = 12, .steps = 1}, 8);
}

static float widened(bool is_bfloat16, uint16_t bits) {
  return (is_bfloat16 ? bfloat16_to_float : float16_to_float)(bits);
}

/* Stored either way round, and maybe a part of a wider matrix. */
static void build_exact_halves(trial *t) {
  graph *g = t->graph;
  const dim depth = TRIAL_PICK(t, 61, 384, 385, 768, 769, 1160);
  const dim columns = round_up(65536 / depth + 1, 64) + TRIAL_PICK(t, 0, 1, 17, 63);
  const dim skipped = TRIAL_PICK(t, 0, 0, 3), count = depth * (columns + skipped);
  const bool is_bfloat16 = random_bool(&t->random), is_transposed = random_bool(&t->random);
  void *data;
  const dim shape[] = {depth, columns + skipped, depth};
  value *weights = graph_constant_new(g, WEFT_FLOAT32, 2, shape + is_transposed, &data);
  float *w = data;
  random_fill(&t->random, WEFT_FLOAT32, w, count, -1, 1);
  for (dim i = 0; i < count; i++) {
    w[i] = widened(is_bfloat16, (is_bfloat16 ? bfloat16_from_double : float16_from_double)(w[i]));
  }
  if (is_transposed) weights = op_swap_axes(g, weights, 0, 1);
  weights = op_slice_axis(g, weights, 1, skipped, columns);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), depth));
  trial_output(t, random_tail(t, op_matmul(g, x, weights)));
}

static void floats_that_fit_16_bits_are_held_so(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_exact_halves, .absolute = 2e-4, .relative = 1e-5,
                   .uses = "compressed matmul", .sizes = {{1}, {2}, {4}, {5}, {6}, {7}, {19}}},
      20);
}

typedef struct {
  bool is_bfloat16;
  float last;   /* replaces the last weight, unless 0 */
  bool may_fit; /* once passes/subnormals.c has lifted it, which only some CPUs ask for */
} every_half;

/* Every number of the format, times 1. */
static void build_every_half(trial *t) {
  const every_half *spec = t->context;
  enum { COUNT = 1 << 16 };
  void *data;
  value *weights = graph_constant_new(t->graph, WEFT_FLOAT32, 2, (dim[]){1, COUNT}, &data);
  float *w = data;
  for (int i = 0; i < COUNT; i++) {
    w[i] = widened(spec->is_bfloat16, (uint16_t)i);
    if (isnan(w[i])) w[i] = spec->is_bfloat16 ? NAN : 0;
  }
  if (spec->last != 0) w[COUNT - 1] = spec->last;
  value *ones = trial_input_in(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), 1), 1, 1);
  trial_output(t, op_matmul(t->graph, ones, weights));
}

static void no_weight_changes(void **state) {
  (void)state;
  static const every_half cases[] = {{true},
                                     {false},
                                     {true, 1 + 0x1p-8f},
                                     {true, 0x1p-134f, .may_fit = true},
                                     {true, 0x1.01p-134f},
                                     {false, 1 + 0x1p-11f},
                                     {false, 0x1p-25f},
                                     {false, 0x3p-25f},
                                     {false, 0x1p-130f},
                                     {false, 65536},
                                     {false, NAN}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const char *kind = cases[i].last == 0 ? "compressed matmul" : "matmul";
    trial_check_seeds((trial_spec){build_every_half, &cases[i], .sizes = {{1}, {7}},
                                   .uses = cases[i].may_fit ? NULL : kind},
                      1);
  }
}

static void build_write_cache(trial *t) {
  data_type type = TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT16);
  dim past = TRIAL_PICK(t, 0, 1, 9), count = TRIAL_PICK(t, 1, 4);
  value *rows = op_swap_axes(t->graph, trial_input(t, type, INTS(3, count, 2, 5)), 1, 2);
  value_list operands = VALUES(trial_input(t, type, INTS(3, 2, past, 5)), rows,
                               trial_input_in(t, WEFT_INT64, INTS(3), -2, 16));
  write_cache_options options = {count + TRIAL_PICK(t, 0, past, 12)};
  trial_output(t, graph_op(t->graph, OP_WRITE_CACHE, operands, &options));
}

static void write_cache(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_write_cache, .steps = 1, .uses = "write cache"}, 30);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sums_of_bytes_are_exact),
      cmocka_unit_test(sums_of_8_bit_weights_are_exact),
      cmocka_unit_test(sums_of_8_bit_weights_do_not_saturate),
      cmocka_unit_test(rounding_is_bounded_and_keeps_nan),
      cmocka_unit_test(floats_that_fit_16_bits_are_held_so),
      cmocka_unit_test(no_weight_changes),
      cmocka_unit_test(write_cache),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
