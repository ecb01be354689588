#include "support/small_model.h"

#include "graph/compose.h"

weft_model *small_model(int threads) {
  graph *g;
  assert_ok(graph_create(&g));
  dim shape[] = {dim_symbol(g->dims, "batch", 0, INT64_MAX), SMALL_WIDTH};
  value *x = graph_input(g, "x", WEFT_FLOAT32, 2, shape);
  value *shift = graph_input(g, "shift", WEFT_FLOAT32, 2, shape);
  void *data;
  value *w = graph_constant_new(g, WEFT_FLOAT32, 2, (dim[]){SMALL_WIDTH, SMALL_WIDTH}, &data);
  for (int i = 0; i < SMALL_WIDTH; i++)
    ((float *)data)[i * SMALL_WIDTH + (i + 1) % SMALL_WIDTH] = 2;
  graph_output(g, "y", op_add(g, op_matmul(g, op_matmul(g, x, w), w), shift));
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.threads = threads;
  weft_model *model;
  assert_ok(model_from_graph(g, &options, &model));
  return model;
}

bool small_model_runs(weft_execution *e, int rows) {
  static _Thread_local float x[SMALL_MOST_ROWS * SMALL_WIDTH];
  for (int i = 0; i < rows * SMALL_WIDTH; i++) x[i] = (float)(i + rows);
  weft_array input = {WEFT_FLOAT32, 2, (int64_t[]){rows, SMALL_WIDTH}, x}, y;
  if (weft_execution_set_input(e, 0, &input) || weft_execution_set_input(e, 1, &input) ||
      weft_execution_run(e) || weft_execution_output(e, 0, &y) || y.shape[0] != rows) {
    return false;
  }
  for (int i = 0; i < rows * SMALL_WIDTH; i++) {
    int source = i / SMALL_WIDTH * SMALL_WIDTH + (i + SMALL_WIDTH - 2) % SMALL_WIDTH;
    if (((const float *)y.data)[i] != 4 * x[source] + x[i]) return false;
  }
  return true;
}
