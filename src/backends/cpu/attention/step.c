/* The step for attention, and its choice between the two ways of running it. */
#include <math.h>
#include "backends/cpu/attention/attention.h"
#include "backends/cpu/common/families.h"
#include "graph/ops/movement.h"

/* No more queries than this, as when decoding, would leave most of a vector empty. */
enum { FEW_QUERIES = 4 };

static weft_status bind(step_call *call) {
  attention_state *s = call->state;
  const int64_t *size = call->outputs[0].shape;
  s->keys = call->inputs[ATTENTION_KEY].shape[POSITION];
  s->depth = call->inputs[ATTENTION_KEY].shape[FEATURE];
  s->features = size[FEATURE];
  for (int i = 0; i <= ATTENTION_KEEP; i++) {
    const tensor *t = &call->inputs[i];
    int64_t scores[] = {size[BATCH], size[HEAD], size[POSITION], s->keys};
    s->operands[i] =
        tensor_present(t) ? tensor_broadcast(t, 4, i >= ATTENTION_BIAS ? scores : t->shape) : *t;
  }
  call->flops = 2.0 * (double)tensor_span(&call->outputs[0], 0, 3) * (double)s->keys *
                (double)(s->depth + s->features);
  s->finish = NULL;
  s->looks_for_stop = false;
  bool dense_keys = s->depth <= 1 || s->operands[ATTENTION_KEY].strides[FEATURE] == 1;
  (size[POSITION] <= FEW_QUERIES && dense_keys ? attention_bind_rows : attention_bind_tiles)(call);
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  const attention_state *s = call->state;
  (s->looks_for_stop ? cpu_for_long_ranges : cpu_for_ranges)(call, s->items, s->item_cycles,
                                                             s->run_items, call);
  if (s->finish) s->finish(call);
  return WEFT_OK;
}

static const step_kind attention_kind = {
    .name = "attention",
    .strided_inputs = 1 << ATTENTION_KEY | 1 << ATTENTION_VALUE,
    .reduces_strided_inputs = true,
    .state_size = sizeof(attention_state),
    .bind = bind,
    .run = run};

/* The attention whose heads transpose `n` puts back together, if nothing else uses it. */
static const node *attention_behind(const node *n) {
  if (n->op != OP_TRANSPOSE) return NULL;
  const value *v = n->inputs.items[0];
  const node *attention = value_made_by(v, OP_ATTENTION);
  const transpose_options *o = n->options;
  return attention && v->uses == 1 && o->permutation.items[FEATURE] == FEATURE ? attention : NULL;
}

bool cpu_lower_attention(lowering *l, const node *n) {
  graph *g = l->graph;
  const node *attention = n->op == OP_ATTENTION ? n : attention_behind(n);
  if (!attention || n->outputs.items[0]->type != WEFT_FLOAT32) return false;
  value *const *inputs = attention->inputs.items;
  if (inputs[ATTENTION_KEEP] && type_bits(inputs[ATTENTION_KEEP]->type) != 8) return false;
  step *s = lowering_add_step(l, &attention_kind, attention, ATTENTION_SINK + 1, 1, 0);
  if (!s) return true;
  for (int i = 0; i <= ATTENTION_KEEP; i++) {
    bool rows = i == ATTENTION_QUERY || i == ATTENTION_VALUE;
    s->inputs[i] = (rows ? view_of_rows : view_strided)(g, inputs[i]);
  }
  s->inputs[ATTENTION_SINK] = view_dense(g, inputs[ATTENTION_SINK]);
  s->outputs[0] = view_whole(g, n->outputs.items[0]);
  if (n == attention) return true;
  dim inverse[4];
  for (int axis = 0; axis < 4; axis++) {
    inverse[((const transpose_options *)n->options)->permutation.items[axis]] = axis;
  }
  view_transpose(&s->outputs[0], (int_list){4, inverse});
  return true;
}
