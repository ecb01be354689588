#include "backends/view.h"

#include "graph/compose.h"

/* How many nodes a view looks through; a longer run of them is copied along the way. */
enum { MAX_DEPTH = 16 };

static view dense_view(graph *g, const value *base) {
  view w = {.base = base, .rank = base->rank};
  dim stride = 1;
  for (int axis = w.rank - 1; axis >= 0; axis--) {
    w.shape[axis] = base->shape[axis];
    w.strides[axis] = stride;
    if (axis > 0) stride = dim_mul(g->dims, stride, w.shape[axis]);
  }
  return w;
}

view view_whole(graph *g, const value *v) {
  return v ? dense_view(g, v) : (view){.rank = RANK_UNKNOWN};
}

/* Takes axes from the end of the first `*rank` that lie evenly, and gives their size and step. */
static dim take_run(graph *g, const view *w, int *rank, dim *out_stride) {
  dim size = 1;
  *out_stride = 1;
  for (; *rank > 0; --*rank) {
    int axis = *rank - 1;
    if (w->shape[axis] == 1) continue;
    if (size == 1) *out_stride = w->strides[axis];
    if (w->strides[axis] != dim_mul(g->dims, *out_stride, size)) break;
    size = dim_mul(g->dims, size, w->shape[axis]);
  }
  return size;
}

bool view_is_dense(graph *g, const view *w) {
  int rank = w->rank;
  dim stride;
  take_run(g, w, &rank, &stride);
  return rank <= 0 && stride == 1;
}

bool view_covers_base(graph *g, const view *w) {
  return w->offset == 0 && dim_product(g->dims, w->shape, w->rank) == value_count(g, w->base);
}

bool view_same_layout(const view *a, const view *b) {
  bool same = a->rank == b->rank && a->offset == b->offset;
  for (int axis = 0; same && axis < a->rank; axis++) {
    same = a->shape[axis] == b->shape[axis] &&
           (a->shape[axis] == 1 || a->strides[axis] == b->strides[axis]);
  }
  return same;
}

bool view_reshape(graph *g, view *w, int_list shape) {
  if (shape.count > MAX_RANK) return false;
  view result = {.base = w->base, .rank = shape.count, .offset = w->offset};
  int old_rank = w->rank, axis = shape.count;
  do {
    dim stride, size = take_run(g, w, &old_rank, &stride), taken = 1;
    /* The last run takes all that remain, since the element counts are equal. */
    while (axis > 0 && (old_rank == 0 || taken != size)) {
      axis--;
      result.shape[axis] = shape.items[axis];
      result.strides[axis] = dim_mul(g->dims, stride, taken);
      taken = dim_mul(g->dims, taken, shape.items[axis]);
    }
    if (old_rank > 0 && taken != size) return false;
  } while (old_rank > 0);
  *w = result;
  return true;
}

void view_transpose(view *w, int_list permutation) {
  view old = *w;
  for (int axis = 0; axis < w->rank; axis++) {
    w->shape[axis] = old.shape[permutation.items[axis]];
    w->strides[axis] = old.strides[permutation.items[axis]];
  }
}

static void advance(graph *g, view *w, int axis, dim steps) {
  w->offset = dim_add(g->dims, w->offset, dim_mul(g->dims, steps, w->strides[axis]));
}

static bool through_reshape(graph *g, view *w, const node *n) {
  return view_reshape(g, w, shape_of(n->outputs.items[0]));
}

static bool through_transpose(graph *g, view *w, const node *n) {
  (void)g;
  view_transpose(w, ((const transpose_options *)n->options)->permutation);
  return true;
}

static bool through_slice(graph *g, view *w, const node *n) {
  const slice_options *o = n->options;
  for (int axis = 0; axis < w->rank; axis++) {
    advance(g, w, axis, o->starts.items[axis]);
    w->shape[axis] = n->outputs.items[0]->shape[axis];
    /* A stride that passes the whole axis is never taken, and could overflow. */
    dim step = dim_min(g->dims, o->strides.items[axis], dim_max(g->dims, o->sizes.items[axis], 1));
    w->strides[axis] = dim_mul(g->dims, w->strides[axis], step);
  }
  return true;
}

