/* A node whose tensors are small enough for a GPU may still need indices of more than 32 bits. */
#include "backends/cpu/device.h"
#include "backends/gpu/collector.h"
#include "backends/gpu/drivers/fpga.h"
#include "graph/compose.h"
#include "runtime/compile/plan.h"
#include "support/testing.h"

typedef value *builder(graph *g, int64_t size);

static value *input(graph *g, const char *name, data_type type, int_list shape) {
  return graph_input(g, name, type, shape.count, shape.items);
}

/* Whether the node that `build` ends with has a kernel. */
static bool has_kernel(builder *build, int64_t size) {
  plan_options options = {0};
  graph *g;
  plan *p;
  assert_ok(collector_open(&FPGA_TARGET, &options.device));
  assert_ok(cpu_device_open(&options.cpu));
  assert_ok(graph_create(&g));
  value *result = build(g, size);
  graph_output(g, "result", result);
  assert_ok(graph_take_status(g));
  op_id op = result->producer->op;
  assert_ok(plan_compile(g, &options, &p));
  bool found = false;
  for (int i = 0; i < p->steps.count; i++) {
    const step *s = p->steps.items[i].step;
    found |= s->node->op == op && s->device == options.device;
  }
  plan_destroy(p);
  graph_destroy(g);
  options.device->ops->close(options.device);
  return found;
}

static void check_limit(builder *build) {
  assert_true(has_kernel(build, 1 << 10));
  assert_false(has_kernel(build, (1 << 30) + 2));
}

/* The third window starts at twice `size` in the padded plane. */
static value *distant_windows(graph *g, int64_t size) {
  pool_options o = {INTS(2, 2), INTS(size, size, 0, 0), INTS(size, 1), .layout = LAYOUT_NHWC};
  return graph_op(g, OP_MAX_POOL2D, VALUES(input(g, "x", WEFT_FLOAT32, INTS(1, 2, 2, 1))), &o);
}

/* A reflection repeats after twice the size. */
static value *reflection(graph *g, int64_t size) {
  pad_options o = {.beginning = INTS(1), .ending = INTS(0), .mode = PAD_REFLECTION};
  return graph_op(g, OP_PAD, VALUES(input(g, "x", WEFT_UINT8, INTS(size))), &o);
}

static value *repeated_tuples(graph *g, int64_t size) {
  value *tuples = op_expand(g, input(g, "tuple", WEFT_INT32, INTS(1, 2)), INTS(size, 2));
  return graph_op(g, OP_GATHER_ND, VALUES(input(g, "x", WEFT_UINT8, INTS(3, 3)), tuples), NULL);
}

static value *repeated_updates(graph *g, int64_t size) {
  value *x = input(g, "x", WEFT_INT32, INTS(3, 2));
  value *rows = op_expand(g, input(g, "row", WEFT_INT32, INTS(1, 2)), INTS(size, 2));
  return graph_op(g, OP_SCATTER_ELEMENTS, VALUES(x, rows, rows), NULL);
}

static void the_cpu_takes_what_would_overflow_an_index(void **state) {
  (void)state;
  check_limit(distant_windows);
  check_limit(reflection);
  check_limit(repeated_tuples);
  check_limit(repeated_updates);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_cpu_takes_what_would_overflow_an_index)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
