/* The layers of decoders that have several results, in WebNN's operators. */
#include "formats/translation/strict.h"
#include "graph/decompose.h"
#include "graph/ops/decoder.h"

/* `x` [B, T, groups * size] as float32 [B, T, heads, 1, size]. Neighbouring heads share a group. */
static value *by_head(graph *g, value *x, dim heads, dim size) {
  const dim batch = x->shape[0], times = x->shape[1], groups = x->shape[2] / size;
  x = op_reshape(g, decompose_widened(g, x), INTS(batch, times, groups, 1, size));
  if (groups >= heads) return op_reshape(g, x, INTS(batch, times, heads, groups / heads, size));
  x = op_expand(g, x, INTS(batch, times, groups, heads / groups, size));
  return op_reshape(g, x, INTS(batch, times, heads, 1, size));
}

static value *at_time(graph *g, value *x, dim time) {
  return op_slice_axis(g, x, 1, time, 1);
}

bool translate_linear_attention(graph *g, const node *n, value **out_values) {
  value **in = n->inputs.items, *decay = in[LINEAR_DECAY], *rate = in[LINEAR_RATE];
  const dim *sizes = in[LINEAR_STATE]->shape, heads = sizes[1], times = in[LINEAR_KEY]->shape[1];
  const data_type type = in[LINEAR_STATE]->type;
  value *query = by_head(g, in[LINEAR_QUERY], heads, sizes[2]);
  value *key = by_head(g, in[LINEAR_KEY], heads, sizes[2]), *column = op_swap_axes(g, key, 3, 4);
  value *values = by_head(g, in[LINEAR_VALUE], heads, sizes[3]);
  value *state = op_unsqueeze(g, op_cast(g, in[LINEAR_STATE], key->type), 1);
  if (decay) decay = by_head(g, decay, heads, decay->shape[2] / heads);
  if (decay) decay = op_exp(g, op_swap_axes(g, decay, 3, 4));
  if (rate) rate = by_head(g, rate, heads, 1);
  value **results = ARENA_NEW(g->memory, value *, 2 * times);
  if (!results) return false;
  value **states = results + times;
  for (dim time = 0; time < times; time++) {
    value *change = at_time(g, values, time);
    if (decay) state = op_mul(g, state, at_time(g, decay, time));
    if (rate) {
      change = op_sub(g, change, op_matmul(g, at_time(g, key, time), state));
      change = op_mul(g, change, at_time(g, rate, time));
    }
    states[time] = state = op_add(g, state, op_mul(g, at_time(g, column, time), change));
    results[time] = op_matmul(g, at_time(g, query, time), state);
  }
  value *made[] = {op_concat(g, (value_list){(int)times, results}, 1), state, NULL};
  made[0] = mul_number(g, made[0], ((const linear_attention_options *)n->options)->scale);
  made[2] = op_concat(g, (value_list){(int)times, states}, 1);
  for (int i = 0; i < n->outputs.count && i < COUNT_OF(made); i++) {
    out_values[i] = op_cast(g, op_reshape(g, made[i], shape_of(n->outputs.items[i])), type);
  }
  return true;
}

/* A number for each batch, from 0 to `most`, as int32 [B, 1, 1, 1]. */
static value *bounded(graph *g, value *x, dim most) {
  return op_along_axis(g, op_cast(g, op_clamp(g, x, 0, (double)most), WEFT_INT32), 0, 4);
}

/* Both results are gathered from the cache, the rows and a row of zeros. */
bool translate_slide_cache(graph *g, const node *n, value **out_values) {
  value **in = n->inputs.items;
  const dim past = in[CACHE_PAST]->shape[CACHE_AXIS];
  const dim total = past + in[CACHE_ROWS]->shape[CACHE_AXIS];
  value *all = op_concat(g, VALUES(in[CACHE_PAST], in[CACHE_ROWS]), CACHE_AXIS);
  all = pad_axis(g, all, CACHE_AXIS, 0, 1, 0);
  value *start = bounded(g, in[CACHE_STARTS], past);
  for (int i = 0; i < 2; i++) {
    const value *result = n->outputs.items[i];
    value *row = op_unsqueeze(g, op_iota(g, WEFT_INT32, result->shape[CACHE_AXIS]), 1);
    if (i == 0) row = op_add(g, row, bounded(g, in[CACHE_DROPS], total));
    value *later =
        op_clamp(g, add_number(g, op_sub(g, row, start), (double)past), 0, (double)total);
    row = op_expand(g, op_where(g, op_lesser(g, row, start), row, later), shape_of(result));
    out_values[i] = graph_op(g, OP_GATHER_ELEMENTS, VALUES(all, row), &(axis_options){CACHE_AXIS});
  }
  return true;
}
