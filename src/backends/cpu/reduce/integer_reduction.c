/* The reductions that keep integers exact. They work on a copy in 64 bits. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/reduce/combine.h"
#include "graph/ops/reduction.h"
#include "reference/access.h"

static int64_t identity(op_id op, data_type type) {
  if (op == OP_REDUCE_MAX) return type_lowest(type);
  return op == OP_REDUCE_MIN ? (int64_t)type_highest(type) : op == OP_REDUCE_PRODUCT;
}

static int64_t reduce_line(op_id op, data_type type, const int64_t *x, axis_split s) {
  int64_t total = identity(op, type), end = s.count * s.inner;
  if (op == OP_REDUCE_MAX || op == OP_REDUCE_MIN) {
    for (int64_t i = 0; i < end; i += s.inner) {
      total = int_less(type, total, x[i]) == (op == OP_REDUCE_MAX) ? x[i] : total;
    }
  } else if (op == OP_REDUCE_PRODUCT) {
    for (int64_t i = 0; i < end; i += s.inner) total = wrapping_mul(total, x[i]);
  } else {
    for (int64_t i = 0; i < end; i += s.inner) total = wrapping_add(total, x[i]);
  }
  return total;
}

static weft_status bind_reduction(step_call *call) {
  int64_t count = max_i64(tensor_count(&call->inputs[0]), tensor_count(&call->outputs[0]));
  call->scratch_bytes = (size_t)count * sizeof(int64_t);
  return typed_map_bind(call);
}

/* A line's result lands no later than its own first element, so passes work in place. */
static void reduce_in_place(const step_call *call, int64_t *x) {
  op_id op = call->step->node->op;
  tensor rest = call->inputs[0];
  for (int64_t i = 0, count = tensor_count(&rest); op == OP_REDUCE_L1 && i < count; i++) {
    if (int_less(rest.type, x[i], 0)) x[i] = wrapping_sub(0, x[i]);
  }
  for (int64_t i = 0, count = tensor_count(&rest); op == OP_REDUCE_SUM_SQUARE && i < count; i++) {
    x[i] = wrapping_mul(x[i], x[i]);
  }
  int_list axes = ((const reduce_options *)call->options)->axes;
  for (axis_split s = split_take_last(&rest, axes); s.count > 1; s = split_take_last(&rest, axes)) {
    for (int64_t o = 0; o < s.outer; o++) {
      for (int64_t i = 0; i < s.inner; i++) {
        x[o * s.inner + i] = reduce_line(op, rest.type, x + o * s.count * s.inner + i, s);
      }
    }
  }
}

static weft_status run_reduction(step_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  tensor wide = tensor_dense(WEFT_INT64, in->rank, in->shape, call->scratch);
  if (tensor_count(in) > 0) {
    cpu_cast(call, &wide, in);
    reduce_in_place(call, wide.data);
    wide = tensor_dense(WEFT_INT64, out->rank, out->shape, call->scratch);
  } else {
    wide.rank = 0;
    *(int64_t *)wide.data = identity(call->step->node->op, in->type);
  }
  cpu_cast(call, out, &wide);
  return WEFT_OK;
}

static const step_kind reduction_kind = {
    .name = "reduce integers", .bind = bind_reduction, .run = run_reduction};

bool cpu_lower_integer_reduction(lowering *l, const node *n) {
  static const bool exact[OP_COUNT] = {
      [OP_REDUCE_L1] = true,      [OP_REDUCE_MAX] = true, [OP_REDUCE_MIN] = true,
      [OP_REDUCE_PRODUCT] = true, [OP_REDUCE_SUM] = true, [OP_REDUCE_SUM_SQUARE] = true};
  if (!exact[n->op] || type_is_float(n->inputs.items[0]->type)) return false;
  typed_map_add_step(l, &reduction_kind, n, 0);
  return true;
}
