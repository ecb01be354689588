/* Making nodes: the checks that an operator's row describes, then its shape rule. */
#include <inttypes.h>
#include <string.h>

#include "base/stop.h"
#include "graph/nest.h"

#define OTHER_FLOATS (TYPE_BIT(WEFT_FLOAT64) | TYPE_BIT(WEFT_BFLOAT16))
#define OTHER_INTEGERS (TYPE_BIT(WEFT_INT16) | TYPE_BIT(WEFT_UINT16) | TYPE_BIT(WEFT_BOOL))

/* WebNN's limit for "any rank", which the graph does not have. */
enum { ANY_RANK_FROM = 8 };

static type_set widen(type_set types) {
  if (types & TYPES_FLOAT) types |= TYPES_FLOAT | OTHER_FLOATS;
  if (types & TYPES_INTEGER) types |= TYPES_INTEGER | OTHER_INTEGERS;
  return types;
}

static void fail_type(graph *g, const operand_def *def, data_type found) {
  text expected = {0};
  for (int type = 0; type < DATA_TYPE_COUNT; type++) {
    if (!(widen(def->types) & TYPE_BIT(type))) continue;
    text_format(&expected, "%s%s", expected.length ? ", " : "", type_name(type));
  }
  graph_fail(g, WEFT_TYPE_ERROR, "%s has type %s, expected one of %s", def->name, type_name(found),
             text_string(&expected));
  text_free(&expected);
}

static bool takes_strings(const node *n, const operand_def *def) {
  const op_def *row = op_get(n->op);
  return def->flags & OPERAND_STRINGS || (row->flags & OP_MOVES_DATA && def == row->operands);
}

static void check_operand(graph *g, const node *n, const operand_def *def, const value *v) {
  const value *first = n->inputs.items[0];
  if (!v) {
    if (!(def->flags & (OPERAND_OPTIONAL | OPERAND_EXTENSION))) {
      graph_fail(g, WEFT_TYPE_ERROR, "%s is missing", def->name);
    }
  } else if (def->flags & OPERAND_SAME_TYPE && first && v->type != first->type) {
    graph_fail(g, WEFT_TYPE_ERROR, "%s has type %s, expected %s", def->name, type_name(v->type),
               type_name(first->type));
  } else if (!(def->flags & OPERAND_SAME_TYPE && v != first) &&
             !(widen(def->types) & TYPE_BIT(v->type)) &&
             !(v->type == WEFT_STRING && takes_strings(n, def))) {
    fail_type(g, def, v->type);
  } else if (v->rank < def->min_rank) {
    graph_fail(g, WEFT_TYPE_ERROR, "%s has shape %s, expected a rank of %s%d", def->name,
               graph_shape_text(g, v->rank, v->shape),
               def->min_rank < def->max_rank ? "at least " : "", def->min_rank);
  } else if (v->rank > def->max_rank && def->max_rank < ANY_RANK_FROM) {
    graph_fail(g, WEFT_TYPE_ERROR, "%s has shape %s, expected a rank of %s%d", def->name,
               graph_shape_text(g, v->rank, v->shape),
               def->min_rank < def->max_rank ? "at most " : "", def->max_rank);
  }
}

static void set_inputs(graph *g, node *n, const operand_def *defs, value_list given) {
  int listed = 0;
  while (defs && defs[listed].name) listed++;
  bool variadic = listed > 0 && defs[listed - 1].flags & OPERAND_VARIADIC;
  int count = variadic && given.count >= listed - 1 ? given.count : listed;
  for (int i = count; i < given.count; i++) {
    if (!given.items[i]) continue;
    graph_fail(g, WEFT_TYPE_ERROR, "has %d operands, expected at most %d", given.count, listed);
  }
  n->inputs = (value_list){count, ARENA_NEW(g->memory, value *, count)};
  if (graph_failed(g)) return;
  for (int i = 0; i < count && i < given.count; i++) n->inputs.items[i] = given.items[i];
  for (int i = 0; i < count; i++) {
    check_operand(g, n, &defs[i < listed ? i : listed - 1], n->inputs.items[i]);
  }
}

static void check_choice(graph *g, const option_def *def, int64_t choice) {
  int count = def->kind == OPTION_TYPE ? DATA_TYPE_COUNT : 0;
  while (def->kind != OPTION_TYPE && def->choices[count]) count++;
  if (def->kind == OPTION_TYPE && choice == WEFT_STRING) {
    graph_fail(g, WEFT_TYPE_ERROR, "%s is string, expected a type of numbers", def->name);
  }
  if (choice >= 0 && choice < count) return;
  graph_fail(g, WEFT_TYPE_ERROR, "%s is %" PRId64 ", expected 0 to %d", def->name, choice,
             count - 1);
}

