/* A rotary embedding in one pass, found from its parts in either of two forms:
 *
 *   concat(re * cosines - im * sines, re * sines + im * cosines)
 *   x * cosines + concat(-im, re) * sines, where re and im are the halves of x */
#include "backends/cpu/kernels/rotation.h"
#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "graph/ops/movement.h"

enum { TILE_ITEMS = 4096 };

static void rotate_tile(void *context, const raw_plane *operands, int64_t rows, int64_t columns) {
  const step_call *call = context;
  cpu_kernels_of(call->step->device)->rotation->rotate(operands, rows, columns);
}

static weft_status run(step_call *call) {
  const int axis = *(const int *)call->step->compiled;
  tensor operands[ROTATION_OPERANDS], half = call->outputs[0];
  half.shape[axis] /= 2;
  for (int i = 0; i < ROTATED_RE; i++) {
    operands[i] = tensor_broadcast(&call->inputs[i], half.rank, half.shape);
  }
  operands[ROTATED_RE] = operands[ROTATED_IM] = half;
  operands[ROTATED_IM].data = (float *)half.data + half.shape[axis] * half.strides[axis];
  tensors_coalesce(operands, ROTATION_OPERANDS);
  tiling tiles;
  tiling_init(&tiles, operands, ROTATION_OPERANDS, operands->rank - 2, TILE_ITEMS, TILE_ITEMS);
  tiling_run(&tiles, call->threads, cpu_task_count(call, tensor_count(&half), 1), rotate_tile,
             call);
  return WEFT_OK;
}

static const step_kind rotation_kind = {.name = "rotate", .run = run};

/* If `v` is `op` of two products that nothing else reads, stores their four factors. */
static bool match_products(const lowering *l, const value *v, op_id op, const value **out_factors) {
  const node *n = value_made_by(v, op);
  if (!n || v->uses != 1 || lowering_is_taken(l, n)) return false;
  for (int i = 0; i < 2; i++) {
    const node *product = value_made_by(n->inputs.items[i], OP_MUL);
    if (!product || n->inputs.items[i]->uses != 1) return false;
    for (int k = 0; k < 2; k++) *out_factors++ = product->inputs.items[k];
  }
  return true;
}

static bool are_factors(const value *const *pair, const value *a, const value *b) {
  return (pair[0] == a && pair[1] == b) || (pair[0] == b && pair[1] == a);
}

static bool match_joined_halves(const lowering *l, const node *n, view *out_views) {
  const value *first[4], *second[4];
  if (n->inputs.count != 2 || !match_products(l, n->inputs.items[0], OP_SUB, first) ||
      !match_products(l, n->inputs.items[1], OP_ADD, second)) {
    return false;
  }
  const value *parts[] = {first[0], first[1], first[2], first[3]};
  bool found = false;
  for (int i = 0; i < 4 && !found; i++) { /* the orders of the second product, and of the sum */
    parts[ROTATION_IM] = first[2 + i % 2];
    parts[ROTATION_SINES] = first[3 - i % 2];
    found = are_factors(second + i / 2 * 2, parts[ROTATION_RE], parts[ROTATION_SINES]) &&
            are_factors(second + 2 - i / 2 * 2, parts[ROTATION_IM], parts[ROTATION_COSINES]);
  }
  for (int i = 0; found && i < COUNT_OF(parts); i++)
    out_views[i] = view_strided(l->graph, parts[i]);
  out_views[ROTATION_IM_COSINES] = out_views[ROTATION_COSINES];
  out_views[ROTATION_IM_SINES] = out_views[ROTATION_SINES];
  return found;
}

/* The node behind `v`, if that has `op` and nothing else reads it. */
static const node *part_of(const lowering *l, const value *v, op_id op) {
  const node *n = v->uses == 1 ? value_made_by(v, op) : NULL;
  return n && !lowering_is_taken(l, n) ? n : NULL;
}

/* A factor of `product` as its halves along the last axis of `sum`, which has the product's
 * elements in the same or another shape. */
