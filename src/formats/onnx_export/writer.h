/* The export table, and what its rows write nodes with. Tensors are known by their names.
 *
 * A failure is kept in the graph, and later calls give harmless names. */
#ifndef WEFT_FORMATS_ONNX_EXPORT_WRITER_H
#define WEFT_FORMATS_ONNX_EXPORT_WRITER_H

#include "formats/names.h"
#include "formats/onnx/spellings.h"
#include "formats/onnx_export/encode.h"
#include "formats/translation/dim_walk.h"
#include "formats/translation/rules.h"

typedef struct {
  const char *name;
  const value *constant;
} initializer;

/* Where a symbol's size can be read: an axis of a tensor, or an element of an int64 vector. */
typedef struct {
  const char *tensor;
  int index;
  bool is_element;
} symbol_source;

typedef struct {
  graph *graph;
  int opset;                 /* the least that what is written so far needs */
  bool has_int8_activations; /* see opset_to_write */
  bool uses_microsoft;       /* whether a node is of MICROSOFT_DOMAIN */
  bool uses_ml;              /* or of ML_DOMAIN */
  text *body;                /* the fields of the GraphProto under construction */
  const node *node;          /* the one being written */
  const char **names;        /* by value id */
  name_pool tensor_names, node_names;
  map constants;                    /* see constant_first_seen */
  map constant_names;               /* by the id of the first one seen */
  VECTOR(initializer) initializers; /* of nested graphs too */
  dim_names dims;                   /* of int64 tensors of shape [1] */
  symbol_source *symbols;           /* by dim_index */
} onnx_writer;

typedef struct {
  op_id op;
  const char *name; /* NULL if `translate` always takes it apart */
  type_set types;   /* those that the first operand may have, or 0 for all; others are widened */
  /* NULL if the ONNX operator has the same operands and outputs, and needs no attribute. */
  void (*write)(onnx_writer *w, const node *n);
  fold_function *translate; /* tried first */
} export_def;

/* Each ends with a row whose `op` is OP_COUNT. */
extern const export_def classical_exports[], control_exports[], decoder_exports[],
    elementwise_exports[], indexing_exports[], movement_exports[], normalization_exports[],
    product_exports[], quantization_exports[], recurrent_exports[], reduction_exports[],
    resampling_exports[], numerical_exports[], sampling_exports[], selection_exports[],
    string_exports[], window_exports[];

/* NULL if the operator has no row. */
const export_def *export_find(op_id op);

/* The types are those that ONNX allows at this opset, less some that ONNX Runtime lacks. */
enum { LEAST_OPSET = 20, EXPORT_OPSET = 21, EXPORT_IR_VERSION = 10, LATER_IR_VERSION = 13 };
#define EXPORT_REALS (TYPES_FLOAT | TYPE_BIT(WEFT_FLOAT64))
#define EXPORT_SIGNED (EXPORT_REALS | TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_INT64))
#define EXPORT_WIDE (EXPORT_SIGNED | TYPE_BIT(WEFT_UINT32) | TYPE_BIT(WEFT_UINT64))
#define EXPORT_BYTES (TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_UINT8))
#define EXPORT_MOVABLE (~(TYPES_NIBBLE | TYPE_BIT(WEFT_BFLOAT16)))

typedef struct {
  int count;
  const attribute_proto *items; /* one whose name is NULL is left out */
} attribute_list;

#define NAMES(...)                                                            \
  ((name_list){(int)(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)), \
               (const char *[]){__VA_ARGS__}})
#define ATTRIBUTES(...)                                                                        \
  ((attribute_list){(int)(sizeof((attribute_proto[]){__VA_ARGS__}) / sizeof(attribute_proto)), \
                    (attribute_proto[]){__VA_ARGS__}})
#define NO_ATTRIBUTES ((attribute_list){0})
#define INT_ATTRIBUTE(name, x) \
  { name, ONNX_INT, .integer = (x) }
#define REAL_ATTRIBUTE(name, x) \
  { name, ONNX_FLOAT, .real = (x) }
#define STRING_ATTRIBUTE(name, x) \
  { name, ONNX_STRING, .string = (x) }
