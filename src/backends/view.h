/* Seeing through data movement: where a value's elements lie inside another, dense value. */
#ifndef WEFT_BACKENDS_VIEW_H
#define WEFT_BACKENDS_VIEW_H

#include "graph/graph.h"

typedef struct {
  const value *base; /* NULL for an absent operand */
  int rank;
  dim shape[MAX_RANK];
  dim strides[MAX_RANK], offset; /* in elements of `base` */
} view;

/* `v` itself, dense. `v` may be NULL. */
view view_whole(graph *g, const value *v);

/* `v` inside the earliest value that it is provably a transpose, slice, expand, reverse or reshape
 * of. */
view view_strided(graph *g, const value *v);

/* The same, but only as far back as the view stays dense. */
view view_dense(graph *g, const value *v);

/* `v` where it lies if its last axis is dense there, else a dense copy. */
view view_of_rows(graph *g, const value *v);

/* Whether `n`, which may be NULL, only gives another view of its input. */
bool view_sees_through(const node *n);

bool view_is_dense(graph *g, const view *w);

/* Whether `w` starts where its base does, and has as many elements. */
bool view_covers_base(graph *g, const view *w);

/* Whether `w` is its base, or a slice of it on the last axis at a fixed place. */
bool view_is_channel_range(graph *g, const view *w);

/* Whether the two have one shape, and each element at the same place in its base. It adds nothing
 * to the graph, so it may be called on a plan that is in use. */
bool view_same_layout(const view *a, const view *b);

/* Gives `w` another shape with the same elements, if that provably needs no copy. */
bool view_reshape(graph *g, view *w, int_list shape);

/* Axis i becomes the old axis permutation[i]. */
void view_transpose(view *w, int_list permutation);

/* Whether the view is of a constant and has no symbolic part; it is then stored as a tensor, whose
 * data may be unaligned. */
bool view_constant(const view *w, tensor *out_tensor);

#endif
