/* Generated from the operator table by tools/generate_operators.py. */
// clang-format off
#include "api/webnn/typed.h"

static const size_t operator_options_at[] = {offsetof(weft_operator_options, label)};
static const size_t arg_min_max_options_at[] = {offsetof(weft_arg_min_max_options, label),
    offsetof(weft_arg_min_max_options, keep_dimensions),
    offsetof(weft_arg_min_max_options, output_data_type)};
static const size_t pool2d_options_at[] = {offsetof(weft_pool2d_options, label),
    offsetof(weft_pool2d_options, window_dimensions), offsetof(weft_pool2d_options, padding),
    offsetof(weft_pool2d_options, strides), offsetof(weft_pool2d_options, dilations),
    offsetof(weft_pool2d_options, layout), offsetof(weft_pool2d_options, output_shape_rounding),
    offsetof(weft_pool2d_options, output_sizes)};
static const size_t batch_normalization_options_at[] =
    {offsetof(weft_batch_normalization_options, label),
    offsetof(weft_batch_normalization_options, scale),
    offsetof(weft_batch_normalization_options, bias),
    offsetof(weft_batch_normalization_options, axis),
    offsetof(weft_batch_normalization_options, epsilon)};
static const size_t clamp_options_at[] = {offsetof(weft_clamp_options, label),
    offsetof(weft_clamp_options, min_value), offsetof(weft_clamp_options, max_value)};
static const size_t conv2d_options_at[] = {offsetof(weft_conv2d_options, label),
    offsetof(weft_conv2d_options, bias), offsetof(weft_conv2d_options, padding),
    offsetof(weft_conv2d_options, strides), offsetof(weft_conv2d_options, dilations),
    offsetof(weft_conv2d_options, groups), offsetof(weft_conv2d_options, input_layout),
    offsetof(weft_conv2d_options, filter_layout)};
static const size_t conv_transpose2d_options_at[] = {offsetof(weft_conv_transpose2d_options, label),
    offsetof(weft_conv_transpose2d_options, bias), offsetof(weft_conv_transpose2d_options, padding),
    offsetof(weft_conv_transpose2d_options, strides),
    offsetof(weft_conv_transpose2d_options, dilations),
    offsetof(weft_conv_transpose2d_options, output_padding),
    offsetof(weft_conv_transpose2d_options, output_sizes),
    offsetof(weft_conv_transpose2d_options, groups),
    offsetof(weft_conv_transpose2d_options, input_layout),
    offsetof(weft_conv_transpose2d_options, filter_layout)};
static const size_t cumulative_sum_options_at[] = {offsetof(weft_cumulative_sum_options, label),
    offsetof(weft_cumulative_sum_options, exclusive),
    offsetof(weft_cumulative_sum_options, reversed)};
static const size_t elu_options_at[] = {offsetof(weft_elu_options, label),
    offsetof(weft_elu_options, alpha)};
static const size_t gather_options_at[] = {offsetof(weft_gather_options, label),
    offsetof(weft_gather_options, axis)};
static const size_t gather_elements_options_at[] = {offsetof(weft_gather_elements_options, label),
    offsetof(weft_gather_elements_options, axis)};
static const size_t gemm_options_at[] = {offsetof(weft_gemm_options, label),
    offsetof(weft_gemm_options, c), offsetof(weft_gemm_options, alpha),
    offsetof(weft_gemm_options, beta), offsetof(weft_gemm_options, a_transpose),
    offsetof(weft_gemm_options, b_transpose)};
static const size_t gru_options_at[] = {offsetof(weft_gru_options, label),
    offsetof(weft_gru_options, bias), offsetof(weft_gru_options, recurrent_bias),
    offsetof(weft_gru_options, initial_hidden_state), offsetof(weft_gru_options, return_sequence),
    offsetof(weft_gru_options, direction), offsetof(weft_gru_options, activations),
    offsetof(weft_gru_options, reset_after), offsetof(weft_gru_options, layout)};
static const size_t gru_cell_options_at[] = {offsetof(weft_gru_cell_options, label),
    offsetof(weft_gru_cell_options, bias), offsetof(weft_gru_cell_options, recurrent_bias),
    offsetof(weft_gru_cell_options, reset_after), offsetof(weft_gru_cell_options, layout),
    offsetof(weft_gru_cell_options, activations)};
static const size_t hard_sigmoid_options_at[] = {offsetof(weft_hard_sigmoid_options, label),
    offsetof(weft_hard_sigmoid_options, alpha), offsetof(weft_hard_sigmoid_options, beta)};
