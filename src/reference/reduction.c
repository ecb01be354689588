/* Reductions, argMin and argMax, and running results along an axis. */
#include "graph/ops/reduction.h"

#include "reference/family.h"

/* In these functions, `group` has the axes that are reduced, and starts at offset `base`. */

static double real_extreme(const tensor *group, int64_t base, bool largest) {
  double result = largest ? -INFINITY : INFINITY;
  for (walk w = WALK(group); !w.done; walk_next(&w)) {
    double x = real_at(group, base + w.at[0]);
    result = largest ? real_max(result, x) : real_min(result, x);
  }
  return result;
}

static double log_sum_exp(const tensor *group, int64_t base) {
  double largest = real_extreme(group, base, true), sum = 0;
  if (!isfinite(largest)) return largest;
  for (walk w = WALK(group); !w.done; walk_next(&w)) {
    sum += exp(real_at(group, base + w.at[0]) - largest);
  }
  return largest + log(sum);
}

static double reduce_reals(op_id op, const tensor *group, int64_t base) {
  if (op == OP_REDUCE_MAX || op == OP_REDUCE_MIN) {
    return real_extreme(group, base, op == OP_REDUCE_MAX);
  }
  if (op == OP_REDUCE_LOG_SUM_EXP) return log_sum_exp(group, base);
  double total = op == OP_REDUCE_PRODUCT ? 1 : 0;
  for (walk w = WALK(group); !w.done; walk_next(&w)) {
    double x = real_at(group, base + w.at[0]);
    if (op == OP_REDUCE_L1) x = fabs(x);
    if (op == OP_REDUCE_L2 || op == OP_REDUCE_SUM_SQUARE) x *= x;
    total = op == OP_REDUCE_PRODUCT ? total * x : total + x;
  }
  if (op == OP_REDUCE_MEAN) return total / (double)tensor_count(group);
  if (op == OP_REDUCE_L2) return sqrt(total);
  return op == OP_REDUCE_LOG_SUM ? log(total) : total;
}

static int64_t reduce_integers(op_id op, const tensor *group, int64_t base) {
  data_type type = group->type;
  int64_t total = op == OP_REDUCE_PRODUCT ? 1 : 0;
  if (op == OP_REDUCE_MAX) total = type_lowest(type);
  if (op == OP_REDUCE_MIN) total = (int64_t)type_highest(type);
  for (walk w = WALK(group); !w.done; walk_next(&w)) {
    int64_t x = int_at(group, base + w.at[0]);
    switch (op) {
    case OP_REDUCE_MAX:
      total = int_less(type, total, x) ? x : total;
      break;
    case OP_REDUCE_MIN:
      total = int_less(type, x, total) ? x : total;
      break;
    case OP_REDUCE_PRODUCT:
      total = wrapping_mul(total, x);
      break;
    case OP_REDUCE_SUM_SQUARE:
      total = wrapping_add(total, wrapping_mul(x, x));
      break;
    case OP_REDUCE_L1:
      total = int_less(type, x, 0) ? wrapping_sub(total, x) : wrapping_add(total, x);
      break;
    default:
      total = wrapping_add(total, x);
    }
  }
  return total;
}

static weft_status evaluate_reduce(reference_call *call) {
  const reduce_options *options = call->options;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  tensor kept = without_axes(in, options->axes), group = with_axes(in, options->axes);
  bool integers = !type_is_float(in->type);
  int64_t next = 0;
  for (walk w = WALK(&kept); !w.done; walk_next(&w)) {
    if (integers) {
      set_int(out, next++, reduce_integers(call->op, &group, w.at[0]));
    } else {
      set_real(out, next++, reduce_reals(call->op, &group, w.at[0]));
    }
  }
  return WEFT_OK;
}

static weft_status evaluate_arg(reference_call *call) {
  const arg_options *options = call->options;
  const tensor *in = &call->inputs[0];
  tensor kept = without_axes(in, INTS(options->axis));
  int64_t size = in->shape[options->axis], stride = in->strides[options->axis], next = 0;
  bool upwards = call->op == OP_ARG_MAX;
  for (walk w = WALK(&kept); !w.done; walk_next(&w)) {
    int64_t best = 0;
    for (int64_t i = 1; i < size && keeps_going(i); i++) {
      int64_t candidate = w.at[0] + i * stride, holder = w.at[0] + best * stride;
      bool wins = options->select_last ? !element_exceeds(in, holder, candidate, upwards)
                                       : element_exceeds(in, candidate, holder, upwards);
      if (wins) best = i;
    }
    set_int(&call->outputs[0], next++, best);
  }
  return WEFT_OK;
}

/* log(exp(a) + exp(b)). Equal infinities have no difference to take. */
static double log_add_exp(double a, double b) {
  if (a == b) return a + M_LN2;
  return a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

static weft_status evaluate_cumulative(reference_call *call) {
  const cumulative_sum_options *options = call->options;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  tensor kept = without_axes(in, INTS(options->axis));
  int64_t size = in->shape[options->axis], stride = in->strides[options->axis];
  bool reals = type_is_float(in->type), multiplies = call->op == OP_CUMULATIVE_PRODUCT;
  bool in_logs = call->op == OP_CUMULATIVE_LOG_SUM_EXP;
  for (walk w = WALK(&kept); !w.done; walk_next(&w)) {
    double real = in_logs ? -INFINITY : multiplies ? 1 : 0;
    int64_t integer = multiplies ? 1 : 0;
    for (int64_t i = 0; i < size && keeps_going(i); i++) {
      int64_t at = w.at[0] + (options->reversed ? size - 1 - i : i) * stride;
      if (reals) {
        double before = real, x = real_at(in, at);
        real = in_logs ? log_add_exp(real, x) : multiplies ? real * x : real + x;
        set_real(out, at, options->exclusive ? before : real);
      } else {
        int64_t before = integer, x = int_at(in, at);
        integer = multiplies ? wrapping_mul(integer, x) : wrapping_add(integer, x);
        set_int(out, at, options->exclusive ? before : integer);
      }
    }
  }
  return WEFT_OK;
}

evaluator *reduction_evaluator(op_id op) {
  if (is_reduction(op)) return evaluate_reduce;
  if (op == OP_ARG_MAX || op == OP_ARG_MIN) return evaluate_arg;
  bool accumulates =
      op == OP_CUMULATIVE_SUM || op == OP_CUMULATIVE_PRODUCT || op == OP_CUMULATIVE_LOG_SUM_EXP;
  return accumulates ? evaluate_cumulative : NULL;
}
