/* Short forms of graph_op, so that a composition reads like its mathematics. */
#ifndef WEFT_GRAPH_COMPOSE_H
#define WEFT_GRAPH_COMPOSE_H

#include "graph/ops/dimensions.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/normalization.h"
#include "graph/ops/product.h"
#include "graph/ops/recurrent.h"
#include "graph/ops/reduction.h"
#include "graph/ops/resampling.h"
#include "graph/ops/window.h"

value *op_unary(graph *g, op_id op, value *x);
value *op_binary(graph *g, op_id op, value *a, value *b);

#define op_abs(g, x) op_unary(g, OP_ABS, x)
#define op_ceil(g, x) op_unary(g, OP_CEIL, x)
#define op_cos(g, x) op_unary(g, OP_COS, x)
#define op_exp(g, x) op_unary(g, OP_EXP, x)
#define op_floor(g, x) op_unary(g, OP_FLOOR, x)
#define op_gelu(g, x) op_unary(g, OP_GELU, x)
#define op_identity(g, x) op_unary(g, OP_IDENTITY, x)
#define op_is_infinite(g, x) op_unary(g, OP_IS_INFINITE, x)
#define op_is_nan(g, x) op_unary(g, OP_IS_NAN, x)
#define op_log(g, x) op_unary(g, OP_LOG, x)
#define op_logical_not(g, x) op_unary(g, OP_LOGICAL_NOT, x)
#define op_neg(g, x) op_unary(g, OP_NEG, x)
#define op_reciprocal(g, x) op_unary(g, OP_RECIPROCAL, x)
#define op_relu(g, x) op_unary(g, OP_RELU, x)
#define op_round_even(g, x) op_unary(g, OP_ROUND_EVEN, x)
#define op_sigmoid(g, x) op_unary(g, OP_SIGMOID, x)
#define op_sign(g, x) op_unary(g, OP_SIGN, x)
#define op_sin(g, x) op_unary(g, OP_SIN, x)
#define op_softplus(g, x) op_unary(g, OP_SOFTPLUS, x)
#define op_sqrt(g, x) op_unary(g, OP_SQRT, x)
#define op_tanh(g, x) op_unary(g, OP_TANH, x)

#define op_add(g, a, b) op_binary(g, OP_ADD, a, b)
#define op_sub(g, a, b) op_binary(g, OP_SUB, a, b)
#define op_mul(g, a, b) op_binary(g, OP_MUL, a, b)
#define op_div(g, a, b) op_binary(g, OP_DIV, a, b)
#define op_max(g, a, b) op_binary(g, OP_MAX, a, b)
#define op_min(g, a, b) op_binary(g, OP_MIN, a, b)
#define op_pow(g, a, b) op_binary(g, OP_POW, a, b)
#define op_equal(g, a, b) op_binary(g, OP_EQUAL, a, b)
#define op_not_equal(g, a, b) op_binary(g, OP_NOT_EQUAL, a, b)
#define op_greater(g, a, b) op_binary(g, OP_GREATER, a, b)
#define op_greater_or_equal(g, a, b) op_binary(g, OP_GREATER_OR_EQUAL, a, b)
#define op_lesser(g, a, b) op_binary(g, OP_LESSER, a, b)
#define op_lesser_or_equal(g, a, b) op_binary(g, OP_LESSER_OR_EQUAL, a, b)
#define op_logical_and(g, a, b) op_binary(g, OP_LOGICAL_AND, a, b)
#define op_logical_or(g, a, b) op_binary(g, OP_LOGICAL_OR, a, b)
#define op_matmul(g, a, b) op_binary(g, OP_MATMUL, a, b)

static inline int_list shape_of(const value *v) {
  return (int_list){v->rank < 0 ? 0 : v->rank, v->shape};
}

/* A scalar constant of `v`'s type. */
value *scalar_like(graph *g, const value *v, double x);

/* Arithmetic with a number. Adding 0 and multiplying by 1 give `x` itself. */
value *add_number(graph *g, value *x, double term);
value *mul_number(graph *g, value *x, double factor);

/* `x` + `term`, where `term` may be NULL. */
value *add_optional(graph *g, value *x, value *term);

/* These give `x` itself where they would change nothing. */
value *op_cast(graph *g, value *x, data_type type);
value *op_reshape(graph *g, value *x, int_list shape);
value *op_expand(graph *g, value *x, int_list shape);
value *op_transpose(graph *g, value *x, int_list permutation);
value *op_swap_axes(graph *g, value *x, int a, int b);
value *op_slice_axis(graph *g, value *x, int axis, dim start, dim size);
value *op_unsqueeze(graph *g, value *x, int axis);
value *op_squeeze(graph *g, value *x, int axis);

/* `x` with axes of size 1 put in front, up to `rank`. */
value *op_raise_rank(graph *g, value *x, int rank);

/* A vector, shaped to broadcast along `axis` of a value of rank `rank`. */
value *op_along_axis(graph *g, value *vector, int axis, int rank);

value *op_where(graph *g, value *condition, value *if_true, value *if_false);
value *op_clamp(graph *g, value *x, double min, double max);
value *op_concat(graph *g, value_list parts, int axis);
value *op_gather(graph *g, value *x, value *indices, int axis);
value *op_softmax(graph *g, value *x, int axis);
value *op_reduce(graph *g, op_id op, value *x, int_list axes, bool keep_dimensions);

/* 0, 1, ... `count` - 1 */
value *op_iota(graph *g, data_type type, dim count);

#endif