static const size_t instance_normalization_options_at[] =
    {offsetof(weft_instance_normalization_options, label),
    offsetof(weft_instance_normalization_options, scale),
    offsetof(weft_instance_normalization_options, bias),
    offsetof(weft_instance_normalization_options, epsilon),
    offsetof(weft_instance_normalization_options, layout)};
static const size_t layer_normalization_options_at[] =
    {offsetof(weft_layer_normalization_options, label),
    offsetof(weft_layer_normalization_options, scale),
    offsetof(weft_layer_normalization_options, bias),
    offsetof(weft_layer_normalization_options, axes),
    offsetof(weft_layer_normalization_options, epsilon)};
static const size_t leaky_relu_options_at[] = {offsetof(weft_leaky_relu_options, label),
    offsetof(weft_leaky_relu_options, alpha)};
static const size_t linear_options_at[] = {offsetof(weft_linear_options, label),
    offsetof(weft_linear_options, alpha), offsetof(weft_linear_options, beta)};
static const size_t lstm_options_at[] = {offsetof(weft_lstm_options, label),
    offsetof(weft_lstm_options, bias), offsetof(weft_lstm_options, recurrent_bias),
    offsetof(weft_lstm_options, peephole_weight), offsetof(weft_lstm_options, initial_hidden_state),
    offsetof(weft_lstm_options, initial_cell_state), offsetof(weft_lstm_options, return_sequence),
    offsetof(weft_lstm_options, direction), offsetof(weft_lstm_options, activations),
    offsetof(weft_lstm_options, layout)};
static const size_t lstm_cell_options_at[] = {offsetof(weft_lstm_cell_options, label),
    offsetof(weft_lstm_cell_options, bias), offsetof(weft_lstm_cell_options, recurrent_bias),
    offsetof(weft_lstm_cell_options, peephole_weight), offsetof(weft_lstm_cell_options, layout),
    offsetof(weft_lstm_cell_options, activations)};
static const size_t pad_options_at[] = {offsetof(weft_pad_options, label),
    offsetof(weft_pad_options, mode), offsetof(weft_pad_options, value)};
static const size_t reduce_options_at[] = {offsetof(weft_reduce_options, label),
    offsetof(weft_reduce_options, axes), offsetof(weft_reduce_options, keep_dimensions)};
static const size_t resample2d_options_at[] = {offsetof(weft_resample2d_options, label),
    offsetof(weft_resample2d_options, mode), offsetof(weft_resample2d_options, scales),
    offsetof(weft_resample2d_options, sizes), offsetof(weft_resample2d_options, axes)};
static const size_t reverse_options_at[] = {offsetof(weft_reverse_options, label),
    offsetof(weft_reverse_options, axes)};
static const size_t scatter_elements_options_at[] = {offsetof(weft_scatter_elements_options, label),
    offsetof(weft_scatter_elements_options, axis)};
static const size_t slice_options_at[] = {offsetof(weft_slice_options, label),
    offsetof(weft_slice_options, strides)};
static const size_t split_options_at[] = {offsetof(weft_split_options, label),
    offsetof(weft_split_options, axis)};
static const size_t transpose_options_at[] = {offsetof(weft_transpose_options, label),
    offsetof(weft_transpose_options, permutation)};
static const size_t triangular_options_at[] = {offsetof(weft_triangular_options, label),
    offsetof(weft_triangular_options, upper), offsetof(weft_triangular_options, diagonal)};

