/* WebNN tensors on a device with its own memory: WEFT_TEST_DEVICE, or else opencl. */
#include <stdio.h>
#include <stdlib.h>

#include "api/webnn/tensor_handle.h"
#include "backends/gpu/gpu.h"
#include "support/driver_leaks.h"
#include "support/testing.h"
#include "weftnn/operators.h"

enum { SKIPPED = 77, COUNT = 3 };

static weft_context *context;
static weft_graph *on_device, *on_host;
static weft_tensor *tensors[2];

/* y = op(x, x). An integer pow has no GPU kernel. */
static weft_graph *build(bool host_only) {
  weft_builder *builder;
  weft_graph *built;
  assert_ok(weft_builder_create(context, &builder));
  weft_operand x = weft_builder_input(builder, "x", WEFT_INT32, WEFT_INTS(COUNT));
  weft_operand y = host_only ? weft_pow(builder, x, x, NULL) : weft_add(builder, x, x, NULL);
  assert_ok(weft_builder_build(builder, &(weft_named_operand){"y", y}, 1, &built));
  weft_builder_release(builder);
  return built;
}

static weft_status dispatch(weft_graph *built, int from) {
  return weft_context_dispatch(context, built, &(weft_named_tensor){"x", tensors[from]}, 1,
                               &(weft_named_tensor){"y", tensors[!from]}, 1);
}

static void assert_holds(int index, const int32_t *expected) {
  int32_t found[COUNT];
  assert_ok(weft_context_read_tensor(context, tensors[index], found, sizeof found));
  assert_memory_equal(found, expected, sizeof found);
}

static int set_up(void **state) {
  (void)state;
  on_device = build(false);
  on_host = build(true);
  for (int i = 0; i < 2; i++) {
    assert_ok(weft_tensor_create(context, WEFT_INT32, WEFT_INTS(COUNT),
                                 WEFT_TENSOR_READABLE | WEFT_TENSOR_WRITABLE, &tensors[i]));
  }
  return 0;
}

static void tensors_stay_between_dispatches(void **state) {
  (void)state;
  assert_ok(weft_context_write_tensor(context, tensors[0], (int32_t[]){1, -2, 3},
                                      COUNT * sizeof(int32_t)));
  for (int i = 0; i < 10; i++) assert_ok(dispatch(on_device, i % 2));
  assert_false(tensors[0]->store.on_host || tensors[1]->store.on_host);
  assert_holds(0, (int32_t[]){1024, -2048, 3072});
  assert_holds(1, (int32_t[]){512, -1024, 1536});
}

static void tensors_follow_their_users(void **state) {
  (void)state;
  assert_ok(weft_context_write_tensor(context, tensors[0], (int32_t[]){1, 2, 3},
                                      COUNT * sizeof(int32_t)));
  assert_ok(dispatch(on_device, 0));
  assert_ok(dispatch(on_host, 1));
  assert_true(tensors[0]->store.on_host);
  assert_ok(dispatch(on_device, 0));
  assert_holds(1, (int32_t[]){8, 512, 93312});
}

/* Last, since a device stays lost. */
static void a_lost_device_loses_the_context(void **state) {
  (void)state;
  assert_null(weft_context_lost(context));
  ((gpu_device *)context->home.device)->gpu->lost = true;
  assert_fails(dispatch(on_device, 0), WEFT_INVALID_STATE_ERROR, "its device is lost");
  assert_non_null(weft_context_lost(context));
  weft_context *another;
  assert_fails(weft_context_create(weft_context_describe(context), &another),
               WEFT_INVALID_STATE_ERROR, "is lost");
}

int main(void) {
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.device = getenv("WEFT_TEST_DEVICE") ? getenv("WEFT_TEST_DEVICE") : "opencl";
  if (weft_context_create(&options, &context) != WEFT_OK || !context->home.queue) {
    printf("skipped: %s has no memory of its own here: %s\n", options.device, weft_error_message());
    weft_context_release(context);
    return SKIPPED;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tensors_stay_between_dispatches),
      cmocka_unit_test(tensors_follow_their_users),
      cmocka_unit_test(a_lost_device_loses_the_context),
  };
  int failed = cmocka_run_group_tests(tests, set_up, NULL);
  for (int i = 0; i < 2; i++) weft_tensor_release(tensors[i]);
  weft_graph_release(on_device);
  weft_graph_release(on_host);
  weft_context_release(context);
  return failed;
}
