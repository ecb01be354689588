/* Sequences, maps and optionals, which the graph lacks, as groups of tensors.
 *
 * A sequence is a list of values while its length is known. Where control flow hides that, it is
 * packed into two tensors, as graph/port.h describes. An optional that surely has a value is that
 * value.
 */
#ifndef WEFT_FORMATS_ONNX_SEQUENCE_CONTAINER_H
#define WEFT_FORMATS_ONNX_SEQUENCE_CONTAINER_H

#include "formats/onnx/scope.h"

/* The rank of the items of a sequence that has none. */
enum { RANK_ANY = RANK_UNKNOWN - 1 };

typedef enum {
  FORM_UNDECLARED,
  FORM_TENSOR,
  FORM_SEQUENCE,
  FORM_OPTIONAL,          /* of a tensor */
  FORM_OPTIONAL_SEQUENCE, /* these three are always packed */
  FORM_MAP,
  FORM_MAP_SEQUENCE,
} form_kind;

static inline bool form_is_map(form_kind kind) {
  return kind == FORM_MAP || kind == FORM_MAP_SEQUENCE;
}

static inline bool form_is_optional(form_kind kind) {
  return kind == FORM_OPTIONAL || kind == FORM_OPTIONAL_SEQUENCE;
}

/* The kind of an optional that holds a `kind`. For the rest, no item's kind. */
static inline form_kind form_optional(form_kind kind) {
  return kind == FORM_TENSOR     ? FORM_OPTIONAL
         : kind == FORM_SEQUENCE ? FORM_OPTIONAL_SEQUENCE
                                 : (form_kind)-1;
}

struct onnx_container {
  form_kind kind;
  bool packed;
  data_type type;
  int rank;         /* that all items have; else RANK_UNKNOWN */
  value_list parts; /* the items, or the two tensors */
};

/* What an item is, as far as a graph that gives it must say before it is built. */
typedef struct {
  form_kind kind;
  data_type type, key_type;
} onnx_form;

/* "a tensor", "a map" and so on. */
const char *onnx_item_noun(onnx_item item);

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

/* `item` in this form, and packed unless that is a tensor. It may be wrapped in an optional, and an
 * optional sequence unwrapped. Fails if it is of another kind or type.
 */
onnx_item onnx_conform(graph *g, onnx_item item, onnx_form form);

/* A list, packed as the part of a sequence that follows `start` elements. */
onnx_item onnx_pack_at(graph *g, onnx_container list, dim start);

/* The items of a sequence. False if it is packed and only a run can tell its table. */
bool onnx_unpack(graph *g, const onnx_container *sequence, value_list *out_items);

dim onnx_sequence_length(const onnx_container *sequence);

#endif
