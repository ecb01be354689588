/* Einsum, as transposes and matrix products taken from left to right. */
#include <string.h>

#include "formats/onnx/operators/compose.h"

/* Labels 0 to MAX_RANK - 1 are the axes under an ellipsis, aligned at their ends. The letters
 * follow in ASCII's order, which is that of an implicit output. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LABEL_COUNT = MAX_RANK + sizeof letters - 1 };

typedef uint64_t label_set;
_Static_assert(LABEL_COUNT <= 64, "a label_set has a bit for each label");
#define ELLIPSIS_LABELS (((label_set)1 << MAX_RANK) - 1)

typedef struct {
  value *tensor;
  dim_list labels;
} term;

static label_set set_of(const dim_list *labels) {
  label_set set = 0;
  for (int i = 0; i < labels->count; i++) set |= (label_set)1 << labels->items[i];
  return set;
}

/* Those of `labels` that are in `set`, in their order. */
static dim_list among(const dim_list *labels, label_set set) {
  dim_list kept = {0};
  for (int i = 0; i < labels->count; i++) {
    if (set >> labels->items[i] & 1) list_add(&kept, labels->items[i]);
  }
  return kept;
}

static int axis_of(const dim_list *labels, dim label) {
  int axis = 0;
  while (axis < labels->count && labels->items[axis] != label) axis++;
  return axis;
}

static int count_letters(const char *subscripts, size_t length) {
  int count = 0;
  for (size_t i = 0; i < length && count <= MAX_RANK; i++)
    count += !!strchr(letters, subscripts[i]);
  return count;
}

/* One operand's or the output's subscripts, in which an ellipsis stands for `spread` axes. */
static dim_list parse_labels(graph *g, const char *subscripts, size_t length, int spread) {
  dim_list labels = {0};
  for (size_t i = 0; i < length; i++) {
    const char *letter = strchr(letters, subscripts[i]);
    if (letter) {
      list_add(&labels, MAX_RANK + (letter - letters));
    } else if (spread >= 0 && !strncmp(subscripts + i, "...", 3)) {
      for (int k = MAX_RANK - spread; k < MAX_RANK; k++) list_add(&labels, k);
      i += 2;
      spread = -1;
    } else if (subscripts[i] != ' ') {
      graph_fail(g, WEFT_TYPE_ERROR, "'%.*s' is not a valid part of the equation here", (int)length,
                 subscripts);
    }
  }
  return labels;
}

/* Takes the diagonal wherever a label repeats. */
static void take_diagonals(graph *g, term *t) {
  for (int axis = t->labels.count - 1; axis > 0 && !graph_failed(g); axis--) {
    int first = axis_of(&t->labels, t->labels.items[axis]);
    if (first == axis) continue;
    value *x = t->tensor;
    dim size =
        graph_require_equal(g, x->shape[axis], x->shape[first], "the size of a repeated label");
    x = merge_axes(g, move_axis(g, x, axis, first + 1), first, first + 2);
    t->tensor = op_gather(g, x, index_range(g, 0, dim_add(g->dims, size, 1), size), first);
    t->labels.count--;
    memmove(&t->labels.items[axis], &t->labels.items[axis + 1],
            (size_t)(t->labels.count - axis) * sizeof(dim));
  }
}

static term sum_all_but(graph *g, term t, label_set kept) {
  dim_list axes = {0};
  for (int i = 0; i < t.labels.count; i++) {
    if (!(kept >> t.labels.items[i] & 1)) list_add(&axes, i);
  }
  if (axes.count) t.tensor = op_reduce(g, OP_REDUCE_SUM, t.tensor, LIST(axes), false);
  return (term){t.tensor, among(&t.labels, kept)};
}

/* The term's tensor with its axes in the order of `labels`. */
static value *arrange(graph *g, const term *t, const dim_list *labels) {
  dim_list permutation = {0};
  for (int i = 0; i < labels->count; i++)
    list_add(&permutation, axis_of(&t->labels, labels->items[i]));
  return op_transpose(g, t->tensor, LIST(permutation));
}

static dim_list joined(dim_list first, dim_list second, dim_list third) {
  list_extend(&first, LIST(second));
  list_extend(&first, LIST(third));
  return first;
}

