/* dims and range, which turn sizes into tensors. */
#include "graph/ops/dimensions.h"

#include "backends/cpu/common/families.h"
#include "reference/access.h"

static inline void store(const tensor *out, int64_t index, int64_t x) {
  if (out->type == WEFT_INT64) {
    ((int64_t *)out->data)[index] = x;
  } else if (out->type == WEFT_INT32) {
    ((int32_t *)out->data)[index] = (int32_t)x;
  } else {
    set_int(out, index, x);
  }
}

static weft_status run_dims(step_call *call) {
  int_list elements = ((const dims_options *)call->options)->elements;
  for (int i = 0; i < elements.count; i++) store(&call->outputs[0], i, elements.items[i]);
  return WEFT_OK;
}

/* Gives how many it wrote, four at a time. */
static int64_t count_in_pairs(int64_t *out, range_options range) {
  typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
  const uint64_t start = (uint64_t)range.start, stride = (uint64_t)range.step;
  pair x = {start, start + stride};
  int64_t i = 0;
  for (; i + 4 <= range.count; i += 4, x += 4 * stride) {
    *(pair *)(out + i) = x;
    *(pair *)(out + i + 2) = x + 2 * stride;
  }
  return i;
}

static weft_status run_range(step_call *call) {
  const range_options range = *(const range_options *)call->options;
  const tensor out = call->outputs[0];
  for (int64_t i = out.type == WEFT_INT64 ? count_in_pairs(out.data, range) : 0; i < range.count;
       i++) {
    store(&out, i, wrapping_add(range.start, wrapping_mul(i, range.step)));
  }
  return WEFT_OK;
}

static const step_kind dims_kind = {.name = "dims", .run = run_dims};
static const step_kind range_kind = {.name = "range", .run = run_range};

bool cpu_lower_dimensions(lowering *l, const node *n) {
  if (n->op != OP_DIMS && n->op != OP_RANGE) return false;
  lowering_add_dense_step(l, n->op == OP_DIMS ? &dims_kind : &range_kind, n, 0);
  return true;
}
