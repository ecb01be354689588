/* The generic operator call: from keyed arguments to a node that keeps WebNN's limits. */
#include <string.h>

#include "api/webnn/argument.h"
#include "api/webnn/builder.h"
#include "base/integer.h"
#include "graph/compose.h"

typedef struct {
  weft_builder *builder;
  graph *graph;
  const signature *signature;
  const weft_argument *given[MAX_PARAMETERS]; /* for each parameter; NULL if it is left out */
  const char *label;
  value_list inputs;
  void *options;
  arena scratch;
} call;

static bool is_operand(const parameter *p) {
  return p->info.kind == WEFT_PARAMETER_OPERAND || p->info.kind == WEFT_PARAMETER_OPERANDS;
}

/* The operands in an argument; none if it is of another kind or malformed. */
static weft_operands operands_of(const weft_argument *argument) {
  if (argument->kind == WEFT_ARGUMENT_OPERAND) return (weft_operands){1, &argument->value.operand};
  bool listed = argument->kind == WEFT_ARGUMENT_OPERANDS && argument->value.operands.items &&
                argument->value.operands.count <= MAX_TENSOR_COUNT;
  return listed ? argument->value.operands : (weft_operands){0};
}

/* Finds an operand that stands for an earlier failure, and sets that failure's message. */
static const weft_operand *earlier_failure(const weft_builder *b, const weft_argument *arguments,
                                           size_t count) {
  for (size_t i = 0; arguments && i < count; i++) {
    weft_operands operands = operands_of(&arguments[i]);
    for (size_t k = 0; k < operands.count; k++) {
      const operand_entry *entry = builder_entry(b, operands.items[k]);
      if (!entry || entry->status == WEFT_OK) continue;
      error_format("%s", entry->message);
      return &operands.items[k];
    }
  }
  return NULL;
}

static weft_status match_argument(call *c, const weft_argument *argument) {
  const weft_operator_info *info = &c->signature->info;
  if (!argument->name) return error_set(WEFT_TYPE_ERROR, "an argument's name is NULL");
  for (size_t i = 0; i < info->parameter_count; i++) {
    if (strcmp(argument->name, info->parameters[i]->name) != 0) continue;
    if (c->given[i]) return error_set(WEFT_TYPE_ERROR, "%s is given twice", argument->name);
    c->given[i] = argument;
    return info->parameters[i]->kind == WEFT_PARAMETER_TEXT
               ? argument_expect(argument, WEFT_ARGUMENT_TEXT)
               : WEFT_OK;
  }
  error_format("there is no argument '%s', only %s", argument->name, info->parameters[0]->name);
  for (size_t i = 1; i < info->parameter_count; i++)
    error_format("%s, %s", weft_error_message(), info->parameters[i]->name);
  return WEFT_TYPE_ERROR;
}

static const char *find_label(const weft_argument *arguments, size_t count) {
  for (size_t i = 0; arguments && i < count; i++) {
    const weft_argument *a = &arguments[i];
    if (a->kind == WEFT_ARGUMENT_TEXT && a->name && a->value.text && strcmp(a->name, "label") == 0)
      return a->value.text;
  }
  return "";
}

/* WebNN's uint8 may be the graph's bool. Logic is done on bools, so that comparisons feed it with
 * no cast between; a cast takes either; everything else is done on uint8. */
static value *adapt_bool(const call *c, const parameter *p, value *v) {
  if (p->info.limits.types == TYPE_BIT(WEFT_UINT8)) return op_cast(c->graph, v, WEFT_BOOL);
  return c->signature->row->id == OP_CAST ? v : op_cast(c->graph, v, shown_type(v->type));
}

static weft_status read_operands(call *c, const parameter *p, const weft_argument *argument) {
  bool variadic = p->info.kind == WEFT_PARAMETER_OPERANDS;
  TRY(argument_expect(argument, variadic ? WEFT_ARGUMENT_OPERANDS : WEFT_ARGUMENT_OPERAND));
  weft_operands operands = operands_of(argument);
  if (operands.count == 0) return error_set(WEFT_TYPE_ERROR, "%s is empty", p->info.name);
  if (variadic) {
    c->inputs = (value_list){(int)operands.count, ARENA_NEW(&c->scratch, value *, operands.count)};
    TRY_ALLOC(c->inputs.items);
  }
  for (size_t i = 0; i < operands.count; i++) {
    value *v;
    TRY(builder_value(c->builder, p->info.name, operands.items[i], &v));
    TRY(limits_check_type(p->info.name, shown_type(v->type), p->info.limits.types));
    c->inputs.items[(size_t)p->operand + i] = adapt_bool(c, p, v);
  }
  return graph_take_status(c->graph);
}

