/* What WebNN cannot express, read off the operator table. */
#include <math.h>
#include <string.h>

#include "formats/translation/dim_walk.h"
#include "formats/translation/webnn.h"

const char *webnn_value_objection(graph *g, const value *v) {
  if (v->type != WEFT_BOOL && webnn_shown_type(v->type) != v->type) {
    return arena_format(g->memory, "the type %s", type_name(v->type));
  }
  if (v->rank == RANK_UNKNOWN) return "a rank that is not fixed";
  if (v->rank > WEBNN_MAX_RANK) return "a rank above 8";
  for (int axis = 0; axis < v->rank; axis++) {
    if (v->shape[axis] == 0) return "an empty tensor";
  }
  return NULL;
}

static const char *operand_objection(graph *g, const op_def *row, int index, const value *v) {
  const operand_def *def = &row->operands[row->operands[0].flags & OPERAND_VARIADIC ? 0 : index];
  const char *objection = webnn_value_objection(g, v);
  if (objection) return objection;
  if (def->flags & OPERAND_EXTENSION)
    return arena_format(g->memory, "%s with %s", row->name, def->name);
  if (webnn_operand_types(def) & TYPE_BIT(webnn_shown_type(v->type))) return NULL;
  return arena_format(g->memory, "%s with %s of type %s", row->name, def->name, type_name(v->type));
}

static const char *choice_objection(graph *g, const node *n, const option_def *def) {
  int_list choices = def->kind == OPTION_ENUM ? INTS(*OPTION_FIELD(int, n->options, def))
                                              : option_dims(def, n->options);
  for (int i = 0; i < choices.count; i++) {
    if (choices.items[i] < def->webnn_choices) continue;
    return arena_format(g->memory, "%s with %s \"%s\"", op_get(n->op)->name, def->name,
                        def->choices[choices.items[i]]);
  }
  return NULL;
}

/* The format lets a reshape, expand or slice name an input's dynamic dimension. */
static const char *size_objection(graph *g, const node *n, const option_def *def) {
  int_list sizes = option_dims(def, n->options);
  bool may_name =
      !strcmp(def->name, "newShape") || (n->op == OP_SLICE && !strcmp(def->name, "sizes"));
  for (int i = 0; i < sizes.count; i++) {
    if (dim_is_static(sizes.items[i]) || (may_name && dim_is_symbol(g->dims, sizes.items[i])))
      continue;
    return "sizes that are computed from dynamic dimensions";
  }
  return NULL;
}

static const char *option_objection(graph *g, const node *n, const option_def *def) {
  if (def->flags & OPTION_EXTENSION && !option_is_default(def, n->options)) {
    return arena_format(g->memory, "%s with %s", op_get(n->op)->name, def->name);
  }
  if (def->kind == OPTION_REAL && !isfinite(*OPTION_FIELD(double, n->options, def))) {
    return arena_format(g->memory, "%s with %s that is not finite", op_get(n->op)->name, def->name);
  }
  return def->webnn_choices ? choice_objection(g, n, def) : NULL;
}

static const char *rule_objection(graph *g, const node *n) {
  const op_def *row = op_get(n->op);
  bool crops = n->op == OP_CONV_TRANSPOSE2D;
  int_list padding = crops ? ((const conv_transpose_options *)n->options)->padding : NO_INTS;
  for (int i = 0; i < padding.count; i++) {
    if (dim_low(g->dims, padding.items[i]) < 0) return "negative padding";
  }
  if (!row->check_webnn || graph_failed(g)) return NULL;
  row->check_webnn(g, n);
  weft_status status = graph_take_status(g);
  if (status == WEFT_TYPE_ERROR) {
    return arena_format(g->memory, "%s where %s", row->name, weft_error_message());
  }
  graph_try(g, status);
  return NULL;
}

const char *webnn_node_objection(graph *g, const node *n, bool sizes_are_known) {
  const op_def *row = op_get(n->op);
  if (op_is_extension(n->op)) return arena_format(g->memory, "the operator %s", row->name);
  const char *found = NULL;
  for (int i = 0; !found && i < n->inputs.count; i++) {
    if (n->inputs.items[i]) found = operand_objection(g, row, i, n->inputs.items[i]);
  }
  for (int i = 0; !found && i < n->outputs.count; i++) {
    found = webnn_value_objection(g, n->outputs.items[i]);
  }
  if (!found && n->op == OP_CAST && type_bits(n->outputs.items[0]->type) < 8) {
    found = "a cast to 4 bits";
  }
  for (const option_def *def = row->options; !found && def && def->name; def++) {
    found = option_objection(g, n, def);
    if (!found && !sizes_are_known) found = size_objection(g, n, def);
  }
  return found ? found : rule_objection(g, n);
}
