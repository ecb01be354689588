/* A function for each operator. `options` may be NULL, for the defaults.
 * Generated from the operator table by tools/generate_operators.py. */
// clang-format off
#ifndef WEFTNN_OPERATORS_H
#define WEFTNN_OPERATORS_H

#include "weftnn/operator_options.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum weft_operator {
    WEFT_OP_ABS = 0, WEFT_OP_ADD = 1, WEFT_OP_ARG_MAX = 2, WEFT_OP_ARG_MIN = 3,
    WEFT_OP_AVERAGE_POOL2D = 4, WEFT_OP_BATCH_NORMALIZATION = 5, WEFT_OP_CAST = 6, WEFT_OP_CEIL = 7,
    WEFT_OP_CLAMP = 8, WEFT_OP_CONCAT = 9, WEFT_OP_CONV2D = 10, WEFT_OP_CONV_TRANSPOSE2D = 11,
    WEFT_OP_COS = 12, WEFT_OP_CUMULATIVE_SUM = 13, WEFT_OP_DEQUANTIZE_LINEAR = 14, WEFT_OP_DIV = 15,
    WEFT_OP_ELU = 16, WEFT_OP_EQUAL = 17, WEFT_OP_ERF = 18, WEFT_OP_EXP = 19, WEFT_OP_EXPAND = 20,
    WEFT_OP_FLOOR = 21, WEFT_OP_GATHER = 22, WEFT_OP_GATHER_ELEMENTS = 23, WEFT_OP_GATHER_ND = 24,
    WEFT_OP_GELU = 25, WEFT_OP_GEMM = 26, WEFT_OP_GREATER = 27, WEFT_OP_GREATER_OR_EQUAL = 28,
    WEFT_OP_GRU = 29, WEFT_OP_GRU_CELL = 30, WEFT_OP_HARD_SIGMOID = 31, WEFT_OP_HARD_SWISH = 32,
    WEFT_OP_IDENTITY = 33, WEFT_OP_INSTANCE_NORMALIZATION = 34, WEFT_OP_IS_INFINITE = 35,
    WEFT_OP_IS_NAN = 36, WEFT_OP_L2_POOL2D = 37, WEFT_OP_LAYER_NORMALIZATION = 38,
    WEFT_OP_LEAKY_RELU = 39, WEFT_OP_LESSER = 40, WEFT_OP_LESSER_OR_EQUAL = 41, WEFT_OP_LINEAR = 42,
    WEFT_OP_LOG = 43, WEFT_OP_LOGICAL_AND = 44, WEFT_OP_LOGICAL_NOT = 45, WEFT_OP_LOGICAL_OR = 46,
    WEFT_OP_LOGICAL_XOR = 47, WEFT_OP_LSTM = 48, WEFT_OP_LSTM_CELL = 49, WEFT_OP_MATMUL = 50,
    WEFT_OP_MAX = 51, WEFT_OP_MAX_POOL2D = 52, WEFT_OP_MIN = 53, WEFT_OP_MUL = 54, WEFT_OP_NEG = 55,
    WEFT_OP_NOT_EQUAL = 56, WEFT_OP_PAD = 57, WEFT_OP_POW = 58, WEFT_OP_PRELU = 59,
    WEFT_OP_QUANTIZE_LINEAR = 60, WEFT_OP_RECIPROCAL = 61, WEFT_OP_REDUCE_L1 = 62,
    WEFT_OP_REDUCE_L2 = 63, WEFT_OP_REDUCE_LOG_SUM = 64, WEFT_OP_REDUCE_LOG_SUM_EXP = 65,
    WEFT_OP_REDUCE_MAX = 66, WEFT_OP_REDUCE_MEAN = 67, WEFT_OP_REDUCE_MIN = 68,
    WEFT_OP_REDUCE_PRODUCT = 69, WEFT_OP_REDUCE_SUM = 70, WEFT_OP_REDUCE_SUM_SQUARE = 71,
    WEFT_OP_RELU = 72, WEFT_OP_RESAMPLE2D = 73, WEFT_OP_RESHAPE = 74, WEFT_OP_REVERSE = 75,
    WEFT_OP_ROUND_EVEN = 76, WEFT_OP_SCATTER_ELEMENTS = 77, WEFT_OP_SCATTER_ND = 78,
    WEFT_OP_SIGMOID = 79, WEFT_OP_SIGN = 80, WEFT_OP_SIN = 81, WEFT_OP_SLICE = 82,
    WEFT_OP_SOFTMAX = 83, WEFT_OP_SOFTPLUS = 84, WEFT_OP_SOFTSIGN = 85, WEFT_OP_SPLIT = 86,
    WEFT_OP_SQRT = 87, WEFT_OP_SUB = 88, WEFT_OP_TAN = 89, WEFT_OP_TANH = 90, WEFT_OP_TILE = 91,
    WEFT_OP_TRANSPOSE = 92, WEFT_OP_TRIANGULAR = 93, WEFT_OP_WHERE = 94
} weft_operator;