weft_operand weft_abs(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(ABS, operator_options_at, &input).first;
}
weft_operand weft_add(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(ADD, operator_options_at, &a, &b).first;
}
weft_operand weft_arg_max(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_arg_min_max_options *options) {
  return APPLY(ARG_MAX, arg_min_max_options_at, &input, &axis).first;
}
weft_operand weft_arg_min(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_arg_min_max_options *options) {
  return APPLY(ARG_MIN, arg_min_max_options_at, &input, &axis).first;
}
weft_operand weft_average_pool2d(weft_builder *builder, weft_operand input,
    const weft_pool2d_options *options) {
  return APPLY(AVERAGE_POOL2D, pool2d_options_at, &input).first;
}
weft_operand weft_batch_normalization(weft_builder *builder, weft_operand input, weft_operand mean,
    weft_operand variance, const weft_batch_normalization_options *options) {
  return APPLY(BATCH_NORMALIZATION, batch_normalization_options_at, &input, &mean, &variance).first;
}
weft_operand weft_cast(weft_builder *builder, weft_operand input, weft_data_type data_type,
    const weft_operator_options *options) {
  return APPLY(CAST, operator_options_at, &input, &data_type).first;
}
weft_operand weft_ceil(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(CEIL, operator_options_at, &input).first;
}
weft_operand weft_clamp(weft_builder *builder, weft_operand input,
    const weft_clamp_options *options) {
  return APPLY(CLAMP, clamp_options_at, &input).first;
}
weft_operand weft_concat(weft_builder *builder, weft_operands inputs, int64_t axis,
    const weft_operator_options *options) {
  return APPLY(CONCAT, operator_options_at, &inputs, &axis).first;
}
weft_operand weft_conv2d(weft_builder *builder, weft_operand input, weft_operand filter,
    const weft_conv2d_options *options) {
  return APPLY(CONV2D, conv2d_options_at, &input, &filter).first;
}
weft_operand weft_conv_transpose2d(weft_builder *builder, weft_operand input, weft_operand filter,
    const weft_conv_transpose2d_options *options) {
  return APPLY(CONV_TRANSPOSE2D, conv_transpose2d_options_at, &input, &filter).first;
}
weft_operand weft_cos(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(COS, operator_options_at, &input).first;
}
weft_operand weft_cumulative_sum(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_cumulative_sum_options *options) {
  return APPLY(CUMULATIVE_SUM, cumulative_sum_options_at, &input, &axis).first;
}
weft_operand weft_dequantize_linear(weft_builder *builder, weft_operand input, weft_operand scale,
    weft_operand zero_point, const weft_operator_options *options) {
  return APPLY(DEQUANTIZE_LINEAR, operator_options_at, &input, &scale, &zero_point).first;
}
weft_operand weft_div(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(DIV, operator_options_at, &a, &b).first;
}
weft_operand weft_elu(weft_builder *builder, weft_operand input, const weft_elu_options *options) {
  return APPLY(ELU, elu_options_at, &input).first;
}
weft_operand weft_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(EQUAL, operator_options_at, &a, &b).first;
}
weft_operand weft_erf(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(ERF, operator_options_at, &input).first;
}
weft_operand weft_exp(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(EXP, operator_options_at, &input).first;
}
weft_operand weft_expand(weft_builder *builder, weft_operand input, weft_ints new_shape,
    const weft_operator_options *options) {
  return APPLY(EXPAND, operator_options_at, &input, &new_shape).first;
}
weft_operand weft_floor(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(FLOOR, operator_options_at, &input).first;
}
weft_operand weft_gather(weft_builder *builder, weft_operand input, weft_operand indices,
    const weft_gather_options *options) {
  return APPLY(GATHER, gather_options_at, &input, &indices).first;
}
weft_operand weft_gather_elements(weft_builder *builder, weft_operand input, weft_operand indices,
    const weft_gather_elements_options *options) {
  return APPLY(GATHER_ELEMENTS, gather_elements_options_at, &input, &indices).first;
}
weft_operand weft_gather_nd(weft_builder *builder, weft_operand input, weft_operand indices,
    const weft_operator_options *options) {
  return APPLY(GATHER_ND, operator_options_at, &input, &indices).first;
}
weft_operand weft_gelu(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(GELU, operator_options_at, &input).first;
}
weft_operand weft_gemm(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_gemm_options *options) {
  return APPLY(GEMM, gemm_options_at, &a, &b).first;
}
weft_operand weft_greater(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(GREATER, operator_options_at, &a, &b).first;
}
weft_operand weft_greater_or_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(GREATER_OR_EQUAL, operator_options_at, &a, &b).first;
}
weft_results weft_gru(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, int64_t steps, int64_t hidden_size,
    const weft_gru_options *options) {
  return APPLY(GRU, gru_options_at, &input, &weight, &recurrent_weight, &steps, &hidden_size);
}
weft_operand weft_gru_cell(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, weft_operand hidden_state, int64_t hidden_size,
    const weft_gru_cell_options *options) {
  return APPLY(GRU_CELL, gru_cell_options_at, &input, &weight, &recurrent_weight, &hidden_state,
    &hidden_size).first;
}
weft_operand weft_hard_sigmoid(weft_builder *builder, weft_operand input,
    const weft_hard_sigmoid_options *options) {
  return APPLY(HARD_SIGMOID, hard_sigmoid_options_at, &input).first;
}
weft_operand weft_hard_swish(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(HARD_SWISH, operator_options_at, &input).first;
}
weft_operand weft_identity(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(IDENTITY, operator_options_at, &input).first;
}
weft_operand weft_instance_normalization(weft_builder *builder, weft_operand input,
    const weft_instance_normalization_options *options) {
  return APPLY(INSTANCE_NORMALIZATION, instance_normalization_options_at, &input).first;
}
weft_operand weft_is_infinite(weft_builder *builder, weft_operand a,
    const weft_operator_options *options) {
  return APPLY(IS_INFINITE, operator_options_at, &a).first;
}
weft_operand weft_is_nan(weft_builder *builder, weft_operand a,
    const weft_operator_options *options) {
  return APPLY(IS_NAN, operator_options_at, &a).first;
}
weft_operand weft_l2_pool2d(weft_builder *builder, weft_operand input,
    const weft_pool2d_options *options) {
  return APPLY(L2_POOL2D, pool2d_options_at, &input).first;
}
weft_operand weft_layer_normalization(weft_builder *builder, weft_operand input,
    const weft_layer_normalization_options *options) {
  return APPLY(LAYER_NORMALIZATION, layer_normalization_options_at, &input).first;
}
weft_operand weft_leaky_relu(weft_builder *builder, weft_operand input,
    const weft_leaky_relu_options *options) {
  return APPLY(LEAKY_RELU, leaky_relu_options_at, &input).first;
}
weft_operand weft_lesser(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(LESSER, operator_options_at, &a, &b).first;
}
weft_operand weft_lesser_or_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(LESSER_OR_EQUAL, operator_options_at, &a, &b).first;
}
weft_operand weft_linear(weft_builder *builder, weft_operand input,
    const weft_linear_options *options) {
  return APPLY(LINEAR, linear_options_at, &input).first;
}
weft_operand weft_log(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(LOG, operator_options_at, &input).first;
}
weft_operand weft_logical_and(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(LOGICAL_AND, operator_options_at, &a, &b).first;
}
weft_operand weft_logical_not(weft_builder *builder, weft_operand a,
    const weft_operator_options *options) {
  return APPLY(LOGICAL_NOT, operator_options_at, &a).first;
}
weft_operand weft_logical_or(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(LOGICAL_OR, operator_options_at, &a, &b).first;
}
weft_operand weft_logical_xor(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(LOGICAL_XOR, operator_options_at, &a, &b).first;
}
weft_results weft_lstm(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, int64_t steps, int64_t hidden_size,
    const weft_lstm_options *options) {
  return APPLY(LSTM, lstm_options_at, &input, &weight, &recurrent_weight, &steps, &hidden_size);
}
weft_results weft_lstm_cell(weft_builder *builder, weft_operand input, weft_operand weight,
    weft_operand recurrent_weight, weft_operand hidden_state, weft_operand cell_state,
    int64_t hidden_size, const weft_lstm_cell_options *options) {
  return APPLY(LSTM_CELL, lstm_cell_options_at, &input, &weight, &recurrent_weight, &hidden_state,
    &cell_state, &hidden_size);
}
weft_operand weft_matmul(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(MATMUL, operator_options_at, &a, &b).first;
}
weft_operand weft_max(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(MAX, operator_options_at, &a, &b).first;
}
weft_operand weft_max_pool2d(weft_builder *builder, weft_operand input,
    const weft_pool2d_options *options) {
  return APPLY(MAX_POOL2D, pool2d_options_at, &input).first;
}
weft_operand weft_min(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(MIN, operator_options_at, &a, &b).first;
}
weft_operand weft_mul(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(MUL, operator_options_at, &a, &b).first;
}
weft_operand weft_neg(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(NEG, operator_options_at, &input).first;
}
weft_operand weft_not_equal(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(NOT_EQUAL, operator_options_at, &a, &b).first;
}
weft_operand weft_pad(weft_builder *builder, weft_operand input, weft_ints beginning_padding,
    weft_ints ending_padding, const weft_pad_options *options) {
  return APPLY(PAD, pad_options_at, &input, &beginning_padding, &ending_padding).first;
}
weft_operand weft_pow(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(POW, operator_options_at, &a, &b).first;
}
weft_operand weft_prelu(weft_builder *builder, weft_operand input, weft_operand slope,
    const weft_operator_options *options) {
  return APPLY(PRELU, operator_options_at, &input, &slope).first;
}
weft_operand weft_quantize_linear(weft_builder *builder, weft_operand input, weft_operand scale,
    weft_operand zero_point, const weft_operator_options *options) {
  return APPLY(QUANTIZE_LINEAR, operator_options_at, &input, &scale, &zero_point).first;
}
weft_operand weft_reciprocal(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(RECIPROCAL, operator_options_at, &input).first;
}
weft_operand weft_reduce_l1(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_L1, reduce_options_at, &input).first;
}
weft_operand weft_reduce_l2(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_L2, reduce_options_at, &input).first;
}
weft_operand weft_reduce_log_sum(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_LOG_SUM, reduce_options_at, &input).first;
}
weft_operand weft_reduce_log_sum_exp(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_LOG_SUM_EXP, reduce_options_at, &input).first;
}
weft_operand weft_reduce_max(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_MAX, reduce_options_at, &input).first;
}
weft_operand weft_reduce_mean(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_MEAN, reduce_options_at, &input).first;
}
weft_operand weft_reduce_min(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_MIN, reduce_options_at, &input).first;
}
weft_operand weft_reduce_product(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_PRODUCT, reduce_options_at, &input).first;
}
weft_operand weft_reduce_sum(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_SUM, reduce_options_at, &input).first;
}
weft_operand weft_reduce_sum_square(weft_builder *builder, weft_operand input,
    const weft_reduce_options *options) {
  return APPLY(REDUCE_SUM_SQUARE, reduce_options_at, &input).first;
}
weft_operand weft_relu(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(RELU, operator_options_at, &input).first;
}
weft_operand weft_resample2d(weft_builder *builder, weft_operand input,
    const weft_resample2d_options *options) {
  return APPLY(RESAMPLE2D, resample2d_options_at, &input).first;
}
weft_operand weft_reshape(weft_builder *builder, weft_operand input, weft_ints new_shape,
    const weft_operator_options *options) {
  return APPLY(RESHAPE, operator_options_at, &input, &new_shape).first;
}
weft_operand weft_reverse(weft_builder *builder, weft_operand input,
    const weft_reverse_options *options) {
  return APPLY(REVERSE, reverse_options_at, &input).first;
}
weft_operand weft_round_even(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(ROUND_EVEN, operator_options_at, &input).first;
}
weft_operand weft_scatter_elements(weft_builder *builder, weft_operand input, weft_operand indices,
    weft_operand updates, const weft_scatter_elements_options *options) {
  return APPLY(SCATTER_ELEMENTS, scatter_elements_options_at, &input, &indices, &updates).first;
}
weft_operand weft_scatter_nd(weft_builder *builder, weft_operand input, weft_operand indices,
    weft_operand updates, const weft_operator_options *options) {
  return APPLY(SCATTER_ND, operator_options_at, &input, &indices, &updates).first;
}
weft_operand weft_sigmoid(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(SIGMOID, operator_options_at, &input).first;
}
weft_operand weft_sign(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(SIGN, operator_options_at, &input).first;
}
weft_operand weft_sin(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(SIN, operator_options_at, &input).first;
}
weft_operand weft_slice(weft_builder *builder, weft_operand input, weft_ints starts,
    weft_ints sizes, const weft_slice_options *options) {
  return APPLY(SLICE, slice_options_at, &input, &starts, &sizes).first;
}
weft_operand weft_softmax(weft_builder *builder, weft_operand input, int64_t axis,
    const weft_operator_options *options) {
  return APPLY(SOFTMAX, operator_options_at, &input, &axis).first;
}
weft_operand weft_softplus(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(SOFTPLUS, operator_options_at, &input).first;
}
weft_operand weft_softsign(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(SOFTSIGN, operator_options_at, &input).first;
}
weft_results weft_split(weft_builder *builder, weft_operand input, weft_ints splits,
    const weft_split_options *options) {
  return APPLY(SPLIT, split_options_at, &input, &splits);
}
weft_operand weft_sqrt(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(SQRT, operator_options_at, &input).first;
}
weft_operand weft_sub(weft_builder *builder, weft_operand a, weft_operand b,
    const weft_operator_options *options) {
  return APPLY(SUB, operator_options_at, &a, &b).first;
}
weft_operand weft_tan(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(TAN, operator_options_at, &input).first;
}
weft_operand weft_tanh(weft_builder *builder, weft_operand input,
    const weft_operator_options *options) {
  return APPLY(TANH, operator_options_at, &input).first;
}
weft_operand weft_tile(weft_builder *builder, weft_operand input, weft_ints repetitions,
    const weft_operator_options *options) {
  return APPLY(TILE, operator_options_at, &input, &repetitions).first;
}
weft_operand weft_transpose(weft_builder *builder, weft_operand input,
    const weft_transpose_options *options) {
  return APPLY(TRANSPOSE, transpose_options_at, &input).first;
}
weft_operand weft_triangular(weft_builder *builder, weft_operand input,
    const weft_triangular_options *options) {
  return APPLY(TRIANGULAR, triangular_options_at, &input).first;
}
weft_operand weft_where(weft_builder *builder, weft_operand condition, weft_operand true_value,
    weft_operand false_value, const weft_operator_options *options) {
  return APPLY(WHERE, operator_options_at, &condition, &true_value, &false_value).first;
}