/* The product of two terms, summed over the labels that are not `needed` later. */
static term contract(graph *g, term left, term right, label_set needed) {
  left = sum_all_but(g, left, needed | set_of(&right.labels));
  right = sum_all_but(g, right, needed | set_of(&left.labels));
  label_set shared = set_of(&left.labels) & set_of(&right.labels);
  dim_list batch = among(&left.labels, shared & needed),
           inner = among(&left.labels, shared & ~needed);
  dim_list rows = among(&left.labels, ~shared), columns = among(&right.labels, ~shared);
  dim_list left_order = joined(batch, rows, inner), right_order = joined(batch, inner, columns);
  value *a = arrange(g, &left, &left_order), *b = arrange(g, &right, &right_order);
  if (graph_failed(g)) return left;

  /* A summed label may have size 1 on one side. */
  dim_list a_shape = list_from(shape_of(a)), b_shape = list_from(shape_of(b));
  int at = batch.count, split = at + rows.count;
  for (int i = 0; i < inner.count; i++) {
    a_shape.items[split + i] = b_shape.items[at + i] =
        graph_broadcast(g, a->shape[split + i], b->shape[at + i], "the size of a label");
  }
  value *p = merge_axes(g, op_expand(g, a, LIST(a_shape)), split, a->rank);
  value *q = merge_axes(g, op_expand(g, b, LIST(b_shape)), at + inner.count, b->rank);
  p = merge_axes(g, p, at, split);
  q = merge_axes(g, q, at, at + inner.count);
  value *y = inner.count ? matrix_product(g, p, q) : op_mul(g, p, q);
  y = reshape_axes(g, y, at + 1, at + 2, sizes_of(b, at + inner.count, b->rank));
  return (term){reshape_axes(g, y, at, at + 1, sizes_of(a, at, split)),
                joined(batch, rows, columns)};
}

/* Labels the operands, and gives the output's labels. */
static dim_list parse_equation(graph *g, const char *equation, value_list operands, term *terms) {
  label_set seen = 0, repeated = 0;
  const char *next = equation;
  for (int i = 0; i < operands.count && !graph_failed(g); i++) {
    size_t length = strcspn(next, ",-");
    value *x = operands.items[i];
    terms[i] = (term){x, parse_labels(g, next, length, x->rank - count_letters(next, length))};
    next += length;
    if (terms[i].labels.count != x->rank || (*next == ',') != (i + 1 < operands.count)) {
      graph_fail(g, WEFT_TYPE_ERROR, "the equation '%s' does not fit input %d of %d, of rank %d",
                 equation, i, operands.count, x->rank);
    }
    next += *next == ',';
    for (int k = 0; k < terms[i].labels.count; k++) {
      repeated |= seen & (label_set)1 << terms[i].labels.items[k];
      seen |= (label_set)1 << terms[i].labels.items[k];
    }
  }
  dim_list output = {0};
  if (!strncmp(next, "->", 2)) {
    output =
        parse_labels(g, next + 2, strlen(next + 2), __builtin_popcountll(seen & ELLIPSIS_LABELS));
  }
  for (int label = 0; !*next && label < LABEL_COUNT; label++) {
    if ((seen & (~repeated | ELLIPSIS_LABELS)) >> label & 1) list_add(&output, label);
  }
  if ((*next && next[1] != '>') || __builtin_popcountll(set_of(&output) & seen) != output.count) {
    graph_fail(g, WEFT_TYPE_ERROR, "the output of the equation '%s' is not valid", equation);
  }
  return output;
}

static void import_einsum(onnx_node *n) {
  graph *g = n->graph;
  value_list operands = onnx_inputs(n);
  onnx_require_attribute(n, "equation");
  const attribute_proto *equation = onnx_attribute(n, "equation", ONNX_STRING);
  term *terms = onnx_alloc(n, operands.count, sizeof *terms);
  label_set *needed = onnx_alloc(n, operands.count, sizeof *needed); /* after each operand */
  if (graph_failed(g)) return;
  dim_list output = parse_equation(g, equation->string, operands, terms);
  for (int i = operands.count - 1; i >= 0; i--) {
    take_diagonals(g, &terms[i]);
    needed[i] =
        i + 1 < operands.count ? needed[i + 1] | set_of(&terms[i + 1].labels) : set_of(&output);
  }
  term result = terms[0];
  for (int i = 1; i < operands.count && !graph_failed(g); i++) {
    result = contract(g, result, terms[i], needed[i]);
  }
  result = sum_all_but(g, result, set_of(&output));
  onnx_set_output(n, 0, arrange(g, &result, &output));
}

const onnx_operator onnx_einsum_operators[] = {
    {"Einsum", import_einsum, 12, .widen = true},
    {0},
};
