/* The CPU's Fourier transforms, against the reference evaluator. */
#include <math.h>

#include "graph/ops/numerical.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

/* Inputs are scaled so that results are about 1, whatever the length. */
static const double TOLERANCE = 2e-6;

static value *signal_for(trial *t, int_list shape, dim length, bool inverse) {
  const double most = inverse ? sqrt((double)length) : 1 / sqrt((double)length);
  return trial_input_in(t, WEFT_FLOAT32, shape, -most, most);
}

static void add_dft(trial *t, dim signals, dim length) {
  const dim parts = between(t, 1, 2);
  dft_options options = {.inverse = between(t, 0, 2) == 0};
  options.one_sided = parts == 1 && !options.inverse && between(t, 0, 1);
  value *x = signal_for(t, INTS(signals, length, parts), length, options.inverse);
  trial_output(t, graph_op(t->graph, OP_DFT, VALUES(x), &options));
}

static void build_short(trial *t) {
  for (dim length = between(t, 1, 8); length <= 110; length += 8) {
    add_dft(t, TRIAL_PICK(t, 1, 3, 4, 7, 8, 9, 17), length);
  }
}

/* Powers of two, other small factors, and large ones, around the lengths where methods change. */
static void build_long(trial *t) {
  const dim length =
      TRIAL_PICK(t, 255, 256, 400, 512, 514, 1009, 2209, 4096, 4097, 4410, 4116, 8198, 16384);
  add_dft(t, length < 1000 ? TRIAL_PICK(t, 1, 1, 2, 17) : between(t, 1, 2), length);
}

static void add_stft(trial *t, dim batch, dim size, dim length, dim hop) {
  const dim parts = TRIAL_PICK(t, 1, 1, 2);
  value *x = signal_for(t, INTS(batch, size, parts), length, false);
  const dft_options options = {.one_sided = parts == 1 && between(t, 0, 1), .step = hop};
  trial_output(t, graph_op(t->graph, OP_DFT, VALUES(x, trial_input(t, WEFT_FLOAT32, INTS(length))),
                           &options));
}

static void build_frames(trial *t) {
  const dim length = TRIAL_PICK(t, 1, 2, 15, 16, 53, 106, 400, 1024), hop = between(t, 1, 40);
  add_stft(t, between(t, 1, 3), length + TRIAL_PICK(t, 0, 1, 4, 8, 18) * hop + between(t, 0, 9),
           length, hop);
}

static void build_symbolic(trial *t) {
  const dim batch = trial_symbol(t, 0), size = trial_symbol(t, 1);
  add_stft(t, batch, size, 12, 5);
  value *x = trial_input_in(t, WEFT_FLOAT32, INTS(batch, size, between(t, 1, 2)), -0.03, 0.03);
  trial_output(t, graph_op(t->graph, OP_DFT, VALUES(x), NULL));
}

/* The rows that are left out hold what would spoil any that they were mixed with. */
static void build_beside_spoilt_rows(trial *t) {
  enum { ROWS = 9, LENGTH = 30 };
  float data[ROWS * LENGTH];
  for (int i = 0; i < ROWS * LENGTH; i++) data[i] = (float)between(t, -99, 99) / 500;
  data[3] = NAN;
  data[LENGTH + 4] = INFINITY;
  data[2 * LENGTH + 5] = 1e30f;
  value *x = trial_input_data(t, WEFT_FLOAT32, INTS(ROWS, LENGTH, 1), data);
  trial_output(t, op_slice_axis(t->graph, graph_op(t->graph, OP_DFT, VALUES(x), NULL), 0, 3, 6));
}

static void transforms(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_short, .absolute = TOLERANCE, .uses = "fourier"}, 24);
  trial_check_seeds((trial_spec){build_long, .absolute = TOLERANCE, .steps = 1}, 50);
  trial_check_seeds((trial_spec){build_beside_spoilt_rows, .absolute = TOLERANCE}, 1);
}

static void frames(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_frames, .absolute = TOLERANCE, .steps = 1}, 50);
}

static void changing_and_empty_sizes(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_symbolic, .absolute = TOLERANCE,
                   .sizes = {{1, 600}, {9, 600}, {0, 20}, {3, 12}, {2, 53}, {2, 106}}},
      4);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(transforms), cmocka_unit_test(frames),
                                     cmocka_unit_test(changing_and_empty_sizes)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
