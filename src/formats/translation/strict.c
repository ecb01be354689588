/* Which operators have a long form, and the sizes for which it can be written. */
#include "formats/translation/strict.h"

#include <math.h>

#include "formats/translation/webnn.h"
#include "graph/lookup.h"
#include "graph/ops/classical.h"
#include "graph/ops/decoder.h"
#include "graph/ops/numerical.h"
#include "graph/ops/sampling.h"
#include "graph/ops/selection.h"
#include "graph/ops/strings.h"

/* Places are int32, and sorting takes twice their range. */
enum { MAX_INDEXED = 1 << 28 };

/* A prime length takes a square matrix. */
enum { MAX_PRIME_FACTOR = 2048 };

/* Rows of a matrix and times of a sequence, which take up to some twenty nodes each. */
enum { MAX_STEPS = 4096 };

static const char NOT_FIXED[] = "its sizes are not fixed";

static const char *limit_size(graph *g, const char *what, dim size, int most) {
  if (!dim_is_static(size)) return NOT_FIXED;
  if (size <= most) return NULL;
  return arena_format(g->memory, "%s is above the limit of %d", what, most);
}

static const char *sampling_obstacle(graph *g, const node *n) {
  const value *x = n->inputs.items[0];
  if (!dims_are_static((int_list){x->rank - 2, x->shape + 2})) return NOT_FIXED;
  if (!type_is_float(x->type) &&
      ((const grid_sample_options *)n->options)->mode != INTERPOLATE_NEAREST) {
    return "it interpolates integers";
  }
  double pixels = dim_is_static(x->shape[0]) ? (double)x->shape[0] : 1;
  for (int axis = 2; axis < x->rank; axis++) pixels *= (double)x->shape[axis] + 1;
  return limit_size(g, "its number of pixels", (dim)pixels, INT32_MAX);
}

static const char *region_obstacle(graph *g, const node *n) {
  const roi_pool_options *o = n->options;
  const value *x = n->inputs.items[0], *y = n->outputs.items[0];
  if (o->mode == REGION_MAX_OF_PIXELS) return "the size of its cells depends on data";
  if (o->samples == 0) return "its number of samples depends on data if sampling_ratio is 0";
  if (!value_is_static(x) || !value_is_static(y)) return NOT_FIXED;
  const double taken = 4 * (double)(o->samples * o->samples) * (double)value_count(g, y);
  const double pixels = (double)x->shape[0] * ((double)x->shape[2] + 1) * ((double)x->shape[3] + 1);
  return limit_size(g, "the number of pixels that it reads",
                    (dim)fmin(fmax(taken, pixels), INT32_MAX), MAX_INDEXED);
}

static const char *fourier_obstacle(graph *g, const node *n) {
  const value *x = n->inputs.items[0], *window = n->inputs.items[DFT_WINDOW];
  dim rest = window ? window->shape[0] : x->shape[x->rank - 2];
  const char *found = limit_size(g, "its length", rest, 1 << 22);
  if (found || !dim_is_static(x->shape[x->rank - 1])) return found ? found : NOT_FIXED;
  for (dim factor = 2; factor <= MAX_PRIME_FACTOR; factor++) {
    while (rest % factor == 0) rest /= factor;
  }
  return limit_size(g, "a prime factor of its length", rest, MAX_PRIME_FACTOR);
}

static const char *indexing_obstacle(graph *g, const node *n) {
  const char *found = NULL;
  for (int i = 0; !found && i < n->inputs.count + n->outputs.count; i++) {
    const value *v =
        i < n->inputs.count ? n->inputs.items[i] : n->outputs.items[i - n->inputs.count];
    found = limit_size(g, "its number of elements", value_count(g, v), MAX_INDEXED);
  }
  return found;
}

static const char *ranking_obstacle(graph *g, const node *n) {
  const top_k_options *o = n->options;
  if (!dim_is_static(o->k)) return NOT_FIXED;
  return limit_size(g, "its axis", n->inputs.items[0]->shape[o->axis], MAX_INDEXED);
}

static const char *running_obstacle(graph *g, const node *n) {
  const dim axis = ((const cumulative_sum_options *)n->options)->axis;
  return limit_size(g, "its axis", n->inputs.items[0]->shape[axis], INT32_MAX);
}

static const char *matrix_obstacle(graph *g, const node *n) {
  const value *x = n->inputs.items[0];
  return limit_size(g, "its number of rows", x->shape[x->rank - 1], MAX_STEPS);
}

static const char *attention_obstacle(graph *g, const node *n) {
  for (int i = 0; i < n->inputs.count; i++) {
    if (n->inputs.items[i] && !value_is_static(n->inputs.items[i])) return NOT_FIXED;
  }
  return limit_size(g, "its length", n->inputs.items[LINEAR_KEY]->shape[1], MAX_STEPS);
}

static const char *recurrent_obstacle(graph *g, const node *n) {
  return limit_size(g, "its number of steps", n->inputs.items[RNN_INPUT]->shape[0], MAX_STEPS);
}

