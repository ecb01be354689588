/* Attention and the recurrent layers. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "support/draws.h"
#include "support/instruction_sets.h"

static value *heads(trial *t, dim batch, dim count, dim length, dim size) {
  return op_swap_axes(t->graph, trial_input(t, WEFT_FLOAT32, INTS(batch, length, count, size)), 1,
                      2);
}

static value *random_mask(trial *t, data_type type, dim queries, dim keys) {
  dim shape[] = {1, TRIAL_PICK(t, 1, 2), 0, 0};
  shape[2] = TRIAL_PICK(t, 1, queries);
  shape[3] = TRIAL_PICK(t, 1, keys, keys, keys);
  return random_bool(&t->random) ? trial_input(t, type, (int_list){4, shape}) : NULL;
}

static void build_attention(trial *t) {
  graph *g = t->graph;
  dim queries = TRIAL_PICK(t, 1, 4, 5, 24, 25, 50, 130),
      keys = TRIAL_PICK(t, 0, 1, 15, 96, 97, 256, 257, 530);
  dim depth = TRIAL_PICK(t, 1, 8, 20), size = TRIAL_PICK(t, 3, 16, 70), batch = TRIAL_PICK(t, 1, 2);
  dim groups = TRIAL_PICK(t, 1, 2);
  value *query = heads(t, batch, 2, queries, depth);
  value *key = heads(t, TRIAL_PICK(t, 1, batch), groups, keys, depth);
  value *values = heads(t, batch, groups, keys, size);
  value *bias = random_mask(t, WEFT_FLOAT32, queries, keys);
  value *keep = random_mask(t, WEFT_BOOL, queries, keys);
  attention_options options = {1.5, random_bool(&t->random) ? -INFINITY : -1e4};
  options.causal = random_bool(&t->random);
  options.causal_offset = TRIAL_PICK(t, 0, -2, keys - queries);
  options.zero_nan = random_bool(&t->random);
  options.softcap = TRIAL_PICK(t, 0, 0, 2);
  value *sink = between(t, 0, 2) == 0 ? trial_input_in(t, WEFT_FLOAT32, INTS(2), -2, 6) : NULL;
  value *y = graph_op(g, OP_ATTENTION, VALUES(query, key, values, bias, keep, sink), &options);
  trial_output(t, op_swap_axes(g, y, 1, 2));
}

static void attention_is_right_with_any_mask(void **state) {
  (void)state;
  /* A bias added to the fill of -1e4 keeps only 10 bits in float32. */
  trial_check_seeds((trial_spec){build_attention, .absolute = 3e-4, .uses = "attention"}, 90);
}

typedef enum { PADDED_RIGHT, PADDED_LEFT, WINDOW, WINDOW_AND_FIRST, PATTERNS } mask_pattern;

static bool is_shown(mask_pattern pattern, dim query, dim key, dim reach) {
  if (pattern == PADDED_RIGHT) return key < reach;
  if (pattern == PADDED_LEFT) return key >= reach;
  return llabs(query - key) < reach / 4 || (pattern == WINDOW_AND_FIRST && key < 2);
}

/* An input of one head, now and then with `odd` at one place. */
static value *with_odd_number(trial *t, dim rows, dim size, float odd) {
  float *x = malloc((size_t)(rows * size) * sizeof *x);
  random_fill(&t->random, WEFT_FLOAT32, x, rows * size, -1, 1);
  if (between(t, 0, 4) == 0) x[between(t, 0, rows * size - 1)] = odd;
  value *v = trial_input_data(t, WEFT_FLOAT32, INTS(1, 1, rows, size), x);
  free(x);
  return v;
}

/* With -10000, a key of 1e7 outweighs its mask. A query whose keys are all hidden by that has no
 * accurate result in float32, so those get only the other levels. */
