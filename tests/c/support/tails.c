#include "support/tails.h"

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
