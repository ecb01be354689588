/* The CPU's steps that move elements, against the reference evaluator. */
#include "base/integer.h"
#include "graph/checked.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

static data_type any_size(trial *t) {
  return TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT32, WEFT_UINT8, WEFT_INT16, WEFT_INT64);
}

static value *any_input(trial *t, int least_rank, int64_t most_items) {
  dim shape[MAX_RANK];
  data_type type = any_size(t);
  return trial_input(t, type, trial_shape(t, (int)between(t, least_rank, 4), most_items, shape));
}

static value *shuffled(trial *t, value *x) {
  dim order[MAX_RANK];
  return op_transpose(t->graph, x, trial_permutation(t, x->rank, order));
}

static void build_transpose(trial *t) {
  trial_output(t, shuffled(t, any_input(t, 2, 40000)));
}

static void build_channel_transposes(trial *t) {
  for (dim channels = 2; channels <= 5; channels++) {
    data_type type = any_size(t);
    dim pixels = trial_size(t, 3000);
    trial_output(t, op_swap_axes(t->graph, trial_input(t, type, INTS(2, channels, pixels)), 1, 2));
    trial_output(t, op_swap_axes(t->graph, trial_input(t, type, INTS(2, pixels, channels)), 1, 2));
  }
}

/* The reshape merges axes that the first transpose has taken apart. */
static void build_merged_transpose(trial *t) {
  graph *g = t->graph;
  const dim block = TRIAL_PICK(t, 2, 2, 3), width = TRIAL_PICK(t, 3, 8, 9, 16, 17, 28, 33);
  value *x = trial_input(t, any_size(t), INTS(5, 3, block, width, block));
  x = op_reshape(g, op_transpose(g, x, INTS(1, 3, 2, 4, 0)), INTS(1, 3, width, block * block * 5));
  trial_output(t, op_transpose(g, x, INTS(0, 3, 1, 2)));
}

static void build_view(trial *t) {
  value *x = any_input(t, 1, 10000);
  dim starts[MAX_RANK], sizes[MAX_RANK], strides[MAX_RANK], axes[MAX_RANK];
  int rank = x->rank;
  for (int i = 0; i < rank; i++) {
    starts[i] = between(t, 0, min_i64(2, x->shape[i] - 1));
    sizes[i] = x->shape[i] - starts[i];
    strides[i] = TRIAL_PICK(t, 1, 1, 2, 3);
  }
  x = graph_op(t->graph, OP_SLICE, VALUES(x),
               &(slice_options){{rank, starts}, {rank, sizes}, {rank, strides}});
  trial_output(t, x);
  x = graph_op(t->graph, OP_REVERSE, VALUES(x), &(reverse_options){trial_axes(t, rank, axes)});
  trial_output(t, x);
  int axis = (int)between(t, 0, rank);
  x = op_unsqueeze(t->graph, x, axis);
  memcpy(sizes, x->shape, sizeof sizes);
  sizes[axis] = trial_size(t, 40000 / value_count(t->graph, x));
  trial_output(t, op_expand(t->graph, x, (int_list){rank + 1, sizes}));
}

static void build_concat(trial *t) {
  value *parts[3] = {shuffled(t, any_input(t, 1, 20000))};
  int rank = parts[0]->rank, axis = (int)between(t, 0, rank - 1);
  dim shape[MAX_RANK];
  memcpy(shape, parts[0]->shape, sizeof shape);
  for (int i = 1; i < COUNT_OF(parts); i++) {
    shape[axis] = between(t, 0, parts[0]->shape[axis]);
    parts[i] = trial_input(t, parts[0]->type, (int_list){rank, shape});
  }
  trial_output(t, op_concat(t->graph, (value_list){COUNT_OF(parts), parts}, axis));
}

static void build_concat_of_slices(trial *t) {
  graph *g = t->graph;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(50, 40));
  value *parts[] = {op_slice_axis(g, x, 1, 21, 19), op_slice_axis(g, x, 1, 0, 7)};
  trial_output(t, op_concat(g, (value_list){COUNT_OF(parts), parts}, 1));
}

