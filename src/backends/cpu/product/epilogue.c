#include "backends/cpu/product/epilogue.h"

#include <math.h>

#include "backends/cpu/common/cpu.h"

bool epilogue_is_one_row(const value *v) {
  for (int axis = 0; axis < v->rank - 1; axis++) {
    if (v->shape[axis] != 1) return false;
  }
  return true;
}

static bool has_every_row(const value *v, const value *result) {
  for (int axis = 0; axis < result->rank - 1; axis++) {
    int own = axis - (result->rank - v->rank);
    if ((own < 0 ? 1 : v->shape[own]) != result->shape[axis]) return false;
  }
  return true;
}

bool epilogue_accepts(const chain *c) {
  const value *result = chain_result(c);
  for (int leaf = 0; leaf < c->leaf_count; leaf++) {
    if (!epilogue_is_one_row(c->leaves[leaf]) && !has_every_row(c->leaves[leaf], result))
      return false;
  }
  return result->type == WEFT_FLOAT32;
}

static int slot_uses(const chain *c, int slot) {
  int uses = 0;
  for (int i = 0; i < c->link_count; i++) {
    for (int k = 0; k < c->links[i].node->inputs.count; k++)
      uses += c->links[i].operands[k] == slot;
  }
  return uses;
}

/* Takes out the first link, and lets leaf `own` stand for its result. */
static void drop_first_link(chain *c, int own) {
  c->link_count--;
  for (int i = 0; i < c->link_count; i++) {
    c->links[i] = c->links[i + 1];
    for (int *slot = c->links[i].operands; slot < c->links[i].operands + 3; slot++) {
      if (*slot >= CHAIN_MAX_LEAVES) *slot = *slot == CHAIN_MAX_LEAVES ? own : *slot - 1;
    }
  }
}

/* The first link, if it has this operator and nothing else uses leaf `own`. */
static const chain_link *next_link(const chain *c, int own, op_id op) {
  const chain_link *link = &c->links[0];
  if (c->link_count == 0 || link->node->op != op || slot_uses(c, own) != 1) return NULL;
  return link->operands[0] == own || (op == OP_ADD && link->operands[1] == own) ? link : NULL;
}

/* The leaf that the first link adds to `own`, if it has every channel; else -1. */
static int next_addend(const chain *c, int own) {
  const chain_link *link = next_link(c, own, OP_ADD);
  if (!link) return -1;
  int other = link->operands[link->operands[0] == own];
  const value *v = c->leaves[other], *product = c->leaves[own];
  return v->rank > 0 && v->shape[v->rank - 1] == product->shape[product->rank - 1] ? other : -1;
}

static void move_to_kernel(epilogue *e, chain *c, unsigned built_in) {
  int own = e->own_leaf, addend = next_addend(c, own);
  if (built_in & DOES_BIAS && addend >= 0 && !e->bias && epilogue_is_one_row(c->leaves[addend])) {
    e->bias = c->leaves[addend];
    drop_first_link(c, own);
  }
  e->residual = built_in & DOES_RESIDUAL ? next_addend(c, own) : -1;
  if (e->residual >= 0) drop_first_link(c, own);
  if (built_in & DOES_CLAMP && (next_link(c, own, OP_RELU) || next_link(c, own, OP_CLAMP))) {
    program_clamp_bounds(c->links[0].node, &e->low, &e->high);
    drop_first_link(c, own);
  }
}

/* A convolution reads a range of an image's channels where it lies. */
static view leaf_view(graph *g, const node *n, const value *leaf) {
  const view strided = view_strided(g, leaf);
  return n->op == OP_CONV2D && view_is_channel_range(g, &strided) ? strided : view_dense(g, leaf);
}

step *epilogue_add_step(lowering *l, const step_kind *kind, const node *n, const value *bias,
                        product_tail tail, unsigned built_in, size_t compiled_bytes) {
  step *s = lowering_add_step(l, kind, n, PRODUCT_INPUTS, 1, compiled_bytes);
  if (!s) return NULL;
  epilogue *e = s->compiled;
  *e = (epilogue){bias, -1, -INFINITY, INFINITY, tail.leaf, .model_weights = l->weights};
  s->outputs[0] = view_whole(l->graph, tail.chain ? chain_result(tail.chain) : n->outputs.items[0]);
  if (!tail.chain) return s;

  chain rest = *tail.chain;
  move_to_kernel(e, &rest, built_in);
  program_compile(&rest, cpu_kernels_of(l->device)->map, &e->program);
  for (int leaf = 0; leaf < rest.leaf_count; leaf++) {
    if (leaf == tail.leaf || (leaf != e->residual && !program_reads(&e->program, leaf))) continue;
    s->inputs[PRODUCT_LEAVES + leaf] = leaf_view(l->graph, n, rest.leaves[leaf]);
  }
  return s;
}

void epilogue_overwrite_residual(step *s) {
  const epilogue *e = s->compiled;
  if (e->residual >= 0 && !program_reads(&e->program, e->residual))
    s->overwritable = 1u << (PRODUCT_LEAVES + e->residual);
}

static plane as_rows(const tensor *t) {
  int64_t channels = t->rank > 0 ? t->shape[t->rank - 1] : 1;
  int64_t row_stride = tensor_count(t) == channels ? 0 : t->strides[t->rank - 2];
  return (plane){t->data, t->type, row_stride, channels != 1};
}

plane epilogue_residual(const step_call *call) {
  const epilogue *e = call->step->compiled;
  return e->residual < 0 ? (plane){0} : as_rows(&call->inputs[PRODUCT_LEAVES + e->residual]);
}

void epilogue_finish(const step_call *call, int64_t row, int64_t rows, int64_t column,
                     int64_t columns, float *scratch) {
  const epilogue *e = call->step->compiled;
  if (e->program.count == 0) return;
  plane result = plane_at(as_rows(&call->outputs[0]), row, column), leaves[CHAIN_MAX_LEAVES];
  result.column_stride = 1;
  for (int leaf = 0; leaf < e->program.leaf_count; leaf++) {
    const tensor *t = &call->inputs[PRODUCT_LEAVES + leaf];
    leaves[leaf] = tensor_present(t) ? plane_at(as_rows(t), row, column) : result;
  }
  program_run(&e->program, leaves, result, rows, columns, scratch);
}
