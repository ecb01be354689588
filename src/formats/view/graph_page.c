/* The page of a graph, in WebNN's operators and our extensions. */
#include <string.h>

#include "formats/translation/rules.h"
#include "formats/view/page.h"
#include "formats/view/view.h"

typedef struct {
  page page;
  int *places; /* by value id: 1 more than its index in the page, or 0 */
  const model_target *target;
} drawing;

static void use_value(drawing *d, item *uses, const char *role, const value *v) {
  if (!d->places[v->id]) d->places[v->id] = 1 + page_add_value(&d->page, v->name, v);
  page_add_use(&d->page, uses, role, d->places[v->id] - 1);
}

/* A window's padding has a pair for each of one to three axes. */
static void print_padding(const graph *g, int_list sizes, text *out) {
  static const char *const SIDES[] = {"front", "back", "top", "bottom", "left", "right"};
  for (int i = 0; i < sizes.count; i++) {
    text_format(out, "%s%s ",
                i == 0  ? ""
                : i % 2 ? ", "
                        : "\n",
                SIDES[COUNT_OF(SIDES) - sizes.count + i]);
    dim_format(g->dims, sizes.items[i], out);
  }
}

static void print_option(const graph *g, const option_def *def, const void *options, text *out) {
  int_list ints = option_dims(def, options);
  if (!strcmp(def->name, "padding") && ints.count <= 6) {
    print_padding(g, ints, out);
    return;
  }
  if (def->kind == OPTION_BOOL)
    text_format(out, *OPTION_FIELD(bool, options, def) ? "true" : "false");
  if (def->kind == OPTION_INT) dim_format(g->dims, ints.items[0], out);
  if (def->kind == OPTION_INTS) dim_format_shape(g->dims, ints.count, ints.items, out);
  if (def->kind == OPTION_REAL)
    page_print_number(REAL_NUMBER(*OPTION_FIELD(double, options, def)), out);
  if (def->kind == OPTION_NUMBER) page_print_number(*OPTION_FIELD(number, options, def), out);
  if (def->kind == OPTION_ENUM)
    text_format(out, "%s", def->choices[*OPTION_FIELD(int, options, def)]);
  if (def->kind == OPTION_TYPE)
    text_format(out, "%s", type_name(*OPTION_FIELD(data_type, options, def)));
  for (int i = 0; def->kind == OPTION_ENUMS && i < ints.count; i++) {
    text_format(out, "%s%s", i ? ", " : "", def->choices[ints.items[i]]);
  }
  const real_list *reals = def->kind == OPTION_REALS ? OPTION_FIELD(real_list, options, def) : NULL;
  for (int i = 0; reals && i < reals->count; i++)
    text_format(out, "%s%.6g", i ? ", " : "", reals->items[i]);
}

static int add_graph(drawing *d, const graph *g);

static void set_options(drawing *d, item *entry, const node *n) {
  const page *p = &d->page;
  item *options = item_set(entry, "options", item_new(p->memory, ITEM_OBJECT));
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
    if (def->kind == OPTION_GRAPH) {
      item_set(options, def->name,
               item_int(p->memory, add_graph(d, *OPTION_FIELD(graph *, n->options, def))));
    } else if (def->kind != OPTION_POINTER && strcmp(def->name, "outerExpressions") != 0 &&
               (def->flags & OPTION_POSITIONAL || !option_is_default(def, n->options))) {
      text out = {0};
      print_option(p->graph, def, n->options, &out);
      page_set_text(p, options, def->name, &out);
    }
  }
}

static void add_node(drawing *d, item *nodes, const node *n) {
  const page *p = &d->page;
  item *entry = page_append(p, nodes);
  page_set_string(p, entry, "op", op_get(n->op)->name);
  page_set_string(p, entry, "label", n->label);
  if (op_get(n->op)->formula) page_set_string(p, entry, "kind", "activation");
  const node_proto *origin = target_origin(d->target, n);
  if (origin) page_set_string(p, entry, "origin", view_onnx_name(p->memory, origin));
  item *inputs = page_set_list(p, entry, "inputs"), *outputs = page_set_list(p, entry, "outputs");
  const operand_def *def = op_get(n->op)->operands;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    /* The condition is handed to the branches too. */
    const bool repeats = n->op == OP_IF && i > 0 && v == n->inputs.items[0];
    if (v && !repeats) use_value(d, inputs, def->name, v);
    if (!(def->flags & OPERAND_VARIADIC)) def++;
  }
  for (int i = 0; i < n->outputs.count; i++) use_value(d, outputs, "output", n->outputs.items[i]);
  set_options(d, entry, n);
}

static void set_ports(drawing *d, item *entry, const char *key, const port *ports, int count) {
  item *list = page_set_list(&d->page, entry, key);
  for (int i = 0; i < count; i++) use_value(d, list, ports[i].name, ports[i].value);
}

static int add_graph(drawing *d, const graph *g) {
  const int index = d->page.graphs->count;
  item *entry = page_append(&d->page, d->page.graphs);
  set_ports(d, entry, "inputs", g->inputs.items, g->inputs.count);
  item *nodes = page_set_list(&d->page, entry, "nodes");
  for (int i = 0; i < g->nodes.count; i++) add_node(d, nodes, g->nodes.items[i]);
  set_ports(d, entry, "outputs", g->outputs.items, g->outputs.count);
  return index;
}

static void count_onnx_nodes(drawing *d, const graph_proto *file) {
  int count = 0;
  for (const node_proto *proto = graph_proto_all_nodes(file); proto; proto = proto->next) count++;
  item_set(d->page.model, "onnxNodes", item_int(d->page.memory, count));
}

weft_status view_write_page(model_target *target) {
  graph *g = target->graph;
  drawing d = {page_begin(target), ARENA_NEW(g->memory, int, graph_value_count(g)), target};
  if (target->source->onnx_graph) count_onnx_nodes(&d, target->source->onnx_graph);
  if (!graph_failed(g)) add_graph(&d, g);
  return page_write(&d.page, target);
}

static bool are_tensors(const port *ports, int count) {
  for (int i = 0; i < count; i++) {
    if (ports[i].form) return false;
  }
  return true;
}

bool view_shows_whole(const graph *g) {
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    if (n->op == OP_DEFERRED) return false;
    for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
      if (def->kind == OPTION_GRAPH && !view_shows_whole(*OPTION_FIELD(graph *, n->options, def)))
        return false;
    }
  }
  return are_tensors(g->inputs.items, g->inputs.count) &&
         are_tensors(g->outputs.items, g->outputs.count);
}