static void build_pad_and_tile(trial *t) {
  value *x = shuffled(t, any_input(t, 1, 200));
  dim before[MAX_RANK], after[MAX_RANK], repeats[MAX_RANK];
  for (int i = 0; i < x->rank; i++) {
    before[i] = TRIAL_PICK(t, 0, 1, 2, 5);
    after[i] = TRIAL_PICK(t, 0, 1, 3, 6);
    repeats[i] = TRIAL_PICK(t, 1, 1, 2, 3, 5);
  }
  pad_options options = {
      {x->rank, before}, {x->rank, after}, between(t, 0, PAD_WRAP), REAL_NUMBER(7)};
  trial_output(t, graph_op(t->graph, OP_PAD, VALUES(x), &options));
  trial_output(t, graph_op(t->graph, OP_TILE, VALUES(x), &(tile_options){{x->rank, repeats}}));
}

static void build_triangular(trial *t) {
  value *x = any_input(t, 2, 20000);
  triangular_options options = {random_bool(&t->random), TRIAL_PICK(t, -999, -2, -1, 0, 1, 5, 999)};
  trial_output(t, graph_op(t->graph, OP_TRIANGULAR, VALUES(x), &options));
}

/* Some are out of range. */
static value *indices_for(trial *t, int_list shape, dim size) {
  data_type type = TRIAL_PICK(t, WEFT_INT32, WEFT_INT64, WEFT_UINT32);
  return trial_input_in(t, type, shape, (double)(-size - 2), (double)(size + 2));
}

static void add_scatter(trial *t, op_id op, value *x, value *indices, value *like, int axis) {
  value *updates = trial_input(t, x->type, shape_of(like));
  scatter_options options = {axis, x->type != WEFT_INT16 ? between(t, 0, SCATTER_MIN) : 0};
  trial_output(t, like);
  trial_output(t, graph_op(t->graph, op, VALUES(x, indices, updates), &options));
}

static void build_indexing(trial *t) {
  graph *g = t->graph;
  value *x = any_input(t, 1, 3000);
  int axis = (int)between(t, 0, x->rank - 1);
  dim shape[MAX_RANK], size = x->shape[axis];
  int_list few = trial_shape(t, (int)between(t, 0, 2), 10 * size, shape);
  trial_output(t, op_gather(g, x, indices_for(t, few, size), axis));

  for (int i = 0; i < x->rank; i++) shape[i] = between(t, (x->shape[i] + 1) / 2, x->shape[i]);
  value *indices = indices_for(t, (int_list){x->rank, shape}, size);
  value *picked = graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, indices), &(axis_options){axis});
  add_scatter(t, OP_SCATTER_ELEMENTS, x, indices, picked, axis);

  dim tuples = trial_size(t, 10 * x->shape[0]);
  indices = indices_for(t, INTS(tuples, axis + 1), size);
  add_scatter(t, OP_SCATTER_ND, x, indices, graph_op(g, OP_GATHER_ND, VALUES(x, indices), NULL), 0);
  if (axis == 0) return;
  indices = indices_for(t, INTS(x->shape[0], 3, axis), size);
  trial_output(t, graph_op(g, OP_GATHER_ND, VALUES(x, indices), &(gather_nd_options){1}));
}