static bool through_reverse(graph *g, view *w, const node *n) {
  int_list axes = ((const reverse_options *)n->options)->axes;
  for (int i = 0; i < axes.count; i++) {
    int axis = (int)axes.items[i];
    advance(g, w, axis, dim_sub(g->dims, w->shape[axis], 1));
    w->strides[axis] = dim_mul(g->dims, w->strides[axis], -1);
  }
  return true;
}

static bool through_expand(graph *g, view *w, const node *n) {
  const value *result = n->outputs.items[0];
  view old = *w;
  w->rank = result->rank;
  for (int axis = 0; axis < w->rank; axis++) {
    int own = axis - (w->rank - old.rank);
    dim size = w->shape[axis] = result->shape[axis];
    if (own < 0) {
      w->strides[axis] = 0;
    } else {
      dim repeats = old.shape[own] == size ? 0 : dim_equal(g->dims, old.shape[own], 1);
      w->strides[axis] = dim_select(g->dims, repeats, 0, old.strides[own]);
    }
  }
  return true;
}

static bool (*const through[OP_COUNT])(graph *g, view *w, const node *n) = {
    [OP_RESHAPE] = through_reshape, [OP_IDENTITY] = through_reshape,
    [OP_SLICE] = through_slice,     [OP_TRANSPOSE] = through_transpose,
    [OP_EXPAND] = through_expand,   [OP_REVERSE] = through_reverse};

bool view_sees_through(const node *n) {
  if (!n || !through[n->op]) return false;
  /* Two 4-bit elements share an address. */
  return n->op == OP_RESHAPE || type_bits(n->outputs.items[0]->type) >= 8;
}

static view resolve(graph *g, const value *v, bool dense) {
  if (!v) return view_whole(g, v);
  const node *path[MAX_DEPTH];
  int depth = 0;
  for (const node *n = v->producer; depth < MAX_DEPTH && view_sees_through(n);
       n = n->inputs.items[0]->producer) {
    path[depth++] = n;
  }
  for (; depth > 0; depth--) {
    view w = dense_view(g, path[depth - 1]->inputs.items[0]);
    int at = depth - 1;
    while (at >= 0 && through[path[at]->op](g, &w, path[at])) at--;
    if (at < 0 && (!dense || view_is_dense(g, &w))) return w;
  }
  return dense_view(g, v);
}

view view_strided(graph *g, const value *v) {
  return resolve(g, v, false);
}

view view_dense(graph *g, const value *v) {
  view w = resolve(g, v, true);
  if (!v) return w;
  /* Axes of size 1 get their row-major strides too. */
  view plain = dense_view(g, v);
  plain.base = w.base;
  plain.offset = w.offset;
  return plain;
}

bool view_is_channel_range(graph *g, const view *w) {
  if (w->rank < 1 || w->rank != w->base->rank) return false;
  const view whole = view_whole(g, w->base);
  const int last = w->rank - 1;
  for (int axis = 0; axis <= last; axis++) {
    if (axis < last && w->shape[axis] != whole.shape[axis]) return false;
    if (w->strides[axis] != whole.strides[axis] && (axis > 0 || w->shape[0] != 1)) return false;
  }
  return dims_are_static(INTS(w->offset, w->shape[last], whole.shape[last])) &&
         w->offset + w->shape[last] <= whole.shape[last];
}

view view_of_rows(graph *g, const value *v) {
  view w = view_strided(g, v);
  if (w.rank > 0 && w.shape[w.rank - 1] == 1) w.strides[w.rank - 1] = 1;
  return w.rank <= 0 || w.strides[w.rank - 1] == 1 ? w : view_dense(g, v);
}

bool view_constant(const view *w, tensor *out_tensor) {
  if (!w->base || !w->base->data || !dim_is_static(w->offset) ||
      !dims_are_static((int_list){w->rank, w->shape}) ||
      !dims_are_static((int_list){w->rank, w->strides})) {
    return false;
  }
  *out_tensor = (tensor){.type = w->base->type, .rank = w->rank};
  out_tensor->data = (char *)w->base->data + w->offset * type_bits(w->base->type) / 8;
  for (int axis = 0; axis < w->rank; axis++) {
    out_tensor->shape[axis] = w->shape[axis];
    out_tensor->strides[axis] = w->strides[axis];
  }
  return true;
}
