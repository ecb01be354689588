/* The element-wise operators but cast, on whole tensors. */
#include "reference/family.h"
#include "reference/scalar.h"

static weft_status evaluate_function(reference_call *call) {
  const scalar_function *f = scalar_function_of(call->op);
  const tensor *out = &call->outputs[0];
  tensor a = broadcast_like(&call->inputs[0], out);
  tensor b = broadcast_like(&call->inputs[call->input_count - 1], out);
  bool integers = f->integer && !type_is_float(a.type);
  for (walk w = WALK(out, &a, &b); !w.done; walk_next(&w)) {
    if (integers) {
      int_pair operands = {a.type, int_at(&a, w.at[1]), int_at(&b, w.at[2])};
      set_int(out, w.at[0], f->integer(operands));
    } else if (f->binary) {
      set_real(out, w.at[0], f->binary(real_at(&a, w.at[1]), real_at(&b, w.at[2])));
    } else if (f->unary) {
      set_real(out, w.at[0], f->unary(real_at(&a, w.at[1])));
    } else {
      set_real(out, w.at[0], f->parametric(real_at(&a, w.at[1]), call->options));
    }
  }
  return WEFT_OK;
}

static weft_status evaluate_formula(reference_call *call) {
  const op_formula *formula = op_get(call->op)->formula;
  const tensor *out = &call->outputs[0];
  int64_t count = tensor_count(out);
  for (int64_t i = 0; i < count && keeps_going(i); i++)
    set_real(out, i, scalar_evaluate_formula(formula, real_at(&call->inputs[0], i)));
  return WEFT_OK;
}

/* Replaces the elements of `t` that lie beyond `bound`. */
static void apply_bound(const tensor *t, number bound, bool is_upper) {
  if (bound.kind == NUMBER_ABSENT) return;
  int64_t element = 0;
  tensor limit = {.type = t->type, .data = &element};
  element_set_number(t->type, &element, 0, bound);
  int64_t count = tensor_count(t);
  if (type_is_float(t->type)) {
    double edge = real_at(&limit, 0);
    for (int64_t i = 0; i < count && keeps_going(i); i++) {
      if (is_upper ? real_at(t, i) > edge : real_at(t, i) < edge) set_real(t, i, edge);
    }
    return;
  }
  int64_t edge = int_at(&limit, 0);
  for (int64_t i = 0; i < count && keeps_going(i); i++) {
    int64_t x = int_at(t, i);
    if (is_upper ? int_less(t->type, edge, x) : int_less(t->type, x, edge)) set_int(t, i, edge);
  }
}

static weft_status evaluate_clamp(reference_call *call) {
  const clamp_options *options = call->options;
  const tensor *out = &call->outputs[0];
  copy_run(out, 0, &call->inputs[0], 0, tensor_count(out));
  apply_bound(out, options->min, false);
  apply_bound(out, options->max, true);
  return WEFT_OK;
}

static weft_status evaluate_where(reference_call *call) {
  const tensor *out = &call->outputs[0];
  tensor condition = broadcast_like(&call->inputs[0], out);
  tensor if_true = broadcast_like(&call->inputs[1], out);
  tensor if_false = broadcast_like(&call->inputs[2], out);
  for (walk w = WALK(out, &condition, &if_true, &if_false); !w.done; walk_next(&w)) {
    if (int_at(&condition, w.at[1]) != 0) {
      copy_element(out, w.at[0], &if_true, w.at[2]);
    } else {
      copy_element(out, w.at[0], &if_false, w.at[3]);
    }
  }
  return WEFT_OK;
}

evaluator *elementwise_evaluator(op_id op) {
  if (op == OP_CLAMP) return evaluate_clamp;
  if (op == OP_WHERE) return evaluate_where;
  if (scalar_function_of(op)) return evaluate_function;
  return op_get(op)->formula ? evaluate_formula : NULL;
}
