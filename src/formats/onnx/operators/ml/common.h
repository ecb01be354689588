/* What the operators of ai.onnx.ml share: rows of features, lists of constants, and scores. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_ML_COMMON_H
#define WEFT_FORMATS_ONNX_OPERATORS_ML_COMMON_H

#include "formats/onnx/operators/compose.h"

/* Input 0 as [rows, features] of `type`. A vector is one row. */
value *ml_rows(onnx_node *n, data_type type);

/* A list of floats as a float32 vector, which is empty if the attribute is absent. */
value *ml_floats(onnx_node *n, const char *name);

/* A required list of floats, as a float32 matrix of so many rows. */
value *ml_matrix(onnx_node *n, const char *name, int64_t rows);

/* An attribute that is a list of any kind or a tensor, as a vector. NULL if it is absent or, being
 * a list, is empty. */
value *ml_list(onnx_node *n, const char *name, attribute_kind kind);

/* `x` times the transpose of `matrix`, which has a column for each feature. */
value *ml_project(graph *g, value *x, value *matrix);

/* The numbers are TreeEnsemble's. */
typedef enum { POST_NONE, POST_SOFTMAX, POST_LOGISTIC, POST_SOFTMAX_ZERO, POST_PROBIT } ml_post;

ml_post ml_post_transform(onnx_node *n);

/* Transforms [rows, scores]. As in ONNX Runtime, only PROBIT applies to a lone score. */
value *ml_transform(graph *g, value *scores, ml_post post);

/* The scores of two classes from the second's alone, [rows, 1]. Unless it is a `margin` around 0,
 * it is taken for a probability. As in ONNX Runtime, neither kind of softmax applies. */
value *ml_two_scores(graph *g, value *score, ml_post post, bool margin);

/* A classifier's labels: "classlabels_strings", or the integers of this name. Never empty. */
value *ml_labels(onnx_node *n, const char *ints_name);

/* Each row's class: the first with the highest score, or 1 where a lone score is above `cut`. */
value *ml_top_class(graph *g, value *scores);
value *ml_class_above(graph *g, value *score, double cut);

/* Gives a classifier's two outputs. */
void ml_set_classes(onnx_node *n, value *labels, value *classes, value *scores);

#endif