/* WebNN's `splits` may be a number of equal parts, where the graph's is always their sizes. */
static weft_status split_evenly(call *c, const weft_argument *argument) {
  split_options *options = c->options;
  const value *input = c->inputs.items[0];
  int64_t parts = 0;
  TRY(argument_integer(argument, 1, MAX_TENSOR_COUNT, &parts));
  dim *sizes = ARENA_NEW(&c->scratch, dim, parts);
  TRY_ALLOC(sizes);
  /* The shape rule refuses a wrong axis, and sizes that do not add up. */
  dim total = options->axis < input->rank ? input->shape[options->axis] : 0;
  if (dim_is_static(total) && total % parts != 0)
    return error_set(WEFT_TYPE_ERROR, "splits is %d, expected a divisor of %d", (int)parts,
                     (int)total);
  for (int64_t i = 0; i < parts; i++) sizes[i] = dim_floor_div(c->graph->dims, total, parts);
  options->splits = (int_list){(int)parts, sizes};
  return graph_take_status(c->graph);
}

/* Reads reshape's sizes, of which one may be WEFT_SIZE_INFERRED. */
static weft_status read_new_shape(call *c, const parameter *p, const weft_argument *argument) {
  TRY(argument_expect(argument, WEFT_ARGUMENT_INTS));
  weft_ints given = argument->value.ints;
  size_t at = 0;
  while (at < given.count && given.items[at] != WEFT_SIZE_INFERRED) at++;
  if (at == given.count)
    return argument_store(argument, p, c->graph->dims, &c->scratch, c->options);
  dim *sizes = arena_copy(&c->scratch, given.items, given.count, sizeof *sizes);
  TRY_ALLOC(sizes);
  sizes[at] = 1;
  TRY(error_context(limits_check_shape(c->graph->dims, (weft_ints){given.count, sizes}),
                    "newShape"));
  dim others = dim_product(c->graph->dims, sizes, (int)given.count);
  sizes[at] = dim_floor_div(c->graph->dims, value_count(c->graph, c->inputs.items[0]), others);
  ((shape_options *)c->options)->shape = (int_list){(int)given.count, sizes};
  return graph_take_status(c->graph);
}

static value *append_zeros(graph *g, value *v, int axis, dim count) {
  dim ending[4] = {0};
  ending[axis] = count;
  return graph_op(g, OP_PAD, VALUES(v), &(pad_options){INTS(0, 0, 0, 0), {4, ending}});
}

/* WebNN accepts a convTranspose2d whose groups do not divide its input channels, and the graph does
 * not. The last groups are filled with channels of zeros. */
static weft_status fill_groups(call *c) {
  const conv_transpose_options *options = c->options;
  value **input = &c->inputs.items[0], **filter = &c->inputs.items[1];
  int input_axis = options->layout == LAYOUT_NCHW ? 1 : 3;
  int filter_axis = options->filter_layout == TRANSPOSED_IOHW ? 0 : 3;
  if ((*input)->rank != 4 || (*filter)->rank != 4 || options->groups == 0) return WEFT_OK;
  dim channels = (*input)->shape[input_axis];
  if (!dim_is_static(channels) || channels != (*filter)->shape[filter_axis]) return WEFT_OK;
  dim lacking = round_up(channels, options->groups) - channels;
  if (lacking == 0) return WEFT_OK;
  *input = append_zeros(c->graph, *input, input_axis, lacking);
  *filter = append_zeros(c->graph, *filter, filter_axis, lacking);
  return graph_take_status(c->graph);
}