/* Indices that are in range, and so take the shortest path; for whole rows they are expanded. */
static void build_checked_indices(trial *t) {
  graph *g = t->graph;
  const data_type type =
      TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT32, WEFT_FLOAT64, WEFT_INT32, WEFT_UINT8, WEFT_INT16);
  dim shape[] = {between(t, 1, 5), TRIAL_PICK(t, 2, 9, 30), TRIAL_PICK(t, 1, 3, 17, 70, 1030)};
  if (shape[2] > 100) shape[1] = 3;
  const int axis = (int)between(t, 0, 2);
  const dim size = shape[axis];
  value *x = trial_input(t, type, (int_list){3, shape});
  shape[axis] = between(t, 1, size + 3);
  value *indices = trial_input_in(t, TRIAL_PICK(t, WEFT_INT32, WEFT_INT64),
                                  INTS(shape[0], shape[1], between(t, 0, 1) ? shape[2] : 1),
                                  between(t, 0, 3) ? 0 : (double)-size, (double)(size - 1));
  indices = op_checked(g, op_expand(g, indices, (int_list){3, shape}), NEEDS_INDEX, INTS(size));
  value *picked = graph_op(g, OP_GATHER_ELEMENTS, VALUES(x, indices), &(axis_options){axis});
  add_scatter(t, OP_SCATTER_ELEMENTS, op_concat(g, VALUES(x, x), (axis + 1) % 3), indices, picked,
              axis);
}

static void build_nibble_rows(trial *t) {
  value *table = trial_input(t, WEFT_UINT4, INTS(3, 9, TRIAL_PICK(t, 2, 6, 100)));
  trial_output(t, op_gather(t->graph, table, indices_for(t, INTS(2, 5), 9), (int)between(t, 0, 1)));
}

static void build_unaligned_table(trial *t) {
  enum { ROWS = 700, COLUMNS = 33 };
  value *bytes = trial_constant_in(t, WEFT_UINT8, INTS(4 * ROWS * COLUMNS + 1), 0, 100);
  value *table = graph_constant_in(t->graph, WEFT_FLOAT32, 2, (dim[]){ROWS, COLUMNS},
                                   (const char *)bytes->data + 1, bytes->storage);
  trial_output(t, op_gather(t->graph, table, indices_for(t, INTS(50), ROWS), 0));
}

static void build_symbolic(trial *t) {
  graph *g = t->graph;
  dim rows = trial_symbol(t, 0), columns = trial_symbol(t, 1);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(rows, columns));
  data_type type = TRIAL_PICK(t, WEFT_INT32, WEFT_INT64, WEFT_UINT8);
  trial_output(t, op_dims(g, type, INTS(2), (dim[]){columns, rows}));
  trial_output(t,
               graph_op(g, OP_RANGE, (value_list){0}, &(range_options){type, rows, -2, columns}));
  trial_output(t, op_concat(g, VALUES(x, trial_input(t, WEFT_FLOAT32, INTS(rows, 1))), 1));
  trial_output(t, graph_op(g, OP_PAD, VALUES(op_swap_axes(g, x, 0, 1)),
                           &(pad_options){INTS(1, rows), INTS(0, 2), .value = REAL_NUMBER(3)}));
}

static void transposes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_transpose}, 80);
  trial_check_seeds((trial_spec){build_channel_transposes, .uses = "copy"}, 12);
  trial_check_seeds((trial_spec){build_merged_transpose, .steps = 1}, 25);
}

static void slices_reversals_and_expansions(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_view}, 80);
}

static void concatenation(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_concat}, 40);
  trial_check_seeds((trial_spec){build_concat_of_slices, .steps = 1}, 1);
}

static void pad_tile_and_triangular(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_pad_and_tile}, 50);
  trial_check_seeds((trial_spec){build_triangular, .specials = true}, 25);
}

static void gathers_and_scatters(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_indexing, .specials = true}, 50);
  trial_check_seeds((trial_spec){build_checked_indices, .specials = true, .avoids = "check"}, 60);
  trial_check_seeds((trial_spec){build_nibble_rows, .steps = 1}, 8);
  trial_check_seeds((trial_spec){build_unaligned_table, .steps = 1}, 1);
}

static void changing_and_empty_sizes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_symbolic, .sizes = {{3, 5}, {0, 4}, {40, 0}, {17, 33}}}, 6);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(transposes),           cmocka_unit_test(slices_reversals_and_expansions),
      cmocka_unit_test(concatenation),        cmocka_unit_test(pad_tile_and_triangular),
      cmocka_unit_test(gathers_and_scatters), cmocka_unit_test(changing_and_empty_sizes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