static bool halve_factor(graph *g, const node *product, int side, const value *sum, dim half,
                         view *out_first, view *out_second) {
  const value *whole = product->outputs.items[0];
  const view own = view_strided(g, product->inputs.items[side]);
  view w = own;
  if (!value_same_shape(whole, sum)) {
    w.rank = whole->rank;
    for (int axis = 0, from = own.rank - w.rank; axis < w.rank; axis++, from++) {
      const bool repeats = from < 0 || own.shape[from] == 1;
      if (!repeats && own.shape[from] != whole->shape[axis]) return false;
      w.shape[axis] = whole->shape[axis];
      w.strides[axis] = repeats ? 0 : own.strides[from];
    }
    if (!view_reshape(g, &w, (int_list){sum->rank, sum->shape})) return false;
  }
  const int last = w.rank - 1;
  if (last < 0 || w.shape[last] != dim_mul(g->dims, half, 2) || w.strides[last] != 1) return false;
  w.shape[last] = half;
  *out_first = *out_second = w;
  out_second->offset = dim_add(g->dims, w.offset, half);
  return true;
}

static bool is_view_of(graph *g, const view *w, const value *v) {
  const view own = view_strided(g, v);
  return w->base == own.base && view_same_layout(w, &own);
}

/* `side` is the operand of the sum `n` that has the swapped halves. */
static bool match_swapped_halves(const lowering *l, const node *n, int side, view *out_views) {
  graph *g = l->graph;
  const value *sum = n->outputs.items[0], *unswapped = n->inputs.items[!side];
  const node *reshape = part_of(l, unswapped, OP_RESHAPE);
  const node *straight = part_of(l, reshape ? reshape->inputs.items[0] : unswapped, OP_MUL);
  const node *crossed = part_of(l, n->inputs.items[side], OP_MUL);
  if (!straight || !crossed || !value_same_shape(unswapped, sum) ||
      !value_same_shape(n->inputs.items[side], sum)) {
    return false;
  }
  for (int i = 0; i < 4; i++) { /* the orders of the two products */
    const node *swap = part_of(l, crossed->inputs.items[i % 2], OP_CONCAT);
    const node *negation = swap ? part_of(l, swap->inputs.items[0], OP_NEG) : NULL;
    if (!negation || swap->inputs.count != 2 || !value_same_shape(swap->outputs.items[0], sum))
      continue;
    const value *im = negation->inputs.items[0], *re = swap->inputs.items[1];
    const dim half = re->shape[re->rank - 1];
    view *w = out_views;
    if (halve_factor(g, straight, i / 2, sum, half, &w[ROTATION_RE], &w[ROTATION_IM]) &&
        is_view_of(g, &w[ROTATION_RE], re) && is_view_of(g, &w[ROTATION_IM], im) &&
        halve_factor(g, straight, 1 - i / 2, sum, half, &w[ROTATION_COSINES],
                     &w[ROTATION_IM_COSINES]) &&
        halve_factor(g, crossed, 1 - i % 2, sum, half, &w[ROTATION_SINES], &w[ROTATION_IM_SINES]))
      return true;
  }
  return false;
}

bool cpu_lower_rotation(lowering *l, const node *n) {
  const bool joins = n->op == OP_CONCAT;
  if ((!joins && n->op != OP_ADD) || n->outputs.items[0]->type != WEFT_FLOAT32) return false;
  view views[ROTATED_RE] = {0};
  if (joins ? !match_joined_halves(l, n, views)
            : !match_swapped_halves(l, n, 1, views) && !match_swapped_halves(l, n, 0, views)) {
    return false;
  }
  /* Vectors run along the last axis, so every operand must be dense there. */
  const int last = n->outputs.items[0]->rank - 1;
  const dim width = joins ? n->inputs.items[0]->shape[last] : views[ROTATION_RE].shape[last];
  for (const view *w = views; w < views + ROTATED_RE; w++) {
    if (w->rank == 0 || w->shape[w->rank - 1] != width || w->strides[w->rank - 1] != 1)
      return false;
  }
  if (dim_low(l->graph->dims, width) < 2) return false;
  step *s = lowering_add_step(l, &rotation_kind, n, ROTATED_RE, 1, sizeof(int));
  if (!s) return true;
  *(int *)s->compiled = joins ? (int)((const axis_options *)n->options)->axis : last;
  for (int i = 0; i < ROTATED_RE; i++) s->inputs[i] = views[i];
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
