/* The operators' options. Start each struct from its _INIT macro.
 * Generated from the operator table by tools/generate_operators.py. */
// clang-format off
#ifndef WEFTNN_OPERATOR_OPTIONS_H
#define WEFTNN_OPERATOR_OPTIONS_H

#include "weftnn/webnn.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum weft_input_layout {
    WEFT_INPUT_LAYOUT_NCHW = 0, WEFT_INPUT_LAYOUT_NHWC = 1
} weft_input_layout;

typedef enum weft_rounding {
    WEFT_ROUNDING_FLOOR = 0, WEFT_ROUNDING_CEIL = 1
} weft_rounding;

typedef enum weft_filter_layout {
    WEFT_FILTER_LAYOUT_OIHW = 0, WEFT_FILTER_LAYOUT_HWIO = 1, WEFT_FILTER_LAYOUT_OHWI = 2,
    WEFT_FILTER_LAYOUT_IHWO = 3
} weft_filter_layout;

typedef enum weft_transposed_layout {
    WEFT_TRANSPOSED_LAYOUT_IOHW = 0, WEFT_TRANSPOSED_LAYOUT_HWOI = 1,
    WEFT_TRANSPOSED_LAYOUT_OHWI = 2
} weft_transposed_layout;

typedef enum weft_direction {
    WEFT_DIRECTION_FORWARD = 0, WEFT_DIRECTION_BACKWARD = 1, WEFT_DIRECTION_BOTH = 2
} weft_direction;

typedef enum weft_activation {
    WEFT_ACTIVATION_RELU = 0, WEFT_ACTIVATION_SIGMOID = 1, WEFT_ACTIVATION_TANH = 2
} weft_activation;

typedef enum weft_gru_layout {
    WEFT_GRU_LAYOUT_ZRN = 0, WEFT_GRU_LAYOUT_RZN = 1
} weft_gru_layout;

typedef enum weft_lstm_layout {
    WEFT_LSTM_LAYOUT_IOFG = 0, WEFT_LSTM_LAYOUT_IFGO = 1
} weft_lstm_layout;

typedef enum weft_padding_mode {
    WEFT_PADDING_MODE_CONSTANT = 0, WEFT_PADDING_MODE_EDGE = 1, WEFT_PADDING_MODE_REFLECTION = 2
} weft_padding_mode;

typedef enum weft_interpolation {
    WEFT_INTERPOLATION_NEAREST_NEIGHBOR = 0, WEFT_INTERPOLATION_LINEAR = 1
} weft_interpolation;

typedef struct weft_operator_options {
  size_t size;
  const char *label;
} weft_operator_options;
#define WEFT_OPERATOR_OPTIONS_INIT {sizeof(weft_operator_options), NULL}

typedef struct weft_arg_min_max_options {
  size_t size;
  const char *label;
  bool keep_dimensions;
  weft_data_type output_data_type;
} weft_arg_min_max_options;
#define WEFT_ARG_MIN_MAX_OPTIONS_INIT {sizeof(weft_arg_min_max_options), NULL, false, WEFT_INT32}

typedef struct weft_pool2d_options {
  size_t size;
  const char *label;
  weft_ints window_dimensions;
  weft_ints padding;
  weft_ints strides;
  weft_ints dilations;
  weft_input_layout layout;
  weft_rounding output_shape_rounding;
  weft_ints output_sizes;
} weft_pool2d_options;
#define WEFT_POOL2D_OPTIONS_INIT {sizeof(weft_pool2d_options), NULL, {0, NULL}, {0, NULL}, \
    {0, NULL}, {0, NULL}, WEFT_INPUT_LAYOUT_NCHW, WEFT_ROUNDING_FLOOR, {0, NULL}}

typedef struct weft_batch_normalization_options {
  size_t size;
  const char *label;
  weft_operand scale;
  weft_operand bias;
  int64_t axis;
  double epsilon;
} weft_batch_normalization_options;
#define WEFT_BATCH_NORMALIZATION_OPTIONS_INIT {sizeof(weft_batch_normalization_options), NULL, \
    {0}, {0}, 1, 1e-05}

typedef struct weft_clamp_options {
  size_t size;
  const char *label;
  weft_number min_value;
  weft_number max_value;
} weft_clamp_options;
#define WEFT_CLAMP_OPTIONS_INIT {sizeof(weft_clamp_options), NULL, {WEFT_NUMBER_NONE, {0}}, \
    {WEFT_NUMBER_NONE, {0}}}

