/* The operator table. A row is all that is known about an operator apart from its kernels. */
#ifndef WEFT_GRAPH_OP_H
#define WEFT_GRAPH_OP_H

#include "graph/op_id.h"
#include "graph/option.h"

typedef struct graph graph;
typedef struct node node;
typedef struct value value;

typedef struct {
  int count;
  value **items;
} value_list;

typedef uint32_t type_set;
#define TYPE_BIT(type) ((type_set)1 << (type))
#define TYPES_FLOAT (TYPE_BIT(WEFT_FLOAT32) | TYPE_BIT(WEFT_FLOAT16))
#define TYPES_ANY (TYPE_BIT(WEFT_UINT8 + 1) - 1)
#define TYPES_INTEGER (TYPES_ANY & ~TYPES_FLOAT)
#define TYPES_NIBBLE (TYPE_BIT(WEFT_INT4) | TYPE_BIT(WEFT_UINT4))

enum {
  OPERAND_OPTIONAL = 1,   /* in WebNN, a member of the options dictionary */
  OPERAND_VARIADIC = 2,   /* any number of them; only the last operand */
  OPERAND_SAME_TYPE = 4,  /* has the first operand's type */
  OPERAND_EXTENSION = 8,  /* optional, and not in WebNN */
  OPERAND_QUANTIZED = 16, /* the builder too takes its 4-bit types */
  OPERAND_STRINGS = 32,   /* the graph takes strings too, as all that OP_MOVES_DATA moves does */
};

/* `types` and the ranks are WebNN's limits, which the builder enforces. The graph keeps the ranks,
 * but takes every float type where one is listed, and every integer type of 8 bits or more and
 * bool where one of those is. 4-bit types go only where they are listed. */
typedef struct {
  const char *name; /* NULL ends a row's list */
  type_set types;
  int min_rank, max_rank;
  unsigned flags;
} operand_def;

static inline type_set webnn_operand_types(const operand_def *def) {
  return def->types & (def->flags & OPERAND_QUANTIZED ? TYPES_ANY | TYPES_NIBBLE : TYPES_ANY);
}

enum {
  /* Each output element depends only on the inputs' elements at that place, after broadcasting. */
  OP_ELEMENTWISE = 1,
  /* Only selects and rearranges elements of its first operand (of all, if that is variadic). */
  OP_MOVES_DATA = 2,
  /* Defines symbols during the run, in its outputs' shapes or otherwise. Such a node is never
   * dropped or merged with another, and binding resumes after it. */
  OP_DEFINES_DIMS = 4,
  /* Gives another result on each run, so it is never folded or merged. */
  OP_RANDOM = 8,
  /* The WebNN method returns a sequence. */
  OP_RETURNS_LIST = 16,
  /* Writes new strings into the run's pool, so it is never folded. */
  OP_MAKES_TEXT = 32,
};

/* A function of one float, as a tree of element-wise operators that have no options. It is data, so
 * it can be evaluated, matched or printed as source code without building a graph. */
typedef struct op_formula {
  enum { FORMULA_INPUT, FORMULA_NUMBER, FORMULA_OPERATOR } kind;
  double number;
  op_id op;
  const struct op_formula *a, *b; /* `b` is NULL for a unary operator */
} op_formula;

/* Builds an operator's one result from plainer operators. `inputs` has all of its operands, NULL
 * where absent, and `options` is the row's struct. */
typedef value *op_decomposition(graph *g, value_list inputs, const void *options);

typedef struct {
  op_id id;
  const char *name; /* WebNN's spelling; NULL ends a family's rows */
  const operand_def *operands;
  const option_def *options;
  size_t options_size;
  /* Checks what the lists above cannot say, fills in absent list options, and adds the outputs.
   * Reports through graph_fail and the graph_require functions. */
  void (*infer)(graph *g, node *n);
  unsigned flags;
  const operand_def *results; /* the outputs' limits, for opSupportLimits */
  /* WebNN's rules that neither the lists nor `infer` enforce. The builder calls it, if it is set,
   * on a node that has passed `infer`. */
  void (*check_webnn)(graph *g, const node *n);
  /* A composite has one of these: an activation its formula, and any other a function. */
  const op_formula *formula;
  op_decomposition *decompose;
} op_def;

/* The row of an id, or NULL if it has none. */
const op_def *op_get(op_id id);

/* The row with this name in any case, or NULL. */
const op_def *op_find(const char *name);

/* Whether the operator needs something that an importer prepared, such as a table of keys, which
 * has no text form. The pointer beside a nested graph is not such: its shape rule fills that in. */
bool op_needs_preparing(const op_def *row);

static inline bool op_is_extension(op_id id) {
  return id >= OP_WEBNN_COUNT;
}

static inline bool op_is_composite(op_id id) {
  return op_get(id)->formula || op_get(id)->decompose;
}

#endif
