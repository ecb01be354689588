/* Fourier transforms, windows and the mel filter bank. */
#include <math.h>

#include "formats/onnx/operators/compose.h"
#include "graph/ops/numerical.h"

/* These take signals as [..., length, 1 or 2], and give them as [..., length, 2]. */

static value *as_complex(graph *g, value *x) {
  return size_from_end(x, 1) == 1 ? pad_axis(g, x, x->rank - 1, 0, 1, 0) : x;
}

static value *cut_or_pad(graph *g, value *x, dim length) {
  dim kept = dim_min(g->dims, size_from_end(x, 2), length);
  x = op_slice_axis(g, x, x->rank - 2, 0, kept);
  return pad_axis(g, x, x->rank - 2, 0, dim_sub(g->dims, length, kept), 0);
}

static dim one_sided_length(graph *g, dim length) {
  return dim_add(g->dims, dim_floor_div(g->dims, length, 2), 1);
}

/* The whole spectrum of a real signal from its first half, by conjugate symmetry. */
static value *mirror_spectrum(graph *g, value *x, dim length) {
  int axis = x->rank - 2;
  dim half = one_sided_length(g, length);
  x = cut_or_pad(g, x, half);
  value *rest = op_slice_axis(g, x, axis, 1, dim_sub(g->dims, length, half));
  rest = graph_op(g, OP_REVERSE, VALUES(rest), &(reverse_options){INTS(axis)});
  rest = op_mul(g, rest, real_vector(g, x->type, (real_list){2, (double[]){1, -1}}));
  return op_concat(g, VALUES(x, rest), axis);
}

/* `window` may be NULL. */
static value *fourier(graph *g, value *x, value *window, dft_options options) {
  const bool one_sided = options.one_sided;
  options.one_sided = one_sided && size_from_end(x, 1) == 1;
  value *y = graph_op(g, OP_DFT, VALUES(x, window), &options);
  if (!one_sided || options.one_sided) return y;
  if (options.inverse) return op_slice_axis(g, y, y->rank - 1, 0, 1);
  return op_slice_axis(g, y, y->rank - 2, 0, one_sided_length(g, size_from_end(y, 2)));
}

static value *signal_input(onnx_node *n, int high_rank) {
  value *x = onnx_ranked_input(n, 0, 2, high_rank);
  if (!dim_is_static(size_from_end(x, 1))) onnx_need_shape(n, 0);
  return x;
}

static void import_dft(onnx_node *n) {
  graph *g = n->graph;
  value *x = signal_input(n, MAX_RANK);
  bool inverse = onnx_flag(n, "inverse", false), one_sided = onnx_flag(n, "onesided", false);
  int64_t given = n->opset >= 20 ? onnx_known_int(n, 2, -2) : onnx_int(n, "axis", 1);
  int axis = onnx_axis(n, given, x->rank), last = x->rank - 2;
  if (axis > last) graph_fail(g, WEFT_TYPE_ERROR, "the axis is the last, which holds the parts");
  bool from_half = inverse && one_sided;
  dim size = x->shape[axis];
  dim length = onnx_size(n, 1, from_half ? dim_mul(g->dims, dim_sub(g->dims, size, 1), 2) : size);
  graph_require_at_least(g, length, 1, "dft_length");
  length = dim_max(g->dims, length, 1);
  x = move_axis(g, x, axis, last);
  x = from_half ? mirror_spectrum(g, as_complex(g, x), length) : cut_or_pad(g, x, length);
  value *y = fourier(g, x, NULL, (dft_options){inverse, one_sided});
  onnx_set_output(n, 0, move_axis(g, y, last, axis));
}

static void import_stft(onnx_node *n) {
  graph *g = n->graph;
  /* PyTorch leaves out the last axis of a real signal. */
  value *x =
      onnx_input(n, 0)->rank == 2 ? op_unsqueeze(g, onnx_input(n, 0), 2) : signal_input(n, 3);
  value *weights = onnx_has_input(n, 2) ? onnx_ranked_input(n, 2, 1, 1) : NULL;
  onnx_require_input(n, weights ? 1 : 3);
  dim step = onnx_size(n, 1, 0), length = onnx_size(n, 3, weights ? weights->shape[0] : 0);
  if (weights) length = graph_require_equal(g, length, weights->shape[0], "frame_length");
  graph_require_at_least(g, step, 1, "frame_step");
  graph_require_at_least(g, length, 1, "frame_length");
  if (!weights) weights = op_fill(g, x->type, INTS(dim_max(g->dims, length, 1)), 1);
  const dft_options options = {.one_sided = onnx_flag(n, "onesided", true), .step = step};
  onnx_set_output(n, 0, fourier(g, x, weights, options));
}