typedef struct weft_conv2d_options {
  size_t size;
  const char *label;
  weft_operand bias;
  weft_ints padding;
  weft_ints strides;
  weft_ints dilations;
  int64_t groups;
  weft_input_layout input_layout;
  weft_filter_layout filter_layout;
} weft_conv2d_options;
#define WEFT_CONV2D_OPTIONS_INIT {sizeof(weft_conv2d_options), NULL, {0}, {0, NULL}, {0, NULL}, \
    {0, NULL}, 1, WEFT_INPUT_LAYOUT_NCHW, WEFT_FILTER_LAYOUT_OIHW}

typedef struct weft_conv_transpose2d_options {
  size_t size;
  const char *label;
  weft_operand bias;
  weft_ints padding;
  weft_ints strides;
  weft_ints dilations;
  weft_ints output_padding;
  weft_ints output_sizes;
  int64_t groups;
  weft_input_layout input_layout;
  weft_transposed_layout filter_layout;
} weft_conv_transpose2d_options;
#define WEFT_CONV_TRANSPOSE2D_OPTIONS_INIT {sizeof(weft_conv_transpose2d_options), NULL, {0}, \
    {0, NULL}, {0, NULL}, {0, NULL}, {0, NULL}, {0, NULL}, 1, WEFT_INPUT_LAYOUT_NCHW, \
    WEFT_TRANSPOSED_LAYOUT_IOHW}

typedef struct weft_cumulative_sum_options {
  size_t size;
  const char *label;
  bool exclusive;
  bool reversed;
} weft_cumulative_sum_options;
#define WEFT_CUMULATIVE_SUM_OPTIONS_INIT {sizeof(weft_cumulative_sum_options), NULL, false, false}

typedef struct weft_elu_options {
  size_t size;
  const char *label;
  double alpha;
} weft_elu_options;
#define WEFT_ELU_OPTIONS_INIT {sizeof(weft_elu_options), NULL, 1}

typedef struct weft_gather_options {
  size_t size;
  const char *label;
  int64_t axis;
} weft_gather_options;
#define WEFT_GATHER_OPTIONS_INIT {sizeof(weft_gather_options), NULL, 0}

typedef struct weft_gather_elements_options {
  size_t size;
  const char *label;
  int64_t axis;
} weft_gather_elements_options;
#define WEFT_GATHER_ELEMENTS_OPTIONS_INIT {sizeof(weft_gather_elements_options), NULL, 0}

typedef struct weft_gemm_options {
  size_t size;
  const char *label;
  weft_operand c;
  double alpha;
  double beta;
  bool a_transpose;
  bool b_transpose;
} weft_gemm_options;
#define WEFT_GEMM_OPTIONS_INIT {sizeof(weft_gemm_options), NULL, {0}, 1, 1, false, false}

typedef struct weft_gru_options {
  size_t size;
  const char *label;
  weft_operand bias;
  weft_operand recurrent_bias;
  weft_operand initial_hidden_state;
  bool return_sequence;
  weft_direction direction;
  weft_ints activations;
  bool reset_after;
  weft_gru_layout layout;
} weft_gru_options;
#define WEFT_GRU_OPTIONS_INIT {sizeof(weft_gru_options), NULL, {0}, {0}, {0}, false, \
    WEFT_DIRECTION_FORWARD, {0, NULL}, true, WEFT_GRU_LAYOUT_ZRN}

typedef struct weft_gru_cell_options {
  size_t size;
  const char *label;
  weft_operand bias;
  weft_operand recurrent_bias;
  bool reset_after;
  weft_gru_layout layout;
  weft_ints activations;
} weft_gru_cell_options;
#define WEFT_GRU_CELL_OPTIONS_INIT {sizeof(weft_gru_cell_options), NULL, {0}, {0}, true, \
    WEFT_GRU_LAYOUT_ZRN, {0, NULL}}

typedef struct weft_hard_sigmoid_options {
  size_t size;
  const char *label;
  double alpha;
  double beta;
} weft_hard_sigmoid_options;
#define WEFT_HARD_SIGMOID_OPTIONS_INIT {sizeof(weft_hard_sigmoid_options), NULL, 0.2, 0.5}

typedef struct weft_instance_normalization_options {
  size_t size;
  const char *label;
  weft_operand scale;
  weft_operand bias;
  double epsilon;
  weft_input_layout layout;
} weft_instance_normalization_options;
#define WEFT_INSTANCE_NORMALIZATION_OPTIONS_INIT {sizeof(weft_instance_normalization_options), \
    NULL, {0}, {0}, 1e-05, WEFT_INPUT_LAYOUT_NCHW}