static const char *forest_obstacle(graph *g, const node *n) {
  const value *votes = n->inputs.items[TREE_VOTES];
  dim leaves = 0;
  for (int64_t i = 0; i < votes->shape[0]; i++) leaves += !tree_vote_at(votes->data, i).more;
  return limit_size(g, "its number of leaves times that of targets",
                    dim_mul(g->dims, leaves, ((const tree_options *)n->options)->targets),
                    MAX_INDEXED);
}

static const char *lookup_obstacle(graph *g, const node *n) {
  const value *x = n->inputs.items[0];
  const dim keys = key_table_count(((const prepared_options *)n->options)->prepared);
  const dim count = value_is_static(x) ? value_count(g, x) : 1;
  if (x->type == WEFT_STRING) return "WebNN has no strings";
  return limit_size(g, "its number of elements times that of keys", dim_mul(g->dims, count, keys),
                    MAX_INDEXED);
}

/* WebNN's scatters replace, and want indices as large as the input off the axis. */
static bool is_other_scatter(const node *n) {
  const scatter_options *o = n->options;
  const value *x = n->inputs.items[0];
  bool plain = o->reduction == SCATTER_REPLACE;
  for (int axis = 0; n->op == OP_SCATTER_ELEMENTS && axis < x->rank; axis++) {
    const dim size = n->inputs.items[1]->shape[axis];
    plain &= axis == o->axis || size == x->shape[axis] || !dim_is_static(size);
  }
  return !plain;
}

static bool is_of_reals(const node *n) {
  return TYPE_BIT(n->inputs.items[0]->type) & TYPES_FLOAT;
}

typedef struct {
  op_id op; /* OP_COUNT for any */
  fold_function *rule;
  const char *(*obstacle)(graph *g, const node *n); /* NULL if any sizes will do */
  bool (*is_needed)(const node *n);                 /* NULL if it always is */
} long_form;

/* A node takes the first that it needs. */
static const long_form LONG_FORMS[] = {
    {OP_COUNT, translate_nibbles, NULL, moves_nibbles},
    {OP_CUMULATIVE_LOG_SUM_EXP, translate_composite, running_obstacle},
    {OP_CUMULATIVE_PRODUCT, translate_composite, running_obstacle},
    {OP_DEQUANTIZE_LINEAR, translate_dequantize, NULL, is_other_dequantize},
    {OP_DETERMINANT, translate_composite, matrix_obstacle},
    {OP_DFT, translate_composite, fourier_obstacle},
    {OP_GRID_SAMPLE, translate_composite, sampling_obstacle},
    {OP_GRU, translate_steps, recurrent_obstacle, needs_steps},
    {OP_INVERSE, translate_composite, matrix_obstacle},
    {OP_LINEAR_ATTENTION, translate_linear_attention, attention_obstacle},
    {OP_LOOKUP, translate_composite, lookup_obstacle},
    {OP_LSTM, translate_steps, recurrent_obstacle, needs_steps},
    {OP_MOD, translate_real_remainder, NULL, is_of_reals},
    {OP_QUANTIZE_LINEAR, translate_quantize, NULL, has_nonpositive_scale},
    {OP_REMAINDER, translate_real_remainder, NULL, is_of_reals},
    {OP_RNN, translate_steps, recurrent_obstacle, needs_steps},
    {OP_ROI_POOL, translate_regions, region_obstacle},
    {OP_SCATTER_ELEMENTS, translate_scatter, indexing_obstacle, is_other_scatter},
    {OP_SCATTER_ND, translate_masked_fill, NULL, fills_mask},
    {OP_SCATTER_ND, translate_scatter, indexing_obstacle, is_other_scatter},
    {OP_SLIDE_CACHE, translate_slide_cache, indexing_obstacle},
    {OP_TOP_K, translate_top_k, ranking_obstacle},
    {OP_TREE_ENSEMBLE, translate_composite, forest_obstacle},
};

static const long_form *find_form(const node *n) {
  for (int i = 0; i < COUNT_OF(LONG_FORMS); i++) {
    const long_form *form = &LONG_FORMS[i];
    if (form->op != n->op && form->op != OP_COUNT) continue;
    if (!form->is_needed || form->is_needed(n)) return form;
  }
  return NULL;
}

fold_function *strict_rule(const node *n) {
  const long_form *form = find_form(n);
  return form ? form->rule : NULL;
}

const char *strict_obstacle(graph *g, const node *n) {
  const long_form *form = find_form(n);
  const unsigned flags = op_get(n->op)->flags;
  if (!form) {
    if (n->op == OP_READ_DIMS) return "it takes sizes or positions from data";
    if (flags & OP_DEFINES_DIMS && !is_control_flow(n)) return "its result's size depends on data";
    if (flags & OP_RANDOM) return "WebNN has no random numbers";
    if (n->op == OP_RESIZE && resize_takes_data(n)) return "its scales or region come from data";
    return n->op == OP_DIMS || n->op == OP_RESIZE ? NOT_FIXED : NULL;
  }
  const bool is_forest = n->op == OP_TREE_ENSEMBLE; /* It may have no branches. */
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    const bool may_be_empty =
        is_forest ? i != TREE_INPUT && i != TREE_ROOTS : n->op == OP_SLIDE_CACHE && i == CACHE_PAST;
    if (v && !may_be_empty && value_count(g, v) == 0) return "an operand is empty";
  }
  return form->obstacle ? form->obstacle(g, n) : NULL;
}
