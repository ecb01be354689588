/* The steps for linearAttention, expertMatmul, slideCache and a router's topK. */
#include "base/integer.h"
#include "graph/ops/decoder.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

static void output_all(trial *t, op_id op, value_list operands, const void *options) {
  value_list results = graph_apply(t->graph, op, operands, options);
  for (int i = 0; i < results.count; i++) trial_output(t, results.items[i]);
}

/* Rows that lie apart, as the parts of a packed projection do. */
static value *spaced_rows(trial *t, dim batch, dim length, dim width, double most) {
  value *packed = trial_input_in(t, WEFT_FLOAT32, INTS(batch, length, width + 3), -most, most);
  return op_slice_axis(t->graph, packed, 2, 1, width);
}

static void build_linear_attention(trial *t) {
  dim batch = between(t, 1, 2), length = trial_symbol(t, 0), keys = between(t, 1, 2);
  dim heads = keys * between(t, 1, 2), queries = TRIAL_PICK(t, keys, heads, 3 * heads);
  dim depth = TRIAL_PICK(t, 1, 7, 16), width = TRIAL_PICK(t, 1, 15, 16, 33, 64, 130);
  value *operands[LINEAR_RATE + 1];
  operands[LINEAR_QUERY] = spaced_rows(t, batch, length, queries * depth, 1);
  operands[LINEAR_KEY] = spaced_rows(t, batch, length, keys * depth, 0.3);
  operands[LINEAR_VALUE] = spaced_rows(t, batch, length, heads * width, 1);
  operands[LINEAR_STATE] = trial_input(t, WEFT_FLOAT32, INTS(batch, heads, depth, width));
  dim decays = TRIAL_PICK(t, 0, heads, heads * depth), rates = TRIAL_PICK(t, 0, 1, heads);
  operands[LINEAR_DECAY] = decays ? spaced_rows(t, batch, length, decays, 0.2) : NULL;
  operands[LINEAR_RATE] = rates ? spaced_rows(t, batch, length, rates, 1) : NULL;
  output_all(t, OP_LINEAR_ATTENTION, (value_list){COUNT_OF(operands), operands},
             &(linear_attention_options){0.4, between(t, 0, 1)});
}

static void linear_attention(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_linear_attention, .absolute = 1e-5, .relative = 1e-5,
                                 .sizes = {{0}, {1}, {2}, {9}}, .uses = "linear attention"},
                    24);
}

/* The context says whether the input is rounded to bytes. Some choices are out of range. */
static void build_experts(trial *t) {
  const bool rounds = t->context != NULL;
  data_type type =
      rounds ? WEFT_UINT4
             : TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT16, WEFT_BFLOAT16, WEFT_UINT4, WEFT_UINT8);
  dim experts = TRIAL_PICK(t, 1, 3, 5), picks = between(t, 1, 3), tokens = trial_symbol(t, 0);
  dim blocks = TRIAL_PICK(t, 1, 2, 13), depth = blocks == 1 ? between(t, 1, 40) : blocks * 32;
  dim columns = TRIAL_PICK(t, 1, 24, 64, blocks == 13 ? 33 : 270);
  value *operands[EXPERT_ZERO_POINT + 1] = {NULL};
  operands[EXPERT_INPUT] = spaced_rows(t, tokens, TRIAL_PICK(t, 1, picks), depth, 1);
  operands[EXPERT_CHOICES] =
      trial_input_in(t, WEFT_INT64, INTS(tokens, picks), -1, (double)experts);
  if (between(t, 0, 1)) operands[EXPERT_BIAS] = random_weights(t, INTS(experts, columns));
  if (type_is_float(type)) {
    operands[EXPERT_WEIGHTS] = trial_constant(t, type, INTS(experts, columns, depth));
  } else {
    const double most = type == WEFT_UINT4 ? 15 : 255;
    int_list each = INTS(experts, columns, blocks);
    operands[EXPERT_WEIGHTS] = trial_constant_in(t, type, INTS(experts, columns, depth), 0, most);
    operands[EXPERT_SCALE] = trial_constant_in(t, WEFT_FLOAT32, each, -1 / most, 1 / most);
    operands[EXPERT_ZERO_POINT] =
        trial_constant_in(t, type, between(t, 0, 1) ? each : NO_INTS, 0, most);
  }
  output_all(t, OP_EXPERT_MATMUL, (value_list){COUNT_OF(operands), operands},
             &(expert_options){rounds ? ACCURACY_INT8 : 0});
}

static void experts(void **state) {
  (void)state;
  trial_spec spec = {build_experts, .absolute = 5e-5, .sizes = {{1}, {6}, {50}}, .steps = 1,
                     .uses = "expert matmul"};
  trial_check_seeds(spec, 36);
  /* Six deviations of 416 errors of up to 1 / 254, times weights of about 1 / 4. */
  spec.absolute = 0.07;
  spec.context = &spec;
  trial_check_seeds(spec, 8);
}

static void build_slide_cache(trial *t) {
  data_type type = TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT16);
  dim past = TRIAL_PICK(t, 0, 1, 9), count = TRIAL_PICK(t, 1, 4, 12);
  value *rows = op_swap_axes(t->graph, trial_input(t, type, INTS(3, count, 2, 5)), 1, 2);
  value_list operands = VALUES(trial_input(t, type, INTS(3, 2, past, 5)), rows,
                               trial_input_in(t, WEFT_INT64, INTS(3), -1, 10),
                               trial_input_in(t, WEFT_INT64, INTS(3), -1, 12));
  output_all(t, OP_SLIDE_CACHE, operands,
             &(slide_cache_options){past + between(t, 1, 3), TRIAL_PICK(t, 0, 2, past + count)});
}

static void slide_cache(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_slide_cache, .steps = 1, .uses = "slide cache"}, 30);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(linear_attention),
      cmocka_unit_test(experts),
      cmocka_unit_test(slide_cache),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
