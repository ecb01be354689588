#include "backends/gpu/generator/generator.h"

#include "backends/gpu/generator/emitters.h"

typedef enum {
  PARTS_ONE, /* and so can run a tail */
  PARTS_TWO,
  PARTS_PER_INPUT,
} part_count;

typedef struct {
  const char *kind;
  emit_function *emit;
  part_count parts;
} emitter;

static const emitter chain_emitter = {"elementwise", emit_chain};

static const emitter emitters[OP_COUNT] = {
    [OP_ARG_MAX] = {"arg_extreme", emit_arg_extreme},
    [OP_ARG_MIN] = {"arg_extreme", emit_arg_extreme},
    [OP_ATTENTION] = {"attention", emit_attention},
    [OP_AVERAGE_POOL2D] = {"pool", emit_pool},
    [OP_CONCAT] = {"concat", emit_concat, PARTS_PER_INPUT},
    [OP_CONV2D] = {"conv", emit_conv},
    [OP_CONV_TRANSPOSE2D] = {"conv_transpose", emit_conv},
    [OP_CUMULATIVE_SUM] = {"cumulative_sum", emit_cumulative_sum},
    [OP_DEQUANTIZE_LINEAR] = {"dequantize", emit_dequantize},
    [OP_DIMS] = {"dims", emit_dims},
    [OP_EXPAND] = {"copy", emit_copy},
    [OP_GATHER] = {"gather", emit_gather},
    [OP_GATHER_ELEMENTS] = {"gather", emit_gather_elements},
    [OP_GATHER_ND] = {"gather", emit_gather_nd},
    [OP_L2_POOL2D] = {"pool", emit_pool},
    [OP_LAYER_NORMALIZATION] = {"normalization", emit_normalization},
    [OP_MATMUL] = {"matmul", emit_matmul},
    [OP_MAX_POOL2D] = {"pool", emit_pool},
    [OP_PAD] = {"pad", emit_pad},
    [OP_QUANTIZE_LINEAR] = {"quantize", emit_quantize},
    [OP_RANGE] = {"range", emit_range},
    [OP_REDUCE_L1] = {"reduce", emit_reduce},
    [OP_REDUCE_L2] = {"reduce", emit_reduce},
    [OP_REDUCE_LOG_SUM] = {"reduce", emit_reduce},
    [OP_REDUCE_LOG_SUM_EXP] = {"reduce", emit_reduce},
    [OP_REDUCE_MAX] = {"reduce", emit_reduce},
    [OP_REDUCE_MEAN] = {"reduce", emit_reduce},
    [OP_REDUCE_MIN] = {"reduce", emit_reduce},
    [OP_REDUCE_PRODUCT] = {"reduce", emit_reduce},
    [OP_REDUCE_SUM] = {"reduce", emit_reduce},
    [OP_REDUCE_SUM_SQUARE] = {"reduce", emit_reduce},
    [OP_RESHAPE] = {"copy", emit_copy},
    [OP_RESIZE] = {"resize", emit_resize},
    [OP_REVERSE] = {"copy", emit_copy},
    [OP_RMS_NORMALIZATION] = {"normalization", emit_normalization},
    [OP_SCATTER_ELEMENTS] = {"scatter", emit_scatter_elements, PARTS_TWO},
    [OP_SCATTER_ND] = {"scatter", emit_scatter_nd, PARTS_TWO},
    [OP_SLICE] = {"copy", emit_copy},
    [OP_SOFTMAX] = {"softmax", emit_softmax},
    [OP_TILE] = {"tile", emit_tile},
    [OP_TRANSPOSE] = {"copy", emit_copy},
    [OP_TRIANGULAR] = {"triangular", emit_triangular},
};

static void emit_variant(kernel *k, const emitter *e, int part, view result, int variant) {
  k->result = result;
  k->variant = variant;
  kernel_begin(k);
  e->emit(k, part);
}

/* Keeps the variant that was last written. */
static const kernel_variant *keep_variant(kernel *k, const char *kind) {
  graph *g = k->graph;
  kernel_variant v = {
      .threads = k->threads, .groups = k->groups, .turns = k->turns, .input_count = k->input_count};
  text code = {0};
  kernel_end(k, kind, v.name, &code);
  v.code = arena_string(g->memory, text_string(&code), code.length);
  v.parameter_count = k->parameter_count;
  v.parameters = arena_copy(g->memory, k->parameters, (size_t)k->parameter_count, sizeof(dim));
  const kernel_variant *kept = arena_copy(g->memory, &v, 1, sizeof v);
  if (code.exhausted || !v.code || !v.parameters || !kept) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  text_free(&code);
  return kept;
}

static void keep_product_variants(kernel *k, const emitter *e, view result, kernel_step *kernels) {
  const product_shape *p = &kernels->product;
  bool fixed = dim_is_static(p->batches) && dim_is_static(p->rows) && dim_is_static(p->columns) &&
               dim_is_static(p->depth);
  int chosen = fixed ? tile_choose(k->target, p) : -1;
  bool any_tile = false;
  for (int variant = 0; variant < MAX_VARIANTS; variant++) {
    tile t;
    bool is_tile = variant != VARIANT_AFTER_LIBRARY;
    bool wanted = !is_tile ? p->plain && k->target->has_product_library
                  : fixed  ? variant == chosen
                           : tile_get(k->target, variant, &t);
    if (!wanted) continue;
    any_tile |= is_tile;
    emit_variant(k, e, 0, result, variant);
    kernels->variants[variant] = keep_variant(k, e->kind);
  }
  k->declined |= !any_tile;
}