WEFT_API weft_operand weft_abs(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_add(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_arg_max(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_arg_min_max_options *options);
WEFT_API weft_operand weft_arg_min(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_arg_min_max_options *options);
WEFT_API weft_operand weft_average_pool2d(weft_builder *builder, weft_operand input,
    const weft_pool2d_options *options);
WEFT_API weft_operand weft_batch_normalization(weft_builder *builder, weft_operand input,
    weft_operand mean, weft_operand variance, const weft_batch_normalization_options *options);
WEFT_API weft_operand weft_cast(weft_builder *builder, weft_operand input, weft_data_type data_type,
    const weft_operator_options *options);
WEFT_API weft_operand weft_ceil(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_clamp(weft_builder *builder, weft_operand input,
    const weft_clamp_options *options);
WEFT_API weft_operand weft_concat(weft_builder *builder, weft_operands inputs, int64_t axis,
    const weft_operator_options *options);
WEFT_API weft_operand weft_conv2d(weft_builder *builder, weft_operand input, weft_operand filter,
    const weft_conv2d_options *options);
WEFT_API weft_operand weft_conv_transpose2d(weft_builder *builder, weft_operand input,
    weft_operand filter, const weft_conv_transpose2d_options *options);
WEFT_API weft_operand weft_cos(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_cumulative_sum(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_cumulative_sum_options *options);
WEFT_API weft_operand weft_dequantize_linear(weft_builder *builder, weft_operand input,
    weft_operand scale, weft_operand zero_point, const weft_operator_options *options);
WEFT_API weft_operand weft_div(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_elu(weft_builder *builder, weft_operand input,
    const weft_elu_options *options);
WEFT_API weft_operand weft_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_erf(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_exp(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_expand(weft_builder *builder, weft_operand input, weft_ints new_shape,
    const weft_operator_options *options);
WEFT_API weft_operand weft_floor(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_gather(weft_builder *builder, weft_operand input, weft_operand indices,
    const weft_gather_options *options);
WEFT_API weft_operand weft_gather_elements(weft_builder *builder, weft_operand input,
    weft_operand indices, const weft_gather_elements_options *options);
WEFT_API weft_operand weft_gather_nd(weft_builder *builder, weft_operand input,
    weft_operand indices, const weft_operator_options *options);
WEFT_API weft_operand weft_gelu(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_gemm(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_gemm_options *options);
WEFT_API weft_operand weft_greater(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_greater_or_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_results weft_gru(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, int64_t steps, int64_t hidden_size,
    const weft_gru_options *options);
WEFT_API weft_operand weft_gru_cell(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, weft_operand hidden_state, int64_t hidden_size,
    const weft_gru_cell_options *options);
WEFT_API weft_operand weft_hard_sigmoid(weft_builder *builder, weft_operand input,
    const weft_hard_sigmoid_options *options);
WEFT_API weft_operand weft_hard_swish(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_identity(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_instance_normalization(weft_builder *builder, weft_operand input,
    const weft_instance_normalization_options *options);
WEFT_API weft_operand weft_is_infinite(weft_builder *builder, weft_operand a,
    const weft_operator_options *options);
WEFT_API weft_operand weft_is_nan(weft_builder *builder, weft_operand a,
    const weft_operator_options *options);
WEFT_API weft_operand weft_l2_pool2d(weft_builder *builder, weft_operand input,
    const weft_pool2d_options *options);
WEFT_API weft_operand weft_layer_normalization(weft_builder *builder, weft_operand input,
    const weft_layer_normalization_options *options);
WEFT_API weft_operand weft_leaky_relu(weft_builder *builder, weft_operand input,
    const weft_leaky_relu_options *options);
WEFT_API weft_operand weft_lesser(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_lesser_or_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_linear(weft_builder *builder, weft_operand input,
    const weft_linear_options *options);
WEFT_API weft_operand weft_log(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_logical_and(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_logical_not(weft_builder *builder, weft_operand a,
    const weft_operator_options *options);
WEFT_API weft_operand weft_logical_or(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_logical_xor(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_results weft_lstm(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, int64_t steps, int64_t hidden_size,
    const weft_lstm_options *options);
WEFT_API weft_results weft_lstm_cell(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, weft_operand hidden_state, weft_operand cell_state,
    int64_t hidden_size, const weft_lstm_cell_options *options);
WEFT_API weft_operand weft_matmul(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_max(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_max_pool2d(weft_builder *builder, weft_operand input,
    const weft_pool2d_options *options);
WEFT_API weft_operand weft_min(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_mul(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_neg(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_not_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_pad(weft_builder *builder, weft_operand input,
    weft_ints beginning_padding, weft_ints ending_padding, const weft_pad_options *options);
WEFT_API weft_operand weft_pow(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_prelu(weft_builder *builder, weft_operand input, weft_operand slope,
    const weft_operator_options *options);
WEFT_API weft_operand weft_quantize_linear(weft_builder *builder, weft_operand input,
    weft_operand scale, weft_operand zero_point, const weft_operator_options *options);
WEFT_API weft_operand weft_reciprocal(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_reduce_l1(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_l2(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_log_sum(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_log_sum_exp(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_max(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_mean(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_min(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_product(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_sum(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_reduce_sum_square(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options);
WEFT_API weft_operand weft_relu(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_resample2d(weft_builder *builder, weft_operand input,
    const weft_resample2d_options *options);
WEFT_API weft_operand weft_reshape(weft_builder *builder, weft_operand input, weft_ints new_shape,
    const weft_operator_options *options);
WEFT_API weft_operand weft_reverse(weft_builder *builder, weft_operand input,
    const weft_reverse_options *options);
WEFT_API weft_operand weft_round_even(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_scatter_elements(weft_builder *builder, weft_operand input,
    weft_operand indices, weft_operand updates, const weft_scatter_elements_options *options);
WEFT_API weft_operand weft_scatter_nd(weft_builder *builder, weft_operand input,
    weft_operand indices, weft_operand updates, const weft_operator_options *options);
WEFT_API weft_operand weft_sigmoid(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_sign(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_sin(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_slice(weft_builder *builder, weft_operand input, weft_ints starts,
    weft_ints sizes, const weft_slice_options *options);
WEFT_API weft_operand weft_softmax(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_operator_options *options);
WEFT_API weft_operand weft_softplus(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_softsign(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_results weft_split(weft_builder *builder, weft_operand input, weft_ints splits,
    const weft_split_options *options);
WEFT_API weft_operand weft_sqrt(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_sub(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options);
WEFT_API weft_operand weft_tan(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_tanh(weft_builder *builder, weft_operand input,
    const weft_operator_options *options);
WEFT_API weft_operand weft_tile(weft_builder *builder, weft_operand input, weft_ints repetitions,
    const weft_operator_options *options);
WEFT_API weft_operand weft_transpose(weft_builder *builder, weft_operand input,
    const weft_transpose_options *options);
WEFT_API weft_operand weft_triangular(weft_builder *builder, weft_operand input,
    const weft_triangular_options *options);
WEFT_API weft_operand weft_where(weft_builder *builder, weft_operand condition,
    weft_operand true_value, weft_operand false_value, const weft_operator_options *options);

#ifdef __cplusplus
}
#endif
#endif
