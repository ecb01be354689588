/* What the families' rows and shape rules are written with. */
#ifndef WEFT_GRAPH_OPS_RULES_H
#define WEFT_GRAPH_OPS_RULES_H

#include "graph/graph.h"

#define TYPES_SIGNED \
  (TYPES_FLOAT | TYPE_BIT(WEFT_INT64) | TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_INT8))
#define TYPES_BYTE (TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_UINT8))
#define TYPES_INDEX (TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_UINT32) | TYPE_BIT(WEFT_INT64))
#define TYPES_LOGICAL TYPE_BIT(WEFT_UINT8)
#define TYPES_MOVABLE (TYPES_ANY | TYPES_NIBBLE)

/* An operand_def's two ranks. */
#define RANK(rank) rank, rank
#define RANK_FROM(rank) rank, MAX_RANK
#define ANY_RANK RANK_FROM(0)

#define OPTIONAL_SAME_TYPE (OPERAND_OPTIONAL | OPERAND_SAME_TYPE)
#define POSITIONAL_SYMBOLIC (OPTION_POSITIONAL | OPTION_SYMBOLIC)

/* A row's lists, with their terminators. */
#define OPERANDS(...) ((const operand_def[]){__VA_ARGS__, {0}})
#define OPTIONS(...) ((const option_def[]){__VA_ARGS__, {0}})
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ONE_INPUT(types, ...) OPERANDS({"input", types, __VA_ARGS__})
#define ONE_OUTPUT(types, ...) OPERANDS({"output", types, __VA_ARGS__})
#define NO_OPTIONS NULL, 0

/* The rules below that give a bool say whether the graph is still sound, so that a shape rule can
 * stop before it uses what was refused. Each `name` and `what` is a literal. */

/* The node's operand at `index`, or NULL if it is absent. */
static inline value *rule_operand(const node *n, int index) {
  return index < n->inputs.count ? n->inputs.items[index] : NULL;
}

/* Adds an output with the first operand's type and shape. */
void rule_same_as_input(graph *g, node *n);

bool rule_range(graph *g, const char *name, int64_t found, int64_t low, int64_t high);
bool rule_axis(graph *g, dim axis, int rank);

/* The items are distinct axes. Gives them as a bit set in `*out_axes`, which may be NULL. */
bool rule_axes(graph *g, const char *name, int_list axes, int rank, unsigned *out_axes);

/* `list` is present and has `count` items. */
bool rule_length(graph *g, const char *name, int_list list, int count);

/* `list` is absent, or has `count` items. */
void rule_reals_length(graph *g, const char *name, real_list list, int count);

/* Every item is at least `low`, and every static one at most `high`. */
bool rule_items(graph *g, const char *name, int_list list, int64_t low, int64_t high);

/* If `list` is absent, makes it the `count` items first, first + step, ... */
bool rule_default_list(graph *g, int_list *list, int count, int64_t first, int64_t step);

/* A copy in the graph's arena. */
int_list rule_copy_list(graph *g, int_list list);

/* These three pass an absent operand. */
bool rule_type(graph *g, const node *n, int operand, data_type expected);
bool rule_shape(graph *g, const node *n, int operand, int_list expected);
bool rule_broadcasts_to(graph *g, const node *n, int operand, int_list shape);

/* Broadcasts the shape of `*rank` sizes with `other`, both ways and in place. */
void rule_broadcast(graph *g, int *rank, dim *shape, int_list other);

/* `size` is a multiple of `divisor`, which is positive. */
void rule_divides(graph *g, dim size, dim divisor, const char *what);

/* The operand holds int8 or uint8, and its zero point, if present, the same. */
bool rule_byte_operand(graph *g, const node *n, int operand, int zero_point);

/* A static offset between indices, cut to a size that means the same and cannot overflow. */
dim rule_bounded_offset(dim offset);

#endif
