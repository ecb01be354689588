/* What an operator's importer works with: one node's inputs, attributes and outputs.
 *
 * A failure is kept in the graph, and each call here then gives something harmless. The node is
 * refused if its importer leaves an input or attribute unread, or a named output unset. */
#ifndef WEFT_FORMATS_ONNX_NODE_H
#define WEFT_FORMATS_ONNX_NODE_H

#include "formats/onnx/scope.h"
#include "graph/compose.h"

typedef struct onnx_node onnx_node;

/* A row of the operator table. A family is an array of them that ends with a NULL name. */
typedef struct onnx_operator {
  const char *name;
  void (*import)(onnx_node *n);
  int since;   /* the first opset that has it; the importer tells later ones apart */
  int variant; /* for an importer that serves several rows; often an op_id */
  /* 16-bit float inputs arrive as float32, and float32 outputs go back to the first input's type,
   * so that a composition of many steps rounds once. */
  bool widen;
} onnx_operator;

/* How many inputs or attributes the masks of a node have a bit for. */
enum { ONNX_TRACKED = 64 };

struct onnx_node {
  graph *graph;
  onnx_scope *scope;
  const node_proto *proto;
  int opset, variant;
  data_type narrow_type; /* what `widen` undoes; float32 if nothing */
  /* Bit i stands for input or attribute i. */
  uint64_t inputs_read, attributes_read;
  /* Set, along with a failure, if the node can be imported only during a run: when all ranks are
   * known, the inputs in `inputs_needed` are constants, and those in `shapes_needed` have static
   * shapes. */
  bool deferred;
  uint64_t inputs_needed, shapes_needed;
  const graph_proto *inlined; /* set in place of outputs: the branch whose outputs they are */
};

/* Runs the importer of `n->proto` on a node that has only that and its scope. */
void onnx_node_import(onnx_node *n);

/* Zeroed memory that lives as long as the graph, or NULL after a failure. */
void *onnx_alloc(onnx_node *n, int64_t count, size_t item_bytes);

/* ---- Inputs ---- */

bool onnx_has_input(const onnx_node *n, int index);

/* Any kind of input as it is, of any rank. */
onnx_item onnx_input_item(onnx_node *n, int index);

/* A tensor. One of unknown rank defers the node. The optional form gives NULL if it is absent. */
value *onnx_input(onnx_node *n, int index);
value *onnx_optional_input(onnx_node *n, int index);

/* The same, with a rank from `low` to `high`. After a failure its shape may be indexed as such. */
value *onnx_ranked_input(onnx_node *n, int index, int low, int high);

/* All of them, of which there must be one at least. Empty after a failure. */
value_list onnx_inputs(onnx_node *n);

/* Defers the node until the value of this input is known. Call it for all such inputs before
 * giving up on a failure. */
void onnx_need_value(onnx_node *n, int index);

/* The same until the input's sizes are static. */
void onnx_need_shape(onnx_node *n, int index);

/* An integer input's elements as dims, which may be symbolic or be read during the run. This and
 * the two below give an absent list for an absent input, or after a failure. */
int_list onnx_sizes(onnx_node *n, int index);

/* An input's elements as plain numbers. The node is deferred if only a run can tell them. */
int_list onnx_known_ints(onnx_node *n, int index);
real_list onnx_known_reals(onnx_node *n, int index);

/* The same three for an input of one element. */
dim onnx_size(onnx_node *n, int index, dim if_absent);
int64_t onnx_known_int(onnx_node *n, int index, int64_t if_absent);
double onnx_known_real(onnx_node *n, int index, double if_absent);

/* An input of one element, as a tensor of rank 0; NULL if it is absent. */
value *onnx_optional_scalar(onnx_node *n, int index);

/* Fails if the input is absent. */
void onnx_require_input(onnx_node *n, int index);

/* ---- Attributes ---- */

/* NULL if it is absent, or after failing because it is of another kind. */
const attribute_proto *onnx_attribute(onnx_node *n, const char *name, attribute_kind kind);

/* Fails if the attribute is absent. */
void onnx_require_attribute(onnx_node *n, const char *name);

/* Accepts an attribute that cannot change the result. */
void onnx_ignore(onnx_node *n, const char *name);

/* Integers are static dims; lists are absent if the attribute is. */
int64_t onnx_int(onnx_node *n, const char *name, int64_t if_absent);
int64_t onnx_required_int(onnx_node *n, const char *name);
bool onnx_flag(onnx_node *n, const char *name, bool if_absent);
double onnx_real(onnx_node *n, const char *name, double if_absent);
int_list onnx_ints(onnx_node *n, const char *name);
real_list onnx_reals(onnx_node *n, const char *name);

/* An integer from `low` to `high`. An `if_absent` outside that range makes it required. */
int64_t onnx_int_in(onnx_node *n, const char *name, int64_t if_absent, int64_t low, int64_t high);

/* A string's position among `choices`, which end with NULL. */
int onnx_choice(onnx_node *n, const char *name, const char *const *choices, int if_absent);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An element type. The code 0 counts as absent. */
data_type onnx_type(onnx_node *n, const char *name, data_type if_absent);

/* ---- Checks ---- */

/* An axis from -rank to rank - 1, made positive. */
int onnx_axis(onnx_node *n, int64_t axis, int rank);

/* The same for distinct axes. Absent stays absent. */
int_list onnx_axes(onnx_node *n, int_list axes, int rank);

/* Axes as given: the attribute "axes", or from opset `input_since` on, the input `index`. */
int_list onnx_axes_argument(onnx_node *n, int index, int input_since);

/* Fails unless `found` is `expected`, with "<what> has 3 items, expected 4". Gives whether the
 * graph is still sound. */
bool onnx_check_count(onnx_node *n, const char *what, int found, int expected);

/* ---- Outputs ---- */

bool onnx_wants_output(const onnx_node *n, int index);

/* These do nothing for an output that is not wanted. */
void onnx_set_output(onnx_node *n, int index, value *v);
void onnx_set_output_item(onnx_node *n, int index, onnx_item item);

#endif
