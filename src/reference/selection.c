/* topK, nonZero, unique and nonMaxSuppression. */
#include "graph/ops/selection.h"

#include "reference/family.h"

/* ---- Ranking ---- */

/* Items 0, 1, ... of a tensor, each a run of `length` elements, `stride` apart from `base`. */
typedef struct {
  const tensor *source;
  int64_t base, stride, length;
  bool descending;
} ranking;

/* Negative, 0 or positive. NaN is above every number, and equal to itself. */
static int compare_items(const ranking *r, int64_t a, int64_t b) {
  for (int64_t i = 0; i < r->length; i++) {
    int64_t at_a = r->base + a * r->stride + i, at_b = r->base + b * r->stride + i;
    if (r->source->type == WEFT_STRING) {
      const int order =
          strcmp(element_string(r->source->data, at_a), element_string(r->source->data, at_b));
      if (order != 0) return order;
      continue;
    }
    if (element_exceeds(r->source, at_a, at_b, true)) return 1;
    if (element_exceeds(r->source, at_b, at_a, true)) return -1;
  }
  return 0;
}

static bool comes_before(const ranking *r, int64_t a, int64_t b) {
  int order = compare_items(r, a, b);
  return order == 0 ? a < b : (order > 0) == r->descending;
}

/* Puts `item` at `place` or below it, in a heap whose root comes last. */
static void sift(const ranking *r, int64_t *heap, int64_t size, int64_t place, int64_t item) {
  for (int64_t child; (child = 2 * place + 1) < size; place = child) {
    if (child + 1 < size && comes_before(r, heap[child], heap[child + 1])) child++;
    if (!comes_before(r, item, heap[child])) break;
    heap[place] = heap[child];
  }
  heap[place] = item;
}

/* Brings the first `k` of `count` items to the front, in order, and loses the others. */
static void sort_first(const ranking *r, int64_t *items, int64_t count, int64_t k) {
  if (k == 0) return;
  for (int64_t i = k / 2; i-- > 0 && keeps_going(i);) sift(r, items, k, i, items[i]);
  for (int64_t i = k; i < count && keeps_going(i); i++) {
    if (comes_before(r, items[i], items[0])) sift(r, items, k, 0, items[i]);
  }
  while (--k > 0 && keeps_going(k)) {
    int64_t item = items[k];
    items[k] = items[0];
    sift(r, items, k, 0, item);
  }
}

static void number_items(int64_t *items, int64_t count) {
  for (int64_t i = 0; i < count; i++) items[i] = i;
}

static weft_status evaluate_top_k(reference_call *call) {
  const top_k_options *options = call->options;
  const tensor *in = &call->inputs[0], *values = &call->outputs[0];
  int64_t size = in->shape[options->axis];
  int64_t *items = reference_scratch(call, size, sizeof *items);
  TRY_ALLOC(items);
  tensor rows = without_axes(in, INTS(options->axis));
  tensor results = without_axes(values, INTS(options->axis));
  for (walk w = WALK(&rows, &results); !w.done; walk_next(&w)) {
    ranking r = {in, w.at[0], in->strides[options->axis], 1, options->largest};
    number_items(items, size);
    sort_first(&r, items, size, options->k);
    for (int64_t i = 0; i < options->k; i++) {
      int64_t to = w.at[1] + i * values->strides[options->axis];
      copy_element(values, to, in, r.base + items[i] * r.stride);
      set_int(&call->outputs[1], to, items[i]);
    }
  }
  return WEFT_OK;
}

static weft_status evaluate_non_zero(reference_call *call) {
  const tensor *in = &call->inputs[0];
  int64_t count = 0, found = 0;
  for (int64_t i = 0, total = tensor_count(in); i < total; i++) count += real_at(in, i) != 0;
  TRY(call->size_output(call, 0, 2, (int64_t[]){in->rank, count}));
  for (walk w = WALK(in); !w.done; walk_next(&w)) {
    if (real_at(in, w.at[0]) == 0) continue;
    for (int axis = 0; axis < in->rank; axis++) {
      set_int(&call->outputs[0], axis * count + found, w.index[axis]);
    }
    found++;
  }
  return WEFT_OK;
}

/* `scratch` has room for two numbers a slice. */
static weft_status evaluate_unique(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = call->outputs;
  int64_t size = in->shape[0], length = tensor_span(in, 1, in->rank), count = 0;
  int64_t *order = reference_scratch(call, size, 2 * sizeof *order);
  TRY_ALLOC(order);
  int64_t *first = order + size;
  ranking r = {in, 0, length, length};
  number_items(order, size);
  sort_first(&r, order, size, size);
  TRY(stop_check());
  for (int64_t i = 0; i < size; i++) {
    bool repeats = i > 0 && compare_items(&r, order[i - 1], order[i]) == 0;
    first[order[i]] = repeats ? first[order[i - 1]] : order[i];
    count += !repeats;
  }
  for (int i = 0; i < 3; i++) TRY(call->size_output(call, i, 1, i == 1 ? &size : &count));
  if (!((const unique_options *)call->options)->sorted) number_items(order, size);
  for (int64_t i = 0, groups = 0; i < size; i++) {
    int64_t item = order[i];
    bool opens = first[item] == item;
    int64_t group = opens ? groups++ : int_at(&out[1], first[item]);
    set_int(&out[0], group, first[item]);
    set_int(&out[1], item, group);
    set_int(&out[2], group, opens ? 1 : int_at(&out[2], group) + 1);
  }
  return WEFT_OK;
}

