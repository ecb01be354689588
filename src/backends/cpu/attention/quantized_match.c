/* Finds quantised attention, backwards from its second product. */
#include "backends/cpu/attention/quantized.h"
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/affine.h"
#include "graph/ops/movement.h"

/* The longest sum of products of bytes that always fits int32. */
enum { MOST_DEPTH = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* Softmax's weights add up to 1, so with this scale or more the second sum fits at any length. */
#define LEAST_WEIGHT_SCALE 0x1p-20f

enum { MOST_VISITS = 64 };

typedef struct {
  const lowering *lowering;
  const value *weights; /* all the scores have its shape */
  quantized_attention found;
  chain chains[MOST_STAGES]; /* of the stages that are programs */
  view operands[STAGE_LEAVES];
  int visits;
} matching;

static bool match_operand(graph *g, const node *product, int side, view *out_view,
                          affine *out_levels) {
  const value *v = product->inputs.items[side];
  if (product->op == OP_MATMUL) {
    *out_view = view_of_bytes(g, v, out_levels);
    return out_levels->scale != 0;
  }
  const value *zero = product->inputs.items[2 + side];
  double x = 0;
  if (!type_is_byte(v->type) || (zero && !value_scalar(zero, &x))) return false;
  *out_view = view_strided(g, v);
  *out_levels = (affine){1, (int32_t)x, flip_of(v->type)};
  return true;
}

/* A constant right operand is weights, which a plain product packs once. */
static bool match_product(const lowering *l, const node *n, view *out_left, view *out_right,
                          byte_product *out_product) {
  byte_product *p = out_product;
  if ((n->op != OP_MATMUL && n->op != OP_MATMUL_INTEGER) || lowering_is_taken(l, n) ||
      !match_operand(l->graph, n, 0, out_left, &p->left) ||
      !match_operand(l->graph, n, 1, out_right, &p->right)) {
    return false;
  }
  p->scale = p->left.scale * p->right.scale;
  return !out_right->base->data;
}

static const node *scores_node(const matching *m, const value *v) {
  return v->uses == 1 && value_same_shape(v, m->weights) ? v->producer : NULL;
}

/* The first product, if `n` is that, or the cast of its sums, maybe with a constant scale. */
static bool match_first_product(matching *m, const node *n) {
  double scale = 1;
  for (int i = 0; n && n->op == OP_MUL && i < 2; i++) {
    if (value_made_by(n->inputs.items[i], OP_CAST) && value_scalar(n->inputs.items[!i], &scale))
      n = scores_node(m, n->inputs.items[i]);
  }
  if (n && n->op == OP_CAST) n = scores_node(m, n->inputs.items[0]);
  view *queries = &m->operands[BYTE_QUERIES];
  if (!n || !match_product(m->lowering, n, queries, &m->operands[BYTE_KEYS], &m->found.scores))
    return false;
  m->found.scores.scale *= (float)scale;
  const dim depth = queries->shape[queries->rank - 1];
  return is_plain_scale(m->found.scores.scale) && dim_is_static(depth) && depth > 0 &&
         depth <= MOST_DEPTH;
}

static bool joins_stage(const node *n) {
  return program_accepts(n) && n->inputs.items[0]->type != WEFT_INT32;
}

/* Lists the stages that end with `n`, in running order. `later` stages follow them. */
static bool trace(matching *m, const node *n, int later) {
  if (!n || ++m->visits > MOST_VISITS || lowering_is_taken(m->lowering, n)) return false;
  const bool is_float = n->outputs.items[0]->type == WEFT_FLOAT32;
  if (is_float && match_first_product(m, n)) return true;
  if (later == MOST_STAGES || (!is_float && n->op != OP_QUANTIZE_LINEAR)) return false;
  score_stage stage = {STAGE_PROGRAM};
  if (n->op == OP_QUANTIZE_LINEAR || n->op == OP_DEQUANTIZE_LINEAR) {
    stage.kind = is_float ? STAGE_DEQUANTIZE : STAGE_QUANTIZE;
    if (!match_affine(n, &stage.levels)) return false;
  } else if (n->op == OP_SOFTMAX) {
    stage.kind = STAGE_SOFTMAX;
    if (((const axis_options *)n->options)->axis != m->weights->rank - 1) return false;
  } else if (!joins_stage(n)) {
    return false;
  }
  if (stage.kind == STAGE_PROGRAM) {
    chain c;
    chain_collect(n, joins_stage, &c);
    for (;; stage.own_leaf++) {
      if (stage.own_leaf == c.leaf_count) return false;
      if (c.leaves[stage.own_leaf]->type == WEFT_FLOAT32 &&
          trace(m, chain_private_producer(&c, stage.own_leaf), later + 1))
        break;
    }
    m->chains[m->found.stage_count] = c;
  } else if (!trace(m, scores_node(m, n->inputs.items[0]), later + 1)) {
    return false;
  }
  m->found.stages[m->found.stage_count++] = stage;
  return true;
}

static bool match(matching *m, const node *n) {
  quantized_attention *a = &m->found;
  view weights;
  if (!match_product(m->lowering, n, &weights, &m->operands[BYTE_VALUE_ROWS], &a->result))
    return false;
  const value *result = n->outputs.items[0];
  m->weights = n->inputs.items[0];
  if (!ints_equal((int_list){result->rank - 1, result->shape},
                  (int_list){m->weights->rank - 1, m->weights->shape}))
    return false;
  const node *last = scores_node(m, m->weights);
  if (last && n->op == OP_MATMUL)
    last = last->op == OP_DEQUANTIZE_LINEAR ? scores_node(m, last->inputs.items[0]) : NULL;
  if (!last || last->op != OP_QUANTIZE_LINEAR ||
      !value_made_by(last->inputs.items[0], OP_SOFTMAX) || !trace(m, last, 0))
    return false;
  const affine levels = a->stages[a->stage_count - 1].levels;
  return levels.scale >= LEAST_WEIGHT_SCALE && levels.zero == a->result.left.zero;
}

static void compile_stage(lowering *l, const chain *c, score_stage *stage, step *s) {
  program *p = ARENA_NEW(l->graph->memory, program, 1);
  if (!p) {
    graph_try(l->graph, WEFT_OUT_OF_MEMORY_ERROR);
    return;
  }
  program_compile(c, cpu_kernels_of(l->device)->map, p);
  p->bytes = cpu_kernels_of(l->device)->bytes;
  stage->program = p;
  for (int i = 0; i < c->leaf_count; i++) {
    if (i == stage->own_leaf) continue;
    s->inputs[stage->first_leaf + i] =
        view_of_bytes(l->graph, c->leaves[i], &p->leaf_quantizations[i]);
  }
}

bool cpu_lower_quantized_attention(lowering *l, const node *n) {
  if (n->op != OP_MATMUL && n->op != OP_MATMUL_INTEGER) return false;
  matching m = {l};
  if (!match(&m, n)) return false;
  int inputs = STAGE_LEAVES;
  for (int i = 0; i < m.found.stage_count; i++) {
    m.found.stages[i].first_leaf = inputs;
    inputs += m.chains[i].leaf_count;
  }
  step *s = lowering_add_step(l, &quantized_attention_kind, n, inputs, 1, sizeof m.found);
  if (!s) return true;
  quantized_attention *a = s->compiled;
  *a = m.found;
  for (int i = 0; i < STAGE_LEAVES; i++) s->inputs[i] = m.operands[i];
  for (int i = 0; i < a->stage_count; i++) {
    if (a->stages[i].kind == STAGE_PROGRAM) compile_stage(l, &m.chains[i], &a->stages[i], s);
  }
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
