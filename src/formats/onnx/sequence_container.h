/* Sequences and optionals, which the graph lacks, as groups of tensors.
 *
 * A sequence is a list of values while its length is known. Where control flow hides that, it is
 * packed into two tensors: all of its elements end to end, and a table with a row for each item.
 * An optional that surely has a value is that value; any other is a sequence of at most one item.
 */
#ifndef WEFT_FORMATS_ONNX_SEQUENCE_CONTAINER_H
#define WEFT_FORMATS_ONNX_SEQUENCE_CONTAINER_H

#include "formats/onnx/scope.h"

enum { PACKED_ELEMENTS, PACKED_TABLE, PACKED_PARTS };

/* The int64 columns of a packed sequence's table. */
enum { TABLE_COUNT, TABLE_RANK, TABLE_SHAPE, TABLE_WIDTH = TABLE_SHAPE + MAX_RANK };

/* The rank of the items of a sequence that has none. */
enum { RANK_ANY = RANK_UNKNOWN - 1 };

struct onnx_container {
  bool optional, packed;
  data_type type;
  int rank;         /* that all items have; else RANK_UNKNOWN */
  value_list parts; /* the items, or the two tensors */
};

/* What an item is, as far as a graph that gives it must say before it is built. */
typedef struct {
  enum { FORM_UNDECLARED, FORM_TENSOR, FORM_SEQUENCE, FORM_OPTIONAL } kind;
  data_type type;
} onnx_form;

onnx_form onnx_form_of(onnx_item item);
onnx_form onnx_declared_form(const type_proto *declared);

/* The rank that the items of two sequences all have. */
int onnx_common_rank(int a, int b);

/* The functions that give an item give a placeholder tensor after a failure. */

/* An item for a copy of `container`, with a copy of its list. */
onnx_item onnx_contain(graph *g, onnx_container container);

/* A list of these items. `type` counts only if there are none. */
onnx_item onnx_list(graph *g, data_type type, value_list items);

/* The tensors that make up `item`, which must outlive the list. */
value_list onnx_parts(const onnx_item *item);

/* An item like `like`, made of as many other tensors. */
onnx_item onnx_with_parts(graph *g, onnx_item like, value *const *parts);

/* `item` in this form, and packed unless that is a tensor. Fails if it is of another kind or type.
 */
onnx_item onnx_conform(graph *g, onnx_item item, onnx_form form);

/* The items of a sequence. False if it is packed and only a run can tell its table. */
bool onnx_unpack(graph *g, const onnx_container *sequence, value_list *out_items);

dim onnx_sequence_length(const onnx_container *sequence);

#endif
