/* What an importer needs for strings and maps.
 *
 * A string tensor is a `value` of type WEFT_STRING. op_reshape, op_gather, op_concat, op_where and
 * the other operators that only move data take it, and op_lookup (graph/lookup.h) turns it into
 * numbers. So a classifier's labels are
 *
 *   op_gather(g, onnx_strings(n, "classlabels_strings"), winners, 0) */
#ifndef WEFT_FORMATS_ONNX_VALUES_H
#define WEFT_FORMATS_ONNX_VALUES_H

#include "formats/onnx/node.h"
#include "graph/lookup.h"
#include "graph/strings.h"

/* An attribute's list of strings as a constant vector, or NULL if it is absent. Invalid UTF-8 is a
 * failure. element_string reads the constant's `data`. */
value *onnx_strings(onnx_node *n, const char *name);

/* An attribute's string as a constant of rank 0. `if_absent` is a literal, or NULL to give NULL. */
value *onnx_string(onnx_node *n, const char *name, const char *if_absent);

/* op_cast, which also writes numbers as strings and reads them, as ONNX's Cast does. */
value *onnx_cast(graph *g, value *x, data_type type);

/* Two vectors of one length, which may be symbolic. The keys are int64 or strings, distinct and in
 * ascending order. */
typedef struct {
  value *keys, *values;
} onnx_map;

/* An input that is a map. After a failure, placeholders. */
onnx_map onnx_map_input(onnx_node *n, int index);

/* A sequence of N maps, for onnx_set_output_item. `keys` is a constant vector of K int64 or strings
 * in any order, and `values` is [N, K]. Of equal keys, the last counts. */
onnx_item onnx_map_sequence(graph *g, value *keys, value *values);

#endif
