/* What transposes and reshapes do to axes. */
#ifndef WEFT_PASSES_AXES_H
#define WEFT_PASSES_AXES_H

#include "passes/rewrite.h"

/* A shape, a permutation or a set of axes, held by value. */
typedef struct {
  int count;
  dim items[MAX_RANK];
} axis_list;

static inline int_list as_ints(const axis_list *list) {
  return (int_list){list->count, list->items};
}

axis_list axes_copy(int_list items);

/* `shape` with sizes of 1 put in front, up to `rank`. */
axis_list axes_raised(int_list shape, int rank);

/* Item i is items[permutation[i]]. */
axis_list axes_permute(int_list items, int_list permutation);
axis_list axes_invert(int_list permutation);

/* The permutation that sorts `keys`, keeping equal ones in order. */
axis_list axes_sorting(int_list keys);
axis_list axes_sorted(int_list axes);

/* Whether `axes` are the last of `rank`, in any order. */
bool axes_are_trailing(int_list axes, int rank);

static inline int_list permutation_of(const node *transpose) {
  return ((const transpose_options *)transpose->options)->permutation;
}

/* Whether two transposes of a value of this shape put its elements in the same order. */
bool same_element_order(int_list shape, int_list a, int_list b);
bool keeps_element_order(int_list shape, int_list permutation);

/* Whether a transpose turns channels-last into channels-first. */
bool is_channels_first_order(int_list shape, int_list permutation);
bool moves_channels_first(const node *transpose);

enum { NORM_INPUT, NORM_SCALE, NORM_BIAS };

/* A layer or RMS normalisation applied to `x`, where `axes` stand for its own. They get sorted. */
value *normalize_over(graph *g, const node *norm, value *x, int_list axes);

/* 0 unless the division is provably exact. */
dim exact_quotient(graph *g, dim a, dim b);

/* The coarsest axes of which both sides of a reshape are merges, without those of size 1. */
typedef struct {
  axis_list sizes;
  axis_list from, to; /* for each, the axis of either side that it is a part of */
} factoring;

/* False if there are none, as from [6, 4] to [4, 6], or that cannot be proved. */
bool factor_shapes(graph *g, int_list from, int_list to, factoring *out_factoring);

/* A reshape of a transpose, as one transpose of the factors. */
typedef struct {
  value *source;
  factoring factors; /* in the result's order */
  axis_list places;  /* of each factor, in the source's order */
} shuffle;

bool match_shuffle(graph *g, const node *transpose, int_list shape, shuffle *out_shuffle);

/* The source, with an axis for each factor. */
value *shuffle_source(graph *g, const shuffle *s);

/* For an `operand` that broadcasts to `from`: one that broadcasts to `to`, and meets the same
 * elements after a reshape. NULL if that takes repeating its elements and not `may_repeat`. */
value *reshape_operand(graph *g, value *operand, int_list from, int_list to, bool may_repeat);

#endif
