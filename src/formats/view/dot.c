/* A box for each node, listing its constants; a nested graph is a cluster. */
#include "formats/translation/copy.h"
#include "formats/view/view.h"

/* Graphviz gives "\" and "&" meanings of their own inside quotes. */
static void print_escaped(const char *string, text *out) {
  for (const char *c = string; *c; c++) {
    if (*c == '"' || *c == '\\') text_append(out, "\\", 1);
    text_append(out, (unsigned char)*c < ' ' ? " " : c, 1);
    if (*c == '&') text_format(out, "amp;");
  }
}

static void print_type(graph *g, const value *v, text *out) {
  text_format(out, "%s ", type_name(v->type));
  print_escaped(graph_shape_text(g, v->rank, v->shape), out);
}

/* A node is known by its first output. */
static int source_of(const value *v) {
  return v->producer ? v->producer->outputs.items[0]->id : v->id;
}

static void print_edge(graph *g, const value *v, const char *target, text *out) {
  if (v->data || !target) return;
  text_format(out, "  v%d -> %s [label=\" ", source_of(v), target);
  print_type(g, v, out);
  text_format(out, "\"];\n");
}

static void print_port(const char *id, const char *name, text *out) {
  text_format(out, "  %s [shape=ellipse, label=\"", id ? id : "");
  print_escaped(name, out);
  text_format(out, "\"];\n");
}

static void print_body(graph *g, int *count, text *out);

static void print_node(graph *g, const node *n, int *count, text *out) {
  const char *id = n->outputs.count ? arena_format(g->memory, "v%d", n->outputs.items[0]->id)
                                    : arena_format(g->memory, "n%d", ++*count);
  if (!id) return;
  text_format(out, "  %s [label=\"%s%s", id, op_get(n->op)->name, *n->label ? "\\n" : "");
  print_escaped(n->label, out);
  for (int i = 0; i < n->inputs.count; i++) {
    if (!n->inputs.items[i] || !n->inputs.items[i]->data) continue;
    text_format(out, "\\n");
    print_type(g, n->inputs.items[i], out);
  }
  text_format(out, "\"];\n");
  for (int i = 0; i < n->inputs.count; i++) {
    if (n->inputs.items[i]) print_edge(g, n->inputs.items[i], id, out);
  }
  for (int i = 0; node_nested_graph(n, i); i++) {
    text_format(out, "  subgraph cluster_%d {\n  label=\"graph %d of %s ", ++*count, i + 1,
                op_get(n->op)->name);
    print_escaped(n->label, out);
    text_format(out, "\";\n");
    print_body(node_nested_graph(n, i), count, out);
    text_format(out, "  }\n");
  }
}

/* `count` numbers the things that have no value to be known by. */
static void print_body(graph *g, int *count, text *out) {
  for (int i = 0; i < g->inputs.count; i++) {
    const port *input = &g->inputs.items[i];
    print_port(arena_format(g->memory, "v%d", input->value->id), input->name, out);
  }
  for (int i = 0; i < g->nodes.count; i++) print_node(g, g->nodes.items[i], count, out);
  for (int i = 0; i < g->outputs.count; i++) {
    const char *id = arena_format(g->memory, "n%d", ++*count);
    print_port(id, g->outputs.items[i].name, out);
    print_edge(g, g->outputs.items[i].value, id, out);
  }
}

weft_status view_write_dot(model_target *target) {
  text out = {0};
  int count = 0;
  text_format(&out, "digraph \"");
  print_escaped(target->graph->name, &out);
  text_format(&out,
              "\" {\n  node [shape=box, style=rounded, fontname=sans, fontsize=11];\n"
              "  edge [fontname=sans, fontsize=9];\n");
  print_body(target->graph, &count, &out);
  text_format(&out, "}\n");
  weft_status status = target_write_text(&target->files.files[0], &out);
  text_free(&out);
  return status;
}
