/* The graph: values, and the nodes that compute them, in an order in which they can run.
 *
 * Building never needs checking call by call. The first failure is kept in the graph; from then on
 * every call does nothing and gives a harmless placeholder (a float32 scalar, never NULL), until
 * graph_take_status reports the failure and clears it. */
#ifndef WEFT_GRAPH_GRAPH_H
#define WEFT_GRAPH_GRAPH_H

#include <stdatomic.h>

#include "base/mapped_file.h"
#include "graph/op.h"
#include "graph/port.h"

typedef struct graph_target graph_target;

enum { MAX_NODES = 1 << 22 };

/* Memory that constants' data lies in. If it has neither a file nor a heap block, it stands for
 * memory that is only lent to the graph while it is compiled. */
typedef struct {
  mapped_file file;   /* either this */
  void *heap;         /* or this, from memory_alloc */
  bool needed;        /* see graph_trim */
  bool lent;          /* the memory is another graph's, which frees it */
  uint64_t serial;    /* unlike an address, never used again in this process */
  bool is_computed;   /* `heap` was made for a constant, and holds no part of the model's files */
  atomic_int packers; /* the weight store's: how many of its tasks have yet to read `heap` */
  atomic_size_t evicted; /* bytes of `file`, by value_evict */
} storage;

struct value {
  data_type type;
  int rank; /* RANK_UNKNOWN only in a graph's inputs and outputs, and around OP_DEFERRED */
  dim shape[MAX_RANK];
  int id;           /* unique among the graph and its nested graphs; below graph_value_count */
  node *producer;   /* NULL for an input or a constant */
  const void *data; /* a constant's elements, row-major and maybe unaligned; else NULL */
  storage *storage; /* where `data` lies; NULL if in the graph's arena */
  const char *name; /* its name in the source, or NULL */
  int uses;         /* by nodes and as an output; set by graph_prune */
};

#define VALUES(...)                                                        \
  ((value_list){(int)(sizeof((value *[]){__VA_ARGS__}) / sizeof(value *)), \
                (value *[]){__VA_ARGS__}})

struct node {
  op_id op;
  value_list inputs; /* one for each of the row's operands, NULL where absent */
  value_list outputs;
  void *options;     /* the row's struct, or NULL if it has none */
  const char *label; /* never NULL */
};

/* A named input or output. One value may be several outputs, or an input and an output. */
typedef struct {
  const char *name;
  value *value;
  const port_form *form; /* set on the first of the two tensors that stand for another kind */
  /* What the file calls each axis, for writers to repeat; an axis with no name has NULL or "".
   * NULL if the dims' own names say it all. */
  const char **axis_names;
} port;

/* Whether a caller's value for the port is more than a plain tensor of numbers. */
static inline bool port_needs_holding(const port *p) {
  return p->form || p->value->type == WEFT_STRING;
}

/* What a shape rule could not prove. It is checked when the sizes are known. */
typedef struct {
  enum { CHECK_EQUAL, CHECK_AT_LEAST, CHECK_BROADCAST, CHECK_INDEX } kind;
  dim found, expected;
  const char *what;
  op_id op; /* OP_COUNT if it was made outside a shape rule */
  const char *label;
} dim_check;

typedef struct {
  const char *key, *text;
  bool is_field; /* one of ONNX's own, such as its description; an author may use the same key */
} metadata_entry;

/* Tries to give a new node's outputs without the node: as constants, or as OP_DIMS. */
typedef bool fold_function(graph *g, const node *n, value **out_values);

struct graph {
  const char *name; /* never NULL */
  VECTOR(port) inputs, outputs;
  int second_inputs, second_outputs; /* so many of the last ones are second tensors */
  VECTOR(node *) nodes;
  VECTOR(dim_check) checks;
  VECTOR(metadata_entry) metadata;
  int default_count;   /* inputs whose stored defaults became constants */
  const char *label;   /* given to the nodes that are made from now on; must outlive the graph */
  fold_function *fold; /* if set, graph_apply tries it on each node */
  /* The reader sets this if inputs may differ in sizes that share a name. Whoever reads the model
   * again may give `name_splits`: MAX_RANK numbers for each input, where axes share a symbol only
   * if they share a name and a number. */
  bool names_are_hints;
  const int *name_splits;
  const graph_target *target; /* for rules to read; set only while the graph is optimised */
  /* A graph and those nested in it share their dimensions, memory and failure. */
  dim_table *dims;
  arena *memory;
  struct graph_nest *nest;
};

weft_status graph_create(graph **out_graph);

/* Frees a graph from graph_create, with all that is nested in it. NULL is fine. */
void graph_destroy(graph *g);

/* A graph for an OPTION_GRAPH, or NULL after a failure. It sees the parent's symbols, but gets
 * values only through its inputs and graph_share_constant. */
graph *graph_create_nested(graph *parent);

int graph_value_count(const graph *g);

bool graph_is_outermost(const graph *g);

/* ---- Failure ---- */

/* Records a failure, unless there is one. Inside a shape rule, the message gains the operator's
 * name and the node's label. Gives the placeholder value. */
