#include "support/draws.h"

#include "base/integer.h"

int trial_pick(trial *t, int_list choices) {
  return (int)choices.items[random_int(&t->random, 0, choices.count - 1)];
}

int64_t trial_size(trial *t, int64_t most) {
  int64_t tile = TRIAL_PICK(t, 2, 2, 4, 8, 16, 32, 64, 96, 256, 512, 2048);
  int64_t size = tile + random_int(&t->random, -1, 1);
  return size <= most ? size : random_int(&t->random, 1, max_i64(most, 1));
}

int_list trial_permutation(trial *t, int count, dim *out_order) {
  for (int i = 0; i < count; i++) {
    int64_t other = random_int(&t->random, 0, i);
    out_order[i] = i;
    out_order[i] = out_order[other];
    out_order[other] = i;
  }
  return (int_list){count, out_order};
}

int_list trial_shape(trial *t, int rank, int64_t most_items, dim *out_shape) {
  dim order[MAX_RANK];
  trial_permutation(t, rank, order);
  for (int i = 0; i < rank; i++) {
    out_shape[order[i]] = trial_size(t, most_items >> (rank - 1 - i));
    most_items /= out_shape[order[i]];
  }
  return (int_list){rank, out_shape};
}

int_list trial_axes(trial *t, int rank, dim *out_axes) {
  trial_permutation(t, rank, out_axes);
  return (int_list){(int)random_int(&t->random, 0, rank), out_axes};
}

value *random_weights(trial *t, int_list shape) {
  return (TRIAL_PICK(t, 0, 0, 0, 1) ? trial_input : trial_constant)(t, WEFT_FLOAT32, shape);
}

value *random_tail(trial *t, value *x) {
  graph *g = t->graph;
  if (random_bool(&t->random)) x = op_add(g, random_weights(t, INTS(x->shape[x->rank - 1])), x);
  if (random_bool(&t->random)) x = op_add(g, x, trial_input(t, WEFT_FLOAT32, shape_of(x)));
  switch (random_int(&t->random, 0, 5)) {
  case 0:
    return op_relu(g, x);
  case 1:
    return op_clamp(g, x, -0.5, 2);
  case 2:
    return op_gelu(g, x);
  case 3:
    return op_mul(g, op_tanh(g, x), op_sub(g, x, trial_input(t, WEFT_FLOAT32, shape_of(x))));
  default:
    return x;
  }
}