/* ---- Non-maximum suppression ----
 * It works in float32, as every other engine does, so that an overlap at the threshold falls on the
 * same side of it. */

typedef struct {
  float low[2], high[2];
} box;

static box read_box(const tensor *boxes, int64_t offset, bool centered) {
  box b;
  for (int i = 0; i < 2; i++) {
    float p = (float)real_at(boxes, offset + i), q = (float)real_at(boxes, offset + 2 + i);
    b.low[i] = centered ? p - q / 2 : fminf(p, q);
    b.high[i] = centered ? p + q / 2 : fmaxf(p, q);
  }
  return b;
}

static float area(const box *b) {
  return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

/* Whether the area of the intersection over that of the union is above `threshold`. */
static bool overlaps(const box *a, const box *b, float threshold) {
  box common;
  for (int i = 0; i < 2; i++) {
    common.low[i] = a->low[i] > b->low[i] ? a->low[i] : b->low[i];
    common.high[i] = a->high[i] < b->high[i] ? a->high[i] : b->high[i];
    if (!(common.low[i] < common.high[i])) return false;
  }
  return area(&common) / (area(a) + area(b) - area(&common)) > threshold;
}

/* Room for all of one class's boxes. */
typedef struct {
  int64_t *candidates;
  box *kept;
} suppression_memory;

/* `row` counts the classes of all batches. Stores the kept boxes' places in the scores, and gives
 * their number. */
static int64_t suppress_class(const reference_call *call, int64_t row, int64_t limit,
                              suppression_memory m, int64_t *out_places) {
  const tensor *scores = &call->inputs[1], *least = optional_input(call, SUPPRESSION_SCORE);
  int64_t size = scores->shape[2], batch = row / scores->shape[1], count = 0, kept = 0;
  float threshold = (float)real_at(&call->inputs[SUPPRESSION_OVERLAP], 0);
  bool centered = ((const suppression_options *)call->options)->centered;
  ranking r = {scores, row * size, 1, 1, true};
  for (int64_t i = 0; i < size; i++) {
    if (!least || real_at(scores, r.base + i) > real_at(least, 0)) m.candidates[count++] = i;
  }
  sort_first(&r, m.candidates, count, count);
  for (int64_t i = 0; i < count && kept < limit && keeps_going(i); i++) {
    box bounds = read_box(&call->inputs[0], (batch * size + m.candidates[i]) * 4, centered);
    int64_t rival = 0;
    while (rival < kept && !overlaps(&m.kept[rival], &bounds, threshold)) rival++;
    if (rival < kept) continue;
    m.kept[kept] = bounds;
    out_places[kept++] = r.base + m.candidates[i];
  }
  return kept;
}

static weft_status evaluate_suppression(reference_call *call) {
  const int64_t *shape = call->inputs[1].shape;
  int64_t limit = clamp_i64(int_at(&call->inputs[SUPPRESSION_LIMIT], 0), 0, shape[2]);
  int64_t rows = limit > 0 ? shape[0] * shape[1] : 0, size = rows > 0 ? shape[2] : 0, count = 0;
  int64_t bytes = (rows * limit + size) * (int64_t)sizeof(int64_t) + size * (int64_t)sizeof(box);
  int64_t *places = reference_scratch(call, bytes, 1);
  TRY_ALLOC(places);
  suppression_memory m = {places + rows * limit, (box *)(places + rows * limit + size)};
  for (int64_t row = 0; row < rows && !stop_requested(); row++) {
    count += suppress_class(call, row, limit, m, places + count);
  }
  TRY(call->size_output(call, 0, 2, (int64_t[]){count, 3}));
  for (int64_t i = 0; i < count; i++) {
    set_int(&call->outputs[0], 3 * i, places[i] / size / shape[1]);
    set_int(&call->outputs[0], 3 * i + 1, places[i] / size % shape[1]);
    set_int(&call->outputs[0], 3 * i + 2, places[i] % size);
  }
  return WEFT_OK;
}

evaluator *selection_evaluator(op_id op) {
  switch (op) {
  case OP_TOP_K:
    return evaluate_top_k;
  case OP_NON_ZERO:
    return evaluate_non_zero;
  case OP_UNIQUE:
    return evaluate_unique;
  case OP_NON_MAX_SUPPRESSION:
    return evaluate_suppression;
  default:
    return NULL;
  }
}