value *graph_fail(graph *g, weft_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Records the result of a call that has set the error message. Gives whether it was WEFT_OK. */
bool graph_try(graph *g, weft_status status);
bool graph_failed(const graph *g);

/* Returns the first failure with its message set, and makes the graph usable again. */
weft_status graph_take_status(graph *g);

/* Puts the operator's name and the label before the thread's error message. */
void error_prefix_node(op_id op, const char *label);

/* "[batch, 3]" and "batch", for messages. They live as long as the graph. */
const char *graph_shape_text(graph *g, int rank, const dim *shape);
const char *graph_dim_text(graph *g, dim d);

/* ---- Values ---- */

/* Names and shapes are copied. An input's dims are static, or symbols that it helps to define. */
value *graph_input(graph *g, const char *name, data_type type, int rank, const dim *shape);
void graph_output(graph *g, const char *name, value *v);

/* A constant with a copy of `data`. */
value *graph_constant(graph *g, data_type type, int rank, const dim *shape, const void *data);

/* A constant whose zeroed, aligned data the caller fills in. `*out_data` is NULL after a failure.
 */
value *graph_constant_new(graph *g, data_type type, int rank, const dim *shape, void **out_data);

/* A constant over `data`, which lies in `where` or, if that is NULL, outlives the graph. */
value *graph_constant_in(graph *g, data_type type, int rank, const dim *shape, const void *data,
                         storage *where);

/* The same constant as a value of `g`, which is nested in its graph or destroyed before it. */
value *graph_share_constant(graph *g, const value *constant);

value *graph_scalar(graph *g, data_type type, double x);

/* Storage that lives as long as the graph, or NULL after a failure. */
storage *graph_map_file(graph *g, const char *path);
storage *graph_allocate(graph *g, size_t bytes);
storage *graph_borrow(graph *g, const storage *lender);
storage *graph_rely_on(graph *g, const void *block); /* which outlives the graph, unchanged */

/* Storage that holds a copy of a constant's data, or NULL after a failure. Constants over the same
 * bytes share one. */
storage *graph_copy_data(graph *g, const value *constant);

/* What graph_copy_data has made, the latest first. */
typedef struct data_copy {
  struct {
    const void *data;
    size_t bytes, serial; /* the last is that of the storage that `data` lies in */
  } of;
  storage *storage;
  const struct data_copy *next;
} data_copy;

const data_copy *graph_copies(const graph *g);

/* Has graph_copy_data give `copy`, which outlives the graph, for these bytes of `home`. */
void graph_adopt_copy(graph *g, const storage *home, const void *data, size_t bytes,
                      const void *copy);

/* Lets graph_copy_data give the copies of `lender`, which outlives `g` and makes no more. */
void graph_share_copies(graph *g, const graph *lender);

/* Frees the storage that is not marked `needed`, once weights have been packed. Constants that lay
 * there must not be read again. */
void graph_trim(graph *g);

bool value_is_static(const value *v);
bool value_same_shape(const value *a, const value *b);
dim value_count(graph *g, const value *v);

/* A constant as a dense tensor, and the size of its data. */
tensor value_tensor(const value *constant);
size_t value_bytes(const value *constant);

/* Takes a range of a constant's data out of resident memory, if it lies in a mapped file. It stays
 * readable. */
void value_evict(const value *constant, const void *data, size_t size);

/* Copies all of a constant, and evicts it meanwhile. Only a stop makes it fail. */
weft_status value_copy(const value *constant, void *to);

/* Whether `v` is a constant that element_real and its like may read: they would take a string for
 * its address. False for NULL. */
bool value_has_numbers(const value *v);

/* Whether `v` is a constant of one element, which is then stored. */
bool value_scalar(const value *v, double *out_x);

/* The elements of an integer or bool constant or OP_DIMS result, as dims. False for any other
 * value, and for one of more than MAX_KNOWN_INTS elements. */
enum { MAX_KNOWN_INTS = 4096 };
bool value_ints(graph *g, const value *v, int_list *out_ints);

/* The node that computes `v`, if it has this operator; else NULL. `v` may be NULL. */
static inline node *value_made_by(const value *v, op_id op) {
  return v && v->producer && v->producer->op == op ? v->producer : NULL;
}

/* ---- Nodes ---- */

/* Checks and appends a node, and gives its outputs (none after a failure). Missing inputs at the
 * end are absent. `options` is copied with its lists; NULL stands for the defaults, but a struct
 * must give every scalar field, as only absent lists are filled in. */
value_list graph_apply(graph *g, op_id op, value_list inputs, const void *options);

/* The same, for the first output. */
value *graph_op(graph *g, op_id op, value_list inputs, const void *options);

/* Item `index`, or the placeholder if the list is too short because of a failure. */
value *graph_result(graph *g, value_list results, int index);

/* Drops the nodes that no output needs, and counts every value's uses. Not recursive. */
void graph_prune(graph *g);

/* ---- For shape rules and importers ---- */

/* Adds the next output of the node under inference. Its size is checked against MAX_ELEMENTS. */
void node_add_output(graph *g, node *n, data_type type, int rank, const dim *shape);

/* Each fails now if it is provably false, and otherwise is checked at bind. `what` is a literal
 * that names the size: "<what> is 3, expected 4". The first two give the resulting size. */
dim graph_require_equal(graph *g, dim found, dim expected, const char *what);
dim graph_broadcast(graph *g, dim a, dim b, const char *what);
void graph_require_at_least(graph *g, dim found, dim least, const char *what);

/* Whether that very requirement has been left for binding to check. */
bool graph_requires_at_least(const graph *g, dim found, dim least);

/* Has binding check that `index` is from -size to size - 1. Even one that never is fails only then,
 * since a nested graph may never run. */
void graph_require_index(graph *g, dim index, dim size);

/* Has binding check what another graph with the same sizes did. */
void graph_add_check(graph *g, dim_check check);

/* Forgets the requirements after the first `count`, those of a node that was refused. */
void graph_drop_checks(graph *g, int count);

/* Checks the requirements whose symbols `binding` has. One that overflows or divides by 0 fails. */
weft_status graph_run_checks(const graph *g, const int64_t *binding);
weft_status graph_run_check(const graph *g, const dim_check *check, const int64_t *binding);

#endif