/* `k` is a copy, so that a declined attempt leaves nothing behind. */
static bool generate_part(kernel k, const emitter *e, int part, kernel_step *out_step) {
  view result = k.result;
  dim count = value_count(k.graph, result.base);
  k.declined = dim_is_static(count) && !target_can_address(k.target, result.base->type, count);
  emit_variant(&k, e, part, result, 0);
  *out_step = (kernel_step){.kind = e->kind,
                            .node = k.node ? k.node : result.base->producer,
                            .output = result.base,
                            .is_product = k.is_product,
                            .product = k.product};
  if (!k.declined && k.is_product) {
    keep_product_variants(&k, e, result, out_step);
  } else if (!k.declined) {
    out_step->variants[0] = keep_variant(&k, e->kind);
  }
  out_step->input_count = k.input_count;
  for (int i = 0; i < k.input_count; i++) out_step->inputs[i] = k.inputs[i];
  kernel_free(&k);
  return !k.declined && !graph_failed(k.graph);
}

static kernel_steps generate_parts(const kernel *k, const emitter *e) {
  int count = e->parts == PARTS_PER_INPUT ? k->node->inputs.count : e->parts == PARTS_TWO ? 2 : 1;
  kernel_steps steps = {count, ARENA_NEW(k->graph->memory, kernel_step, count)};
  if (!steps.items) graph_try(k->graph, WEFT_OUT_OF_MEMORY_ERROR);
  for (int part = 0; part < count; part++) {
    if (!steps.items || !generate_part(*k, e, part, &steps.items[part])) return (kernel_steps){0};
  }
  return steps;
}

static bool accepts_nothing(const node *n) {
  (void)n;
  return false;
}

/* Tries the chain as the tail of a leaf's producer, then alone, and then only its root. */
static kernel_steps generate_chain(kernel k, const node *root) {
  bool (*accepts)(const node *) =
      k.target->dialect->full_mathematics ? formula_exists_with_full_mathematics : formula_exists;
  if (!accepts(root)) return (kernel_steps){0};
  chain c;
  chain_collect(root, accepts, &c);
  k.tail = &c;
  for (int leaf = 0; leaf < c.leaf_count; leaf++) {
    kernel fused = k;
    fused.fused_leaf = leaf;
    fused.node = chain_private_producer(&c, leaf);
    /* What the chain can read through needs no producer. */
    if (!fused.node || view_strided(k.graph, c.leaves[leaf]).base != c.leaves[leaf]) continue;
    const emitter *e = &emitters[fused.node->op];
    if (!e->emit || e->parts != PARTS_ONE) continue;
    kernel_steps steps = generate_parts(&fused, e);
    if (steps.count) return steps;
  }
  kernel_steps steps = generate_parts(&k, &chain_emitter);
  if (steps.count || c.link_count == 1) return steps;
  chain_collect(root, accepts_nothing, &c);
  return generate_parts(&k, &chain_emitter);
}

/* Attention's heads are nearly always transposed next, and it can as well write them so. */
static kernel_steps generate_transposed_attention(kernel k, const node *transpose) {
  const value *heads = transpose->inputs.items[0];
  int_list permutation = ((const transpose_options *)transpose->options)->permutation;
  k.node = value_made_by(heads, OP_ATTENTION);
  if (!k.node || heads->uses != 1) return (kernel_steps){0};
  dim inverse[MAX_RANK];
  for (int axis = 0; axis < permutation.count; axis++) inverse[permutation.items[axis]] = axis;
  view_transpose(&k.result, (int_list){permutation.count, inverse});
  return generate_parts(&k, &emitters[OP_ATTENTION]);
}

kernel_steps generate_steps(graph *g, const gpu_target *target, map *packed, const node *n) {
  if (n->outputs.count != 1 || n->outputs.items[0]->rank == RANK_UNKNOWN) return (kernel_steps){0};
  kernel k = {.graph = g,
              .target = target,
              .packed = packed,
              .fused_leaf = -1,
              .result = view_whole(g, n->outputs.items[0])};
  if (op_get(n->op)->flags & OP_ELEMENTWISE) return generate_chain(k, n);
  if (n->op == OP_TRANSPOSE) {
    kernel_steps steps = generate_transposed_attention(k, n);
    if (steps.count) return steps;
  }
  k.node = n;
  return emitters[n->op].emit ? generate_parts(&k, &emitters[n->op]) : (kernel_steps){0};
}

step *kernel_step_add(lowering *l, const kernel_step *kernels, const step_kind *kind,
                      size_t compiled_bytes) {
  step *s = lowering_add_step(l, kind, kernels->node, kernels->input_count, 1, compiled_bytes);
  if (!s) return NULL;
  for (int i = 0; i < s->input_count; i++) s->inputs[i] = view_whole(l->graph, kernels->inputs[i]);
  s->outputs[0] = view_whole(l->graph, kernels->output);
  return s;
}
