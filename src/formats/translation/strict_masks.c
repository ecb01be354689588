/* `x[mask] = c`, which PyTorch writes as a scatter to the mask's nonZero, as a where. */
#include "formats/translation/strict.h"

static value *unchecked(value *v) {
  return value_made_by(v, OP_CHECK) ? v->producer->inputs.items[0] : v;
}

/* The value whose nonzero places are the scatter's indices, if it has the leading sizes of the
 * scatter's input; else NULL. */
static value *find_mask(const node *n) {
  const node *transpose = value_made_by(unchecked(n->inputs.items[1]), OP_TRANSPOSE);
  const node *search = transpose ? value_made_by(transpose->inputs.items[0], OP_NON_ZERO) : NULL;
  if (!search || ((const transpose_options *)transpose->options)->permutation.items[0] != 1) {
    return NULL;
  }
  value *mask = search->inputs.items[0], leading = *n->inputs.items[0];
  leading.rank = mask->rank;
  return mask->rank > 0 && value_same_shape(mask, &leading) ? mask : NULL;
}

/* The one element that all the updates repeat, or NULL. */
static value *find_fill(const node *n) {
  value *v = n->inputs.items[2];
  while (!all_equal(shape_of(v), 1)) {
    if (!value_made_by(v, OP_RESHAPE) && !value_made_by(v, OP_EXPAND)) return NULL;
    v = v->producer->inputs.items[0];
  }
  return v;
}

bool fills_mask(const node *n) {
  return ((const scatter_options *)n->options)->reduction == SCATTER_REPLACE && find_mask(n) &&
         find_fill(n);
}

bool translate_masked_fill(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0], *mask = op_cast(g, find_mask(n), WEFT_BOOL);
  for (int axis = mask->rank; axis < x->rank; axis++) mask = op_unsqueeze(g, mask, axis);
  return replace_with(out_values, op_where(g, mask, op_reshape(g, find_fill(n), NO_INTS), x));
}
