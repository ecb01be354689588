/* A parsed ONNX model. It lies in an arena, points into the file, and does not change once its
 * tensors are loaded.
 *
 * Parsing expands calls to the model's own functions and sorts each graph's nodes, so an importer
 * meets only operators, in an order in which they can run. Nesting is at most ONNX_MAX_DEPTH deep.
 */
#ifndef WEFT_FORMATS_ONNX_MODEL_PROTO_H
#define WEFT_FORMATS_ONNX_MODEL_PROTO_H

#include "formats/onnx/protobuf.h"
#include "graph/graph.h"

enum { ONNX_MAX_DEPTH = 40 };

#define ONNX_DEFAULT_DOMAIN "ai.onnx"

typedef struct graph_proto graph_proto;

typedef struct {
  int count;
  const char **items;
} name_list;

/* An initializer, or an attribute's tensor. */
typedef struct stored_tensor {
  const char *name; /* the initializer's, or the node's label */
  byte_span message;
  bool sparse, initializer;
  value *constant; /* in the outermost graph once loaded; take it with graph_share_constant */
  struct stored_tensor *next;
} stored_tensor;

/* A TypeProto: a tensor or a map to tensors, or a sequence of those, any of which may be optional.
 */
typedef struct {
  bool optional, sequence;
  int64_t key;              /* the element type of a map's keys; else 0 */
  bool other;               /* some other kind, of which nothing more is known */
  int64_t element;          /* for onnx_type_from_code; 0 if undeclared */
  int rank;                 /* RANK_UNKNOWN if undeclared; may exceed MAX_RANK */
  int64_t *sizes;           /* negative where dynamic */
  const char **names;       /* "" where a size has no name */
  const char **denotations; /* what a size stands for, such as "DATA_BATCH", or "" */
} type_proto;

typedef struct {
  const char *name;
  type_proto type;
  bool has_default; /* of an input: an initializer has its name */
} value_info_proto;

/* The numbers are AttributeProto.AttributeType's. */
typedef enum {
  ONNX_FLOAT = 1,
  ONNX_INT = 2,
  ONNX_STRING = 3,
  ONNX_TENSOR = 4,
  ONNX_GRAPH = 5,
  ONNX_FLOATS = 6,
  ONNX_INTS = 7,
  ONNX_STRINGS = 8,
  ONNX_SPARSE_TENSOR = 11,
  ONNX_TYPE = 13,
} attribute_kind;

typedef struct {
  const char *name;
  attribute_kind kind;
  union {
    double real;
    int64_t integer;
    const char *string;
    real_list reals;
    int_list ints; /* as stored, so not yet safe as dims */
    name_list strings;
    stored_tensor *tensor;
    graph_proto *graph;
    type_proto *type;
  };
} attribute_proto;

typedef struct node_proto {
  const char *domain, *op_type;
  int opset;                 /* of its domain; 0 if the model imports none */
  const char *label;         /* its name, or else its first output's */
  name_list inputs, outputs; /* "" where absent */
  name_list reads;           /* the inputs present, and its nested graphs' `outer_names` */
  int attribute_count;
  attribute_proto *attributes;
  const struct onnx_operator *row; /* set by onnx_list_operators; NULL if unsupported */
  struct node_proto *next;         /* see model_proto */
} node_proto;

struct graph_proto {
  const char *name;
  int node_count, input_count, output_count, initializer_count;
  node_proto **nodes;
  value_info_proto *inputs, *outputs;
  stored_tensor **initializers;
  name_list outer_names; /* what it reads from the graphs around it, each once */
};

typedef struct {
  int opset; /* of the default domain */
  graph_proto *graph;
  /* All that the outputs need, nested graphs included, linked through `next`. */
  node_proto *nodes;
  stored_tensor *tensors;
} model_proto;

/* That list of nodes, from the model's own graph. */
static inline const node_proto *graph_proto_all_nodes(const graph_proto *body) {
  return body->node_count > 0 ? body->nodes[0] : NULL;
}

weft_status model_proto_parse(byte_span file, arena *memory, model_proto *out_model);

/* The attribute of this name, or NULL. */
const attribute_proto *node_proto_attribute(const node_proto *proto, const char *name);

/* For the parser: fills in `reads`, `has_default` and `outer_names`, and sorts the nodes into
 * `memory`, keeping the order of those that need no move. Drops what no output needs. */
weft_status graph_proto_link(graph_proto *body, arena *memory);

#endif