static void build_hidden_keys(trial *t) {
  enum { MOST_QUERIES = 130, MOST_KEYS = 300 };
  static float bias[MOST_QUERIES * MOST_KEYS];
  static uint8_t keep[MOST_QUERIES * MOST_KEYS];
  const dim queries = TRIAL_PICK(t, 5, 17, 64, MOST_QUERIES), size = TRIAL_PICK(t, 5, 32, 64);
  const dim keys = TRIAL_PICK(t, 7, 95, 96, 97, 193, MOST_KEYS);
  const mask_pattern pattern = (mask_pattern)between(t, 0, PATTERNS - 1);
  const dim reach = between(t, 0, 5) == 0 ? TRIAL_PICK(t, 0, keys) : between(t, 1, keys);
  const dim rows = pattern < WINDOW && random_bool(&t->random) ? 1 : queries;
  const bool adds = random_bool(&t->random);
  attention_options options = {0.5, .causal = between(t, 0, 3) == 0};
  bool all_see = true;
  for (dim query = 0; query < queries; query++) {
    bool sees = false;
    for (dim key = 0; key < keys; key++) {
      keep[query * keys + key] = is_shown(pattern, query, key, reach);
      sees |= keep[query * keys + key] && (!options.causal || key <= query);
    }
    all_see &= sees;
  }
  const float level =
      (float[]){-INFINITY, -FLT_MAX, -1e4f}[between(t, 0, all_see || !adds ? 2 : 1)];
  for (dim i = 0; i < rows * keys; i++) bias[i] = keep[i] ? 0 : level;
  options.fill = level;
  options.zero_masked = random_bool(&t->random);
  value *query = heads(t, 1, 2, queries, size);
  value *key = with_odd_number(t, keys, size, random_bool(&t->random) ? NAN : 1e7f);
  value *values = with_odd_number(t, keys, size, options.causal ? 2 : NAN);
  value *mask = trial_input_data(t, adds ? WEFT_FLOAT32 : WEFT_BOOL, INTS(1, 1, rows, keys),
                                 adds ? (void *)bias : keep);
  trial_output(
      t, graph_op(t->graph, OP_ATTENTION,
                  VALUES(query, key, values, adds ? mask : NULL, adds ? NULL : mask), &options));
}

static void hidden_keys_count_only_where_they_should(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_hidden_keys, .absolute = 2e-5, .uses = "attention"}, 150);
}

static value *maybe(trial *t, int_list shape) {
  return random_bool(&t->random) ? trial_constant(t, WEFT_FLOAT32, shape) : NULL;
}

static void build_recurrent(trial *t) {
  op_id op = (op_id)TRIAL_PICK(t, OP_LSTM, OP_GRU, OP_RNN);
  dim gates = op == OP_LSTM ? 4 : op == OP_GRU ? 3 : 1, batch = TRIAL_PICK(t, 1, 1, 3, 7);
  dim features = TRIAL_PICK(t, 1, 20);
  recurrent_options o = {.steps = TRIAL_PICK(t, 1, 2, 5)};
  o.hidden_size = TRIAL_PICK(t, 1, 15, 16, 64, 70, 129);
  o.return_sequence = random_bool(&t->random);
  o.reset_after = random_bool(&t->random);
  o.direction = (recurrent_direction)TRIAL_PICK(t, 0, 1, 2);
  o.layout = (int)TRIAL_PICK(t, 0, 1);
  dim ways = o.direction == DIRECTION_BOTH ? 2 : 1, rows = gates * o.hidden_size;
  value *in[LSTM_LENGTHS + 1], **next = in;
  *next++ = trial_input(t, WEFT_FLOAT32, INTS(o.steps, batch, features));
  *next++ = random_weights(t, INTS(ways, rows, features));
  *next++ = trial_constant_in(t, WEFT_FLOAT32, INTS(ways, rows, o.hidden_size), -0.2, 0.2);
  *next++ = maybe(t, INTS(ways, rows));
  *next++ = maybe(t, INTS(ways, rows));
  if (op == OP_LSTM) *next++ = maybe(t, INTS(ways, 3 * o.hidden_size));
  *next++ = maybe(t, INTS(ways, batch, o.hidden_size));
  if (op == OP_LSTM) *next++ = maybe(t, INTS(ways, batch, o.hidden_size));
  *next++ = random_bool(&t->random) ? trial_input_in(t, WEFT_INT32, INTS(batch), 0, 6) : NULL;
  value_list outputs = graph_apply(t->graph, op, (value_list){(int)(next - in), in}, &o);
  for (int i = 0; i < outputs.count; i++) trial_output(t, outputs.items[i]);
}

static void recurrent_layers_are_right(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_recurrent, .absolute = 2e-5, .steps = 1}, 80);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(attention_is_right_with_any_mask),
                                     cmocka_unit_test(hidden_keys_count_only_where_they_should),
                                     cmocka_unit_test(recurrent_layers_are_right)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
