/* Builds a two-layer network that computes XOR with the WebNN API, and runs it on a batch. */
#include <stdio.h>
#include <stdlib.h>
#include <weftnn/weftnn.h>

static void check(weft_status status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_error_message());
  exit(1);
}

static weft_graph *build_xor(weft_context *context) {
  static const float hidden_weights[] = {1, 1, 1, 1}, hidden_bias[] = {0, -1};
  static const float output_weights[] = {1, -2};
  weft_builder *b;
  int64_t batch;
  check(weft_builder_create(context, &b));
  check(weft_builder_dim(b, "batch", 0, &batch));

  /* These calls need no checks: building reports the first one that failed. */
  weft_operand x = weft_builder_input(b, "x", WEFT_FLOAT32, WEFT_INTS(batch, 2));
  weft_operand w1 = weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(2, 2), hidden_weights,
                                          sizeof hidden_weights);
  weft_operand w2 = weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(2, 1), output_weights,
                                          sizeof output_weights);
  weft_gemm_options layer = WEFT_GEMM_OPTIONS_INIT;
  layer.label = "hidden";
  layer.c = weft_builder_constant(b, WEFT_FLOAT32, WEFT_INTS(2), hidden_bias, sizeof hidden_bias);
  weft_operand hidden = weft_relu(b, weft_gemm(b, x, w1, &layer), NULL);
  weft_named_operand output = {"y", weft_matmul(b, hidden, w2, NULL)};

  weft_graph *graph;
  check(weft_builder_build(b, &output, 1, &graph));
  weft_builder_release(b);
  return graph;
}

int main(void) {
  enum { ROWS = 4 };
  const float pairs[ROWS][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  float answers[ROWS];

  weft_context *context;
  check(weft_context_create(NULL, &context));
  weft_graph *graph = build_xor(context);

  weft_named_shape x_shape = {"x", 2, {ROWS, 2}}, y_shape = {.name = "y"};
  check(weft_graph_compute_shapes(graph, &x_shape, 1, &y_shape, 1));
  weft_named_tensor x = {"x", NULL}, y = {"y", NULL};
  check(weft_tensor_create(context, WEFT_FLOAT32, WEFT_INTS(ROWS, 2), WEFT_TENSOR_WRITABLE,
                           &x.tensor));
  check(weft_tensor_create(context, WEFT_FLOAT32, (weft_ints){y_shape.rank, y_shape.sizes},
                           WEFT_TENSOR_READABLE, &y.tensor));

  check(weft_context_write_tensor(context, x.tensor, pairs, sizeof pairs));
  check(weft_context_dispatch(context, graph, &x, 1, &y, 1));
  check(weft_context_read_tensor(context, y.tensor, answers, sizeof answers));
  for (int i = 0; i < ROWS; i++) printf("%g xor %g = %g\n", pairs[i][0], pairs[i][1], answers[i]);

  weft_tensor_release(x.tensor);
  weft_tensor_release(y.tensor);
  weft_graph_release(graph);
  weft_context_release(context);
  return 0;
}
