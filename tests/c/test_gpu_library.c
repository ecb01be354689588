/* Products that a vendor's library makes and a generated kernel finishes. OpenCL has no such
 * library, so a product on the host stands in for one, and this path is checked without a GPU. */
#include <stdlib.h>

#include "api/devices.h"
#include "backends/gpu/gpu.h"
#include "support/driver_leaks.h"
#include "support/trial.h"

static int library_calls;

static weft_status launch(gpu *g, void *stream, const gpu_launch *l, const gpu_buffer *buffers,
                          const int32_t *parameters) {
  if (l->function) return opencl_driver.launch(g, stream, l, buffers, parameters);
  const int64_t rows = parameters[0], columns = parameters[1], depth = parameters[2];
  float *matrices[3];
  for (int i = 0; i < 3; i++) matrices[i] = calloc(buffers[i].bytes, 1);
  for (int i = 0; i < 2; i++) {
    assert_ok(opencl_driver.read(g, stream, matrices[i], buffers[i].address, buffers[i].bytes));
  }
  for (int64_t at = 0; at < rows * columns; at++) {
    for (int64_t k = 0; k < depth; k++) {
      matrices[2][at] +=
          matrices[0][at / columns * depth + k] * matrices[1][k * columns + at % columns];
    }
  }
  assert_ok(opencl_driver.write(g, stream, buffers[2].address, matrices[2], buffers[2].bytes));
  for (int i = 0; i < 3; i++) free(matrices[i]);
  library_calls++;
  return WEFT_OK;
}

static bool load_product_library(gpu *g) {
  (void)g;
  return true;
}

static void build_product(trial *t) {
  graph *g = t->graph;
  const int form = *(const int *)t->context;
  const dim columns = form == 1 ? 7 : 12, rows = trial_symbol(t, 0);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, rows, 9));
  value *weights = form == 1
                       ? op_swap_axes(g, trial_constant(t, WEFT_FLOAT32, INTS(columns, 9)), 0, 1)
                       : trial_input(t, WEFT_FLOAT32, INTS(9, columns));
  value *y = op_matmul(g, x, weights);
  if (form > 0) y = op_gelu(g, op_add(g, y, trial_constant(t, WEFT_FLOAT32, INTS(columns))));
  if (form > 1) y = op_add(g, y, trial_input(t, WEFT_FLOAT32, INTS(2, rows, columns)));
  trial_output(t, y);
}

static void a_kernel_finishes_the_librarys_product(void **state) {
  (void)state;
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.device = "opencl";
  device *opened;
  if (devices_open(&options, &opened) != WEFT_OK) skip();
  static gpu_driver driver;
  driver = opencl_driver;
  driver.launch = launch;
  driver.load_product_library = load_product_library;
  gpu_device *d = (gpu_device *)opened;
  d->gpu->driver = &driver;
  d->target.has_product_library = true;
  d->least_library_work = d->least_library_depth = 1;
  for (int form = 0; form < 3; form++) {
    library_calls = 0;
    trial_check(&(trial_spec){build_product, &form, .device = opened, .absolute = 1e-5,
                              .sizes = {{5}, {1}}});
    assert_true(library_calls > 0);
  }
  opened->ops->close(opened);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_kernel_finishes_the_librarys_product)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
