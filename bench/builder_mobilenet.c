/* Times MobileNetV2 from the builder, in each layout, against its ONNX import. The builder's
 * weights are random, and scaled so that activations stay in range.
 *
 * Usage: builder_mobilenet MOBILENET_V2.onnx [THREADS] */
#include <math.h>

#include "timing.h"

enum { SIDE = 224, PIXELS = 3 * SIDE * SIDE, FEATURES = 1280, CLASSES = 1000, ROUNDS = 200 };

typedef struct {
  weft_builder *builder;
  bool channels_last;
  weft_operand x;
  int64_t channels;
} network;

static float *random_floats(size_t count, double limit) {
  float *data = allocate(count * sizeof *data);
  for (size_t i = 0; i < count; i++) data[i] = (float)((2 * drand48() - 1) * limit);
  return data;
}

/* The first axis is the outputs'. */
static weft_operand weights(const network *n, weft_ints shape) {
  size_t fan_in = 1;
  for (size_t i = 1; i < shape.count; i++) fan_in *= (size_t)shape.items[i];
  size_t count = fan_in * (size_t)shape.items[0];
  float *data = random_floats(count, sqrt(3.0 / (double)fan_in));
  weft_operand w =
      weft_builder_constant(n->builder, WEFT_FLOAT32, shape, data, count * sizeof *data);
  free(data);
  return w;
}

static void convolve(network *n, int64_t channels, int64_t window, int64_t stride, int64_t groups) {
  int64_t depth = n->channels / groups, pad = window / 2;
  weft_conv2d_options options = WEFT_CONV2D_OPTIONS_INIT;
  options.bias = weights(n, WEFT_INTS(channels));
  options.padding = WEFT_INTS(pad, pad, pad, pad);
  options.strides = WEFT_INTS(stride, stride);
  options.groups = groups;
  options.input_layout = n->channels_last ? WEFT_INPUT_LAYOUT_NHWC : WEFT_INPUT_LAYOUT_NCHW;
  options.filter_layout = n->channels_last ? WEFT_FILTER_LAYOUT_OHWI : WEFT_FILTER_LAYOUT_OIHW;
  weft_operand filter = weights(n, n->channels_last ? WEFT_INTS(channels, window, window, depth)
                                                    : WEFT_INTS(channels, depth, window, window));
  n->x = weft_conv2d(n->builder, n->x, filter, &options);
  n->channels = channels;
}

static void relu6(network *n) {
  weft_clamp_options options = WEFT_CLAMP_OPTIONS_INIT;
  options.min_value = WEFT_REAL(0);
  options.max_value = WEFT_REAL(6);
  n->x = weft_clamp(n->builder, n->x, &options);
}

static void inverted_residual(network *n, int64_t expansion, int64_t channels, int64_t stride) {
  network before = *n;
  if (expansion > 1) {
    convolve(n, n->channels * expansion, 1, 1, 1);
    relu6(n);
  }
  convolve(n, n->channels, 3, stride, n->channels);
  relu6(n);
  convolve(n, channels, 1, 1, 1);
  if (stride == 1 && channels == before.channels) n->x = weft_add(n->builder, before.x, n->x, NULL);
}

static weft_operand classify(network *n) {
  weft_pool2d_options pool = WEFT_POOL2D_OPTIONS_INIT;
  pool.layout = n->channels_last ? WEFT_INPUT_LAYOUT_NHWC : WEFT_INPUT_LAYOUT_NCHW;
  weft_operand pooled = weft_average_pool2d(n->builder, n->x, &pool);
  weft_gemm_options dense = WEFT_GEMM_OPTIONS_INIT;
  dense.c = weights(n, WEFT_INTS(CLASSES));
  dense.b_transpose = true;
  return weft_gemm(n->builder, weft_reshape(n->builder, pooled, WEFT_INTS(1, FEATURES), NULL),
                   weights(n, WEFT_INTS(CLASSES, FEATURES)), &dense);
}

static weft_graph *build(weft_context *context, bool channels_last, weft_ints shape) {
  static const struct {
    int expansion, channels, repeats, stride;
  } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  network n = {.channels_last = channels_last, .channels = 3};
  check(weft_builder_create(context, &n.builder));
  n.x = weft_builder_input(n.builder, "image", WEFT_FLOAT32, shape);
  convolve(&n, 32, 3, 2, 1);
  relu6(&n);
  for (size_t s = 0; s < sizeof stages / sizeof *stages; s++)
    for (int i = 0; i < stages[s].repeats; i++)
      inverted_residual(&n, stages[s].expansion, stages[s].channels, i == 0 ? stages[s].stride : 1);
  convolve(&n, FEATURES, 1, 1, 1);
  relu6(&n);
  weft_graph *graph;
  check(weft_builder_build(n.builder, &(weft_named_operand){"scores", classify(&n)}, 1, &graph));
  weft_builder_release(n.builder);
  return graph;
}

/* Runs the import and the builder's graph in turns, and prints their median times. */
static void race(weft_execution *import, int threads, bool channels_last, const float *pixels) {
  weft_context *context = cpu_context(threads);
  weft_ints shape = channels_last ? WEFT_INTS(1, SIDE, SIDE, 3) : WEFT_INTS(1, 3, SIDE, SIDE);
  weft_graph *graph = build(context, channels_last, shape);
  weft_named_tensor image = {"image"}, scores = {"scores"};
  check(weft_tensor_create(context, WEFT_FLOAT32, shape, WEFT_TENSOR_WRITABLE, &image.tensor));
  check(weft_tensor_create(context, WEFT_FLOAT32, WEFT_INTS(1, CLASSES), 0, &scores.tensor));
  check(weft_context_write_tensor(context, image.tensor, pixels, PIXELS * sizeof *pixels));
  double imported[ROUNDS], built[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    double start = now();
    check(weft_execution_run(import));
    double between = now();
    check(weft_context_dispatch(context, graph, &image, 1, &scores, 1));
    built[round] = now() - between;
    imported[round] = between - start;
  }
  double ours = median(built, ROUNDS), theirs = median(imported, ROUNDS);
  printf("%s  builder %.3f ms  ONNX %.3f ms  ratio %.3f\n", channels_last ? "nhwc" : "nchw",
         ours * 1e3, theirs * 1e3, ours / theirs);
  weft_tensor_release(image.tensor);
  weft_tensor_release(scores.tensor);
  weft_graph_release(graph);
  weft_context_release(context);
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3) {
    fputs("usage: builder_mobilenet MOBILENET_V2.onnx [THREADS]\n", stderr);
    return 2;
  }
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.threads = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
  weft_model *model;
  weft_execution *import;
  float *pixels = random_floats(PIXELS, 1);
  check(weft_model_load(argv[1], &options, &model));
  check(weft_execution_create(model, &import));
  check(weft_execution_set_input(
      import, 0, &(weft_array){WEFT_FLOAT32, 4, (int64_t[]){1, 3, SIDE, SIDE}, pixels}));
  race(import, options.threads, false, pixels);
  race(import, options.threads, true, pixels);
  weft_execution_release(import);
  weft_model_release(model);
  free(pixels);
  return 0;
}