static void check_option(graph *g, const option_def *def, const void *options) {
  if (def->kind == OPTION_ENUM || def->kind == OPTION_TYPE) {
    check_choice(g, def, *OPTION_FIELD(int, options, def));
  }
  int_list dims = option_dims(def, options);
  for (int i = 0; i < dims.count; i++) {
    dim d = dims.items[i];
    if (def->kind == OPTION_ENUMS) check_choice(g, def, d);
    if (dim_is_static(d)) continue;
    if ((uint32_t)d >= (uint32_t)g->dims->expressions.count) {
      graph_fail(g, WEFT_TYPE_ERROR, "%s holds %" PRId64 ", which is too large", def->name, d);
    } else if (!(def->flags & OPTION_SYMBOLIC)) {
      graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "%s holds %s, expected a fixed number", def->name,
                 graph_dim_text(g, d));
    }
  }
}

static void set_options(graph *g, node *n, const op_def *def, const void *given) {
  if (!def->options_size) return;
  n->options = arena_alloc(g->memory, 1, def->options_size);
  if (!n->options) return;
  if (given) {
    memcpy(n->options, given, def->options_size);
  } else {
    options_set_defaults(def->options, n->options);
  }
  if (!options_copy_lists(def->options, n->options, g->memory)) return;
  for (const option_def *option = def->options; option && option->name; option++) {
    check_option(g, option, n->options);
  }
}

void node_add_output(graph *g, node *n, data_type type, int rank, const dim *shape) {
  value *v = graph_new_value(g, type, rank, shape);
  if (!v) return;
  int count = n->outputs.count;
  if ((count & (count - 1)) == 0) { /* the list is full at each power of two */
    value **items = ARENA_NEW(g->memory, value *, count ? 2 * count : 1);
    if (!items) return;
    for (int i = 0; i < count; i++) items[i] = n->outputs.items[i];
    n->outputs.items = items;
  }
  v->producer = n;
  n->outputs.items[n->outputs.count++] = v;
}

static void infer(graph *g, node *n, value_list inputs, const void *options) {
  const op_def *def = op_get(n->op);
  const node *outer = g->nest->inferring;
  int checks_before = g->checks.count;
  g->nest->inferring = n;
  set_inputs(g, n, def->operands, inputs);
  if (!graph_failed(g)) set_options(g, n, def, options);
  if (!graph_failed(g)) def->infer(g, n);
  if (graph_failed(g)) graph_drop_checks(g, checks_before);
  g->nest->inferring = outer;
}

value_list graph_apply(graph *g, op_id op, value_list inputs, const void *options) {
  const value_list none = {0};
  if (graph_failed(g) || !graph_try(g, stop_check())) return none;
  node *n = ARENA_NEW(g->memory, node, 1);
  if (!n) return none;
  *n = (node){.op = op, .label = g->label ? g->label : ""};
  infer(g, n, inputs, options);
  if (graph_failed(g)) return none;
  if (g->fold) {
    value_list folded = {n->outputs.count, ARENA_NEW(g->memory, value *, n->outputs.count)};
    if (folded.items && g->fold(g, n, folded.items)) return graph_failed(g) ? none : folded;
  }
  if (g->nodes.count >= MAX_NODES) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "the graph passes the limit of %d nodes", MAX_NODES);
  }
  return !graph_failed(g) && graph_allocated(g, VECTOR_PUSH(&g->nodes, n)) ? n->outputs : none;
}

value *graph_result(graph *g, value_list results, int index) {
  if (index < results.count) return results.items[index];
  return graph_fail(g, WEFT_TYPE_ERROR, "output %d is asked for, but there are only %d", index,
                    results.count);
}

value *graph_op(graph *g, op_id op, value_list inputs, const void *options) {
  return graph_result(g, graph_apply(g, op, inputs, options), 0);
}

static void change_uses(value_list values, int keep, int add) {
  for (int i = 0; i < values.count; i++) {
    if (values.items[i]) values.items[i]->uses = values.items[i]->uses * keep + add;
  }
}

void graph_prune(graph *g) {
  for (int i = 0; i < g->nodes.count; i++) {
    change_uses(g->nodes.items[i]->inputs, 0, 0);
    change_uses(g->nodes.items[i]->outputs, 0, 0);
  }
  for (int i = 0; i < g->inputs.count; i++) g->inputs.items[i].value->uses = 0;
  for (int i = 0; i < g->outputs.count; i++) g->outputs.items[i].value->uses = 0;
  for (int i = 0; i < g->outputs.count; i++) g->outputs.items[i].value->uses++;

  for (int i = g->nodes.count - 1; i >= 0; i--) {
    node *n = g->nodes.items[i];
    bool live = op_get(n->op)->flags & OP_DEFINES_DIMS;
    for (int k = 0; k < n->outputs.count; k++) live |= n->outputs.items[k]->uses > 0;
    if (live) {
      change_uses(n->inputs, 1, 1);
    } else {
      g->nodes.items[i] = NULL;
    }
  }
  int kept = 0;
  for (int i = 0; i < g->nodes.count; i++) {
    if (g->nodes.items[i]) g->nodes.items[kept++] = g->nodes.items[i];
  }
  g->nodes.count = kept;
}
