/* Compositions that several of the importer's families share. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_COMPOSE_H
#define WEFT_FORMATS_ONNX_OPERATORS_COMPOSE_H

#include "formats/onnx/operator_table.h"
#include "formats/translation/values.h"
#include "graph/checked.h"

/* A shape or a list of axes under construction. It drops what does not fit, but by then it is too
 * long for any operator. */
typedef struct {
  int count;
  dim items[3 * MAX_RANK];
} dim_list;

#define LIST(list) ((int_list){(list).count, (list).items})

void list_add(dim_list *list, dim item);
void list_extend(dim_list *list, int_list items);
dim_list list_from(int_list items);
dim_list list_filled(int count, dim item);

/* begin, begin + 1, ... end - 1 */
dim_list list_range(int begin, int end);

/* The sizes of axes `begin` to `end` - 1, and their product. Axes that `v` lacks are left out, so
 * these are safe on the placeholder that a failure gives. */
int_list sizes_of(const value *v, int begin, int end);
dim size_between(graph *g, const value *v, int begin, int end);

/* The size of the axis `back` places from the end, where 1 is the last. */
dim size_from_end(const value *v, int back);

/* `x` with axes `begin` to `end` - 1 replaced by axes of these sizes. */
value *reshape_axes(graph *g, value *x, int begin, int end, int_list sizes);

/* `x` with axes `begin` to `end` - 1 as one. */
value *merge_axes(graph *g, value *x, int begin, int end);

/* `x` with `axis` taken out and put back so that it becomes axis `to`. */
value *move_axis(graph *g, value *x, int axis, int to);

/* `x` broadcast both ways with `shape`. */
value *broadcast_with(graph *g, value *x, int_list shape);

value *real_vector(graph *g, data_type type, real_list items);

/* Whether `size` is symbolic, and comes from other sizes by arithmetic alone. Its bounds may reach
 * below 0, as those of `length - 1` do, but it is meant as a size and never as a signal. */
bool is_computed_size(const dim_table *t, dim size);

/* Requires that `size` is not negative. One that comes from data is also bounded so. */
dim checked_size(graph *g, dim size, const char *what);

/* A required input that lists sizes, none of them negative. */
dim_list onnx_shape_input(onnx_node *n, int index);

/* op_gather, where an index out of range is an error. */
value *checked_gather(graph *g, value *x, value *indices, int axis);

/* The same along the first axis, where a negative one is an error too. */
value *table_rows(graph *g, value *table, value *positions);

/* A size as a scalar tensor of any type. */
value *size_scalar(graph *g, data_type type, dim size);

/* start, start + step, ... as `count` int64 elements. */
value *index_range(graph *g, dim start, dim step, dim count);

value *reduce_axis(graph *g, op_id op, value *x, int axis, bool keep_dimensions);
value *log_softmax(graph *g, value *x, int axis);

/* x * sigmoid(alpha * x) */
value *swish(graph *g, value *x, double alpha);

/* The matrix product of `a` and `b` without the axes that were added to make vectors matrices. */
value *drop_vector_axes(graph *g, value *product, const value *a, const value *b);

/* op_matmul for integers too, which wrap. */
value *matrix_product(graph *g, value *a, value *b);

/* As NumPy's, which takes vectors too. */
value *numpy_matmul(graph *g, value *a, value *b);

#endif
