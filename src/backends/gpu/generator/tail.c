/* Element-wise chains, alone or at the end of another node's kernel. */
#include "backends/gpu/generator/emitters.h"

/* Gives the leaf's element `at + lane`, having loaded all lanes at once where that can be done. */
static const char *load_leaf(kernel *k, int leaf, int width) {
  if (leaf == k->fused_leaf) return "result[lane]";
  const value *v = k->tail->leaves[leaf];
  if (v->data && value_count(k->graph, v) == 1 && v->type != WEFT_FLOAT64) {
    return kernel_number(k, v->type, element_number(v->type, v->data, 0));
  }
  view w = kernel_broadcast(k, kernel_view(k, v), k->result.rank, k->result.shape);
  if (width == 1 || !kernel_has_quads(k, &w, 0, w.rank)) return kernel_read(k, &w, "at + lane");
  const char *name = kernel_text(k, "leaf%d", leaf);
  kernel_load_floats(k, name, &w, kernel_offset(k, &w, 0, w.rank, "at"), width);
  return kernel_text(k, "%s[lane]", name);
}

static const char *slot_name(kernel *k, int slot) {
  return kernel_text(k, "v%d", slot);
}

/* Gives the name of the chain's result. */
static const char *emit_links(kernel *k, const char *const *leaves) {
  const chain *c = k->tail;
  for (int i = 0; i < c->leaf_count; i++) {
    kernel_code(k, "%s v%d = %s;\n", kernel_type(k, c->leaves[i]->type), i, leaves[i]);
  }
  for (int i = 0; i < c->link_count; i++) {
    const node *n = c->links[i].node;
    const char *operands[3] = {0};
    for (int j = 0; j < n->inputs.count; j++) operands[j] = slot_name(k, c->links[i].operands[j]);
    kernel_code(k, "%s v%d = %s;\n", kernel_type(k, n->outputs.items[0]->type),
                CHAIN_MAX_LEAVES + i, formula_for_node(k, n, operands));
  }
  return slot_name(k, CHAIN_MAX_LEAVES + c->link_count - 1);
}

void emit_tail(kernel *k, int width) {
  const view *to = &k->result;
  bool wide = width == 4 && kernel_has_quads(k, to, 0, to->rank);
  kernel_code(k, "{\n%s", wide ? "float stored[4];\n" : "");
  const char *leaves[CHAIN_MAX_LEAVES] = {0};
  for (int i = 0; k->tail && i < k->tail->leaf_count; i++) leaves[i] = load_leaf(k, i, width);
  kernel_code(k, "#pragma unroll\nfor (int lane = 0; lane < %d; lane++) {\n", width);
  const char *x = k->tail ? emit_links(k, leaves) : "result[lane]";
  if (wide) {
    kernel_code(k, "stored[lane] = %s;\n}\n", x);
    kernel_code(k, "STORE4(out, %s, stored, 0)\n}\n",
                kernel_index(k, to, kernel_offset(k, to, 0, to->rank, "at")));
  } else {
    kernel_store(k, kernel_offset(k, to, 0, to->rank, "at + lane"), x);
    kernel_code(k, "}\n}\n");
  }
}

void emit_result(kernel *k, const char *x) {
  data_type type = kernel_output(k)->type;
  kernel_code(k, "%s result[1];\n", kernel_type(k, type));
  kernel_code(k, "result[0] = %s;\n", kernel_narrow(k, type, x));
  emit_tail(k, 1);
}

void emit_chain(kernel *k, int part) {
  (void)part;
  dim count = kernel_span(k, &k->result, 0, k->result.rank);
  int width = k->large && kernel_is_multiple(k, count, 4) ? 4 : 1;
  kernel_for_result(k, width);
  emit_tail(k, width);
}