static weft_status read_parameters(call *c) {
  const signature *s = c->signature;
  const weft_argument *part_count = NULL;
  c->inputs = (value_list){MAX_PARAMETERS, ARENA_NEW(&c->scratch, value *, MAX_PARAMETERS)};
  c->options = arena_alloc(&c->scratch, 1, s->row->options_size);
  TRY_ALLOC(c->inputs.items && c->options);
  options_set_defaults(s->row->options, c->options);
  for (size_t i = 0; i < s->info.parameter_count; i++) {
    const parameter *p = &s->parameters[i];
    const weft_argument *argument = c->given[i];
    if (!argument) {
      if (!p->info.optional) return error_set(WEFT_TYPE_ERROR, "%s is missing", p->info.name);
    } else if (is_operand(p)) {
      TRY(read_operands(c, p, argument));
    } else if (p->info.kind == WEFT_PARAMETER_UINT_OR_UINTS &&
               argument->kind == WEFT_ARGUMENT_NUMBER) {
      part_count = argument;
    } else if (p->option && s->row->id == OP_RESHAPE) {
      TRY(read_new_shape(c, p, argument));
    } else if (p->option) {
      TRY(argument_store(argument, p, c->graph->dims, &c->scratch, c->options));
    }
  }
  if (s->row->id == OP_CONV_TRANSPOSE2D) return fill_groups(c);
  return part_count ? split_evenly(c, part_count) : WEFT_OK;
}

static weft_status read_call(call *c, const weft_argument *arguments, size_t count) {
  TRY(builder_check(c->builder));
  if (count > 0) API_REQUIRE(arguments);
  for (size_t i = 0; i < count; i++) TRY(match_argument(c, &arguments[i]));
  c->graph->label = arena_string(c->graph->memory, c->label, strlen(c->label));
  TRY(graph_take_status(c->graph));
  return read_parameters(c);
}

static weft_status check_node(const call *c, const node *n) {
  graph *g = c->graph;
  if (c->signature->row->check_webnn) c->signature->row->check_webnn(g, n);
  TRY(graph_take_status(g));
  for (int i = 0; i < n->outputs.count; i++) {
    const value *v = n->outputs.items[i];
    weft_status status = limits_check_shape(g->dims, (weft_ints){(size_t)v->rank, v->shape});
    if (status != WEFT_OK)
      return error_context(status, "an output would have shape %s",
                           graph_shape_text(g, v->rank, v->shape));
    for (int axis = 0; axis < v->rank; axis++)
      graph_require_at_least(g, v->shape[axis], 1, "an output's size");
  }
  return graph_take_status(g);
}

/* The graph names the node in its own errors; this names it in the builder's. */
static weft_status name_node(const call *c, weft_status status) {
  if (status != WEFT_OK) error_prefix_node(c->signature->row->id, c->label);
  return status;
}

static weft_status add_node(call *c, const weft_argument *arguments, size_t count,
                            value_list *out_values) {
  TRY(name_node(c, read_call(c, arguments, count)));
  *out_values = graph_apply(c->graph, c->signature->row->id, c->inputs, c->options);
  TRY(graph_take_status(c->graph));
  return name_node(c, check_node(c, out_values->items[0]->producer));
}

static weft_results apply(call *c, const weft_argument *arguments, size_t count) {
  const weft_operand *failure = earlier_failure(c->builder, arguments, count);
  if (failure) return (weft_results){*failure, 0};
  graph *g = c->graph;
  int nodes_before = g ? g->nodes.count : 0, checks_before = g ? g->checks.count : 0;
  value_list outputs = {0};
  weft_status status = add_node(c, arguments, count, &outputs);
  if (g) g->label = "";
  if (g && status != WEFT_OK) {
    g->nodes.count = nodes_before;
    graph_drop_checks(g, checks_before);
  }
  return builder_record(c->builder, status, outputs);
}

weft_results weft_builder_apply(weft_builder *builder, int op, const weft_argument *arguments,
                                size_t count) {
  call c = {builder, .label = find_label(arguments, count)};
  weft_status status = signature_get(op, &c.signature);
  if (!builder || status != WEFT_OK) return builder_refuse(builder, status);
  mutex_lock(&builder->lock);
  c.graph = builder->graph;
  weft_results results = apply(&c, arguments, count);
  mutex_unlock(&builder->lock);
  arena_free(&c.scratch);
  return results;
}