enum { WINDOW_HANN, WINDOW_HAMMING, WINDOW_BLACKMAN };

/* w(i) = the sum over k of c[k] * cos(2 pi k i / period) */
static void import_window(onnx_node *n) {
  double c[][3] = {{0.5, -0.5}, {25.0 / 46, -21.0 / 46}, {0.42, -0.5, 0.08}};
  graph *g = n->graph;
  if (n->variant == WINDOW_HAMMING && n->opset >= 29) {
    c[WINDOW_HAMMING][0] = onnx_real(n, "alpha", 0.54F);
    c[WINDOW_HAMMING][1] = -onnx_real(n, "beta", 0.46F);
  }
  onnx_require_input(n, 0);
  dim size = checked_size(g, onnx_size(n, 0, 0), "size");
  dim period = onnx_flag(n, "periodic", true) ? size : dim_sub(g->dims, size, 1);
  value *turns = op_div(g, op_cast(g, op_iota(g, WEFT_INT64, size), WEFT_FLOAT64),
                        size_scalar(g, WEFT_FLOAT64, period));
  value *y = op_fill(g, WEFT_FLOAT64, INTS(size), c[n->variant][0]);
  for (int k = 1; k < 3 && c[n->variant][k] != 0; k++) {
    y = op_add(g, y,
               mul_number(g, op_cos(g, mul_number(g, turns, 2 * M_PI * k)), c[n->variant][k]));
  }
  onnx_set_output(n, 0, op_cast(g, y, onnx_type(n, "output_datatype", WEFT_FLOAT32)));
}

static double to_mel(double hertz) {
  return 2595 * log10(1 + hertz / 700);
}

/* Triangles whose corners are evenly spaced in mels, and then rounded down to whole bins. */
static void import_mel_weight_matrix(onnx_node *n) {
  graph *g = n->graph;
  for (int i = 0; i < 5; i++) onnx_require_input(n, i);
  int64_t bands = onnx_known_int(n, 0, 0), length = onnx_known_int(n, 1, 0);
  double rate = onnx_known_real(n, 2, 1);
  double low = to_mel(onnx_known_real(n, 3, 0)), high = to_mel(onnx_known_real(n, 4, 0));
  data_type type = onnx_type(n, "output_datatype", WEFT_FLOAT32);
  graph_require_at_least(g, length, 1, "dft_length");
  void *data;
  value *y = graph_constant_new(g, type, 2, (dim[]){dim_from_int(length / 2 + 1), bands}, &data);
  for (int64_t band = 0; data && band < bands; band++) {
    double corners[3];
    for (int k = 0; k < 3; k++) {
      double mel = low + (high - low) / (double)(bands + 2) * (double)(band + k);
      corners[k] = floor((double)(length + 1) * 700 * (pow(10, mel / 2595) - 1) / rate);
    }
    for (int64_t bin = 0; bin < y->shape[0]; bin++) {
      double at = (double)bin, foot = corners[at < corners[1] ? 0 : 2];
      double weight = at == corners[1]     ? 1
                      : foot == corners[1] ? 0
                                           : (at - foot) / (corners[1] - foot);
      element_set_real(type, data, bin * bands + band, fmax(weight, 0));
    }
  }
  onnx_set_output(n, 0, y);
}

const onnx_operator onnx_signal_operators[] = {
    {"BlackmanWindow", import_window, 17, WINDOW_BLACKMAN},
    {"DFT", import_dft, 17},
    {"HammingWindow", import_window, 17, WINDOW_HAMMING},
    {"HannWindow", import_window, 17, WINDOW_HANN},
    {"MelWeightMatrix", import_mel_weight_matrix, 17},
    {"STFT", import_stft, 17, .widen = true},
    {0},
};