#define INTS_ATTRIBUTE(name, x) \
  { name, ONNX_INTS, .ints = (x) }

/* ---- Tensors ---- */

/* "" for NULL. A constant becomes an initializer. */
const char *name_of(onnx_writer *w, const value *v);

/* The name of one of the current node's operands, and those of them all. */
const char *operand(onnx_writer *w, int index);
name_list names_of(onnx_writer *w, value_list values);

/* A name that no tensor has yet. */
const char *fresh_name(onnx_writer *w, const char *wanted);

/* `v` with another shape. */
const char *reshaped(onnx_writer *w, const value *v, int_list shape);

/* Whether `v` is a constant of zeros. */
bool is_all_zero(const value *v);

const char *number_scalar(onnx_writer *w, data_type type, number x);

/* int64 tensors. Dims that are not static are computed from the shapes that define them. */
const char *dims_vector(onnx_writer *w, int_list dims);
const char *dim_scalar(onnx_writer *w, dim d);

/* Notes the symbols in the shape of `v`, which has its name, as ones that can be read from it. */
void offer_symbols(onnx_writer *w, const value *v);

/* The `define` of the writer's dims. */
const char *define_dim(void *writer, dim d);

/* ---- Nodes ---- */

/* For what came after LEAST_OPSET. The others that are written keep their meaning in
 * all later opsets. */
static inline void need_opset(onnx_writer *w, int opset) {
  if (w->opset < opset) w->opset = opset;
}

/* Begins a NodeProto in the body, for encode_end. */
size_t begin_node(onnx_writer *w, const char *op_type, name_list inputs, name_list outputs,
                  attribute_list attributes);

/* The same for an operator of ML_DOMAIN, which has one input. */
size_t begin_ml_node(onnx_writer *w, const char *op_type, const char *input, name_list outputs,
                     attribute_list attributes);

/* A node with one new output, whose name it gives. */
const char *emit(onnx_writer *w, const char *op_type, name_list inputs, attribute_list attributes);
const char *emit_cast(onnx_writer *w, const char *input, data_type from, data_type to);

/* A node that gives the current node's outputs, and has the row's operator or `op_type`. */
void finish(onnx_writer *w, name_list inputs, attribute_list attributes);
void finish_as(onnx_writer *w, const char *op_type, name_list inputs, attribute_list attributes);

/* The same for an operator of MICROSOFT_DOMAIN. */
void finish_microsoft(onnx_writer *w, const char *op_type, name_list inputs,
                      attribute_list attributes);

/* Gives the current node's output, from a tensor that may have another type. */
void finish_cast(onnx_writer *w, const char *input, data_type from);

/* The `write` of an operator that is a Cast, and of one whose only option is axis_options. */
void write_cast(onnx_writer *w, const node *n);
void write_with_axis(onnx_writer *w, const node *n);

/* Fails with "<operator> '<label>': <problem>, which ONNX cannot express". Gives false. */
bool refuse_export(graph *g, const node *n, const char *problem);

/* ---- Graphs ---- */

#define MICROSOFT_DOMAIN "com.microsoft"
#define ML_DOMAIN "ai.onnx.ml"
enum { ML_OPSET = 4 }; /* the last that has TreeEnsembleRegressor */

/* Gives each matmul that will be a MatMulNBits that operator's operands, and its attributes as
 * options. Only write_matmul can make sense of such a node. */
void take_in_blocked_weights(graph *g);
void write_matmul(onnx_writer *w, const node *n);

/* Appends the nodes of `g`, whose inputs have their names, to the body. */
void write_nodes(onnx_writer *w, graph *g);

/* For a port with a `form`: the node that takes or makes the map `name`, and its ValueInfoProto.
 * Ports of other kinds are refused. */
void write_map_input(onnx_writer *w, const port *input, const char *name);
void write_map_output(onnx_writer *w, const port *output, const char *name);
void write_map_info(onnx_writer *w, uint32_t field, const char *name, const weft_value_info *info);

/* Appends a ValueInfoProto to the body. `axis_names` is a port's, or NULL. */
void write_value_info(onnx_writer *w, uint32_t field, const char *name, const value *v,
                      const char **axis_names);

#endif
