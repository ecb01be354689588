/* A node's attributes, and the checks that importers share. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/node.h"
#include "formats/onnx/tensor_proto.h"

static const char *kind_name(attribute_kind kind) {
  static const char *const names[] = {[ONNX_FLOAT] = "a float",
                                      [ONNX_INT] = "an int",
                                      [ONNX_STRING] = "a string",
                                      [ONNX_TENSOR] = "a tensor",
                                      [ONNX_GRAPH] = "a graph",
                                      [ONNX_FLOATS] = "a list of floats",
                                      [ONNX_INTS] = "a list of ints",
                                      [ONNX_STRINGS] = "a list of strings",
                                      [ONNX_SPARSE_TENSOR] = "a sparse tensor",
                                      [ONNX_TYPE] = "a type"};
  return (int)kind < COUNT_OF(names) && names[kind] ? names[kind] : "of an unknown kind";
}

static const attribute_proto *take(onnx_node *n, const char *name) {
  const attribute_proto *attribute = node_proto_attribute(n->proto, name);
  if (attribute && attribute - n->proto->attributes < ONNX_TRACKED) {
    n->attributes_read |= UINT64_C(1) << (attribute - n->proto->attributes);
  }
  return attribute;
}

const attribute_proto *onnx_attribute(onnx_node *n, const char *name, attribute_kind kind) {
  const attribute_proto *attribute = take(n, name);
  if (!attribute || attribute->kind == kind) return attribute;
  graph_fail(n->graph, WEFT_DATA_ERROR, "the attribute '%s' is %s, expected %s", name,
             kind_name(attribute->kind), kind_name(kind));
  return NULL;
}

void onnx_require_attribute(onnx_node *n, const char *name) {
  if (node_proto_attribute(n->proto, name)) return;
  graph_fail(n->graph, WEFT_DATA_ERROR, "the attribute '%s' is missing", name);
}

void onnx_ignore(onnx_node *n, const char *name) {
  take(n, name);
}

int64_t onnx_int(onnx_node *n, const char *name, int64_t if_absent) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_INT);
  return attribute ? dim_from_int(attribute->integer) : if_absent;
}

int64_t onnx_required_int(onnx_node *n, const char *name) {
  onnx_require_attribute(n, name);
  return onnx_int(n, name, 0);
}

bool onnx_flag(onnx_node *n, const char *name, bool if_absent) {
  return onnx_int(n, name, if_absent) != 0;
}

int64_t onnx_int_in(onnx_node *n, const char *name, int64_t if_absent, int64_t low, int64_t high) {
  int64_t x = onnx_int(n, name, if_absent);
  if (x >= low && x <= high) return x;
  onnx_require_attribute(n, name);
  if (low == high) {
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR,
               "the attribute '%s' is %" PRId64 ", but only %" PRId64 " is supported", name, x,
               low);
  }
  graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR,
             "the attribute '%s' is %" PRId64 ", expected %" PRId64 " to %" PRId64, name, x, low,
             high);
  return low;
}

double onnx_real(onnx_node *n, const char *name, double if_absent) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_FLOAT);
  return attribute ? attribute->real : if_absent;
}

int_list onnx_ints(onnx_node *n, const char *name) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_INTS);
  dim *items = attribute ? onnx_alloc(n, attribute->ints.count, sizeof(dim)) : NULL;
  if (!items) return (int_list){0};
  for (int i = 0; i < attribute->ints.count; i++) items[i] = dim_from_int(attribute->ints.items[i]);
  return (int_list){attribute->ints.count, items};
}

real_list onnx_reals(onnx_node *n, const char *name) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_FLOATS);
  return attribute ? attribute->reals : (real_list){0};
}

int onnx_choice(onnx_node *n, const char *name, const char *const *choices, int if_absent) {
  const attribute_proto *attribute = onnx_attribute(n, name, ONNX_STRING);
  if (!attribute) return if_absent;
  for (int i = 0; choices[i]; i++) {
    if (!strcmp(choices[i], attribute->string)) return i;
  }
  text expected = {0};
  for (int i = 0; choices[i]; i++) {
    text_format(&expected, "%s'%s'", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
  }
  graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "the attribute '%s' is '%s', expected %s", name,
             attribute->string, text_string(&expected));
  text_free(&expected);
  return if_absent;
}

data_type onnx_type(onnx_node *n, const char *name, data_type if_absent) {
  int64_t code = onnx_int(n, name, 0);
  data_type type = if_absent;
  if (code != 0 && !graph_failed(n->graph)) graph_try(n->graph, onnx_type_from_code(code, &type));
  return type;
}

int onnx_axis(onnx_node *n, int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
  graph_fail(n->graph, WEFT_TYPE_ERROR, "axis %" PRId64 " is out of range for rank %d", axis, rank);
  return 0;
}

int_list onnx_axes(onnx_node *n, int_list axes, int rank) {
  if (rank > MAX_RANK) {
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "the rank is %d, above the limit of %d", rank,
               MAX_RANK);
  }
  dim *items = axes.items ? onnx_alloc(n, axes.count, sizeof(dim)) : NULL;
  bool seen[MAX_RANK] = {0};
  for (int i = 0; items && i < axes.count; i++) {
    items[i] = onnx_axis(n, axes.items[i], rank);
    if (seen[items[i]]) {
      graph_fail(n->graph, WEFT_TYPE_ERROR, "axis %d is given twice", (int)items[i]);
    }
    seen[items[i]] = true;
  }
  return items && !graph_failed(n->graph) ? (int_list){axes.count, items} : (int_list){0};
}

int_list onnx_axes_argument(onnx_node *n, int index, int input_since) {
  return n->opset >= input_since ? onnx_known_ints(n, index) : onnx_ints(n, "axes");
}

bool onnx_check_count(onnx_node *n, const char *what, int found, int expected) {
  if (found != expected) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "%s has %d items, expected %d", what, found, expected);
  }
  return !graph_failed(n->graph);
}
