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

static weft_status run_range(step_call *call) {
  range_options range = *(const range_options *)call->options;
  for (int64_t i = 0, x = range.start; i < range.count; i++, x = wrapping_add(x, range.step)) {
    store(&call->outputs[0], i, x);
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