typedef struct weft_layer_normalization_options {
  size_t size;
  const char *label;
  weft_operand scale;
  weft_operand bias;
  weft_ints axes;
  double epsilon;
} weft_layer_normalization_options;
#define WEFT_LAYER_NORMALIZATION_OPTIONS_INIT {sizeof(weft_layer_normalization_options), NULL, \
    {0}, {0}, {0, NULL}, 1e-05}

typedef struct weft_leaky_relu_options {
  size_t size;
  const char *label;
  double alpha;
} weft_leaky_relu_options;
#define WEFT_LEAKY_RELU_OPTIONS_INIT {sizeof(weft_leaky_relu_options), NULL, 0.01}

typedef struct weft_linear_options {
  size_t size;
  const char *label;
  double alpha;
  double beta;
} weft_linear_options;
#define WEFT_LINEAR_OPTIONS_INIT {sizeof(weft_linear_options), NULL, 1, 0}

typedef struct weft_lstm_options {
  size_t size;
  const char *label;
  weft_operand bias;
  weft_operand recurrent_bias;
  weft_operand peephole_weight;
  weft_operand initial_hidden_state;
  weft_operand initial_cell_state;
  bool return_sequence;
  weft_direction direction;
  weft_ints activations;
  weft_lstm_layout layout;
} weft_lstm_options;
#define WEFT_LSTM_OPTIONS_INIT {sizeof(weft_lstm_options), NULL, {0}, {0}, {0}, {0}, {0}, false, \
    WEFT_DIRECTION_FORWARD, {0, NULL}, WEFT_LSTM_LAYOUT_IOFG}

typedef struct weft_lstm_cell_options {
  size_t size;
  const char *label;
  weft_operand bias;
  weft_operand recurrent_bias;
  weft_operand peephole_weight;
  weft_lstm_layout layout;
  weft_ints activations;
} weft_lstm_cell_options;
#define WEFT_LSTM_CELL_OPTIONS_INIT {sizeof(weft_lstm_cell_options), NULL, {0}, {0}, {0}, \
    WEFT_LSTM_LAYOUT_IOFG, {0, NULL}}

typedef struct weft_pad_options {
  size_t size;
  const char *label;
  weft_padding_mode mode;
  weft_number value;
} weft_pad_options;
#define WEFT_PAD_OPTIONS_INIT {sizeof(weft_pad_options), NULL, WEFT_PADDING_MODE_CONSTANT, \
    {WEFT_NUMBER_NONE, {0}}}

typedef struct weft_reduce_options {
  size_t size;
  const char *label;
  weft_ints axes;
  bool keep_dimensions;
} weft_reduce_options;
#define WEFT_REDUCE_OPTIONS_INIT {sizeof(weft_reduce_options), NULL, {0, NULL}, false}

typedef struct weft_resample2d_options {
  size_t size;
  const char *label;
  weft_interpolation mode;
  weft_reals scales;
  weft_ints sizes;
  weft_ints axes;
} weft_resample2d_options;
#define WEFT_RESAMPLE2D_OPTIONS_INIT {sizeof(weft_resample2d_options), NULL, \
    WEFT_INTERPOLATION_NEAREST_NEIGHBOR, {0, NULL}, {0, NULL}, {0, NULL}}

typedef struct weft_reverse_options {
  size_t size;
  const char *label;
  weft_ints axes;
} weft_reverse_options;
#define WEFT_REVERSE_OPTIONS_INIT {sizeof(weft_reverse_options), NULL, {0, NULL}}

typedef struct weft_scatter_elements_options {
  size_t size;
  const char *label;
  int64_t axis;
} weft_scatter_elements_options;
#define WEFT_SCATTER_ELEMENTS_OPTIONS_INIT {sizeof(weft_scatter_elements_options), NULL, 0}

typedef struct weft_slice_options {
  size_t size;
  const char *label;
  weft_ints strides;
} weft_slice_options;
#define WEFT_SLICE_OPTIONS_INIT {sizeof(weft_slice_options), NULL, {0, NULL}}

typedef struct weft_split_options {
  size_t size;
  const char *label;
  int64_t axis;
} weft_split_options;
#define WEFT_SPLIT_OPTIONS_INIT {sizeof(weft_split_options), NULL, 0}

typedef struct weft_transpose_options {
  size_t size;
  const char *label;
  weft_ints permutation;
} weft_transpose_options;
#define WEFT_TRANSPOSE_OPTIONS_INIT {sizeof(weft_transpose_options), NULL, {0, NULL}}

typedef struct weft_triangular_options {
  size_t size;
  const char *label;
  bool upper;
  int64_t diagonal;
} weft_triangular_options;
#define WEFT_TRIANGULAR_OPTIONS_INIT {sizeof(weft_triangular_options), NULL, true, 0}

#ifdef __cplusplus
}
#endif
#endif
