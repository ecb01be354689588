/* Writing linearAttention as one node, and slideCache in parts. */
#include "graph/ops/decoder.h"

#include "formats/onnx_export/writer.h"
#include "graph/compose.h"

/* The first opset whose LinearAttention gives the state after each token. */
enum { STATES_OPSET = 29 };

static bool refuse_dynamic_heads(graph *g, const node *n, value **out_values) {
  (void)out_values;
  value *const *in = n->inputs.items;
  const dim *state = in[LINEAR_STATE]->shape;
  int_list sizes = INTS(state[1], state[2], in[LINEAR_QUERY]->shape[2], in[LINEAR_KEY]->shape[2]);
  return !dims_are_static(sizes) && refuse_export(g, n, "the number of heads is dynamic");
}

/* ONNX Runtime's operator needs no late opset, so it is written unless the node gives all states.
 */
static void write_linear_attention(onnx_writer *w, const node *n) {
  static const char *const rules[2][2] = {{"linear", "delta"}, {"gated", "gated_delta"}};
  const linear_attention_options *o = n->options;
  value *const *in = n->inputs.items;
  const dim heads = in[LINEAR_STATE]->shape[1], depth = in[LINEAR_STATE]->shape[2];
  const dim keys = o->gives_states ? in[LINEAR_KEY]->shape[2] / depth : heads;
  size_t begun = begin_node(
      w, "LinearAttention", names_of(w, n->inputs), names_of(w, n->outputs),
      ATTRIBUTES(INT_ATTRIBUTE("q_num_heads", in[LINEAR_QUERY]->shape[2] / depth),
                 INT_ATTRIBUTE("kv_num_heads", keys),
                 INT_ATTRIBUTE(keys != heads ? "v_num_heads" : NULL, heads),
                 REAL_ATTRIBUTE("scale", o->scale),
                 STRING_ATTRIBUTE("update_rule",
                                  rules[in[LINEAR_DECAY] != NULL][in[LINEAR_RATE] != NULL])));
  if (o->gives_states) {
    need_opset(w, STATES_OPSET);
  } else {
    encode_string(w->body, NODE_DOMAIN, MICROSOFT_DOMAIN);
    w->uses_microsoft = true;
  }
  encode_end(w->body, begun);
}

static value *clamp_row(graph *g, value *row, dim most) {
  row = op_max(g, row, graph_scalar(g, WEFT_INT64, 0));
  return op_min(g, row, op_dims(g, WEFT_INT64, NO_INTS, &most));
}

/* The whole run of rows is written out, and both results are taken from it. */
static bool translate_slide_cache(graph *g, const node *n, value **out_values) {
  const slide_cache_options *o = n->options;
  value *const *in = n->inputs.items;
  dim past = in[CACHE_PAST]->shape[CACHE_AXIS];
  dim filled = dim_add(g->dims, past, in[CACHE_ROWS]->shape[CACHE_AXIS]);
  write_cache_options room = {dim_max(g->dims, dim_add(g->dims, filled, o->length), o->staged)};
  value *run =
      graph_op(g, OP_WRITE_CACHE,
               VALUES(in[CACHE_PAST], in[CACHE_ROWS], clamp_row(g, in[CACHE_STARTS], past)), &room);
  value *kept = op_add(g, op_along_axis(g, clamp_row(g, in[CACHE_DROPS], filled), 0, 4),
                       op_unsqueeze(g, op_iota(g, WEFT_INT64, o->length), 1));
  kept = op_expand(g, kept, shape_of(n->outputs.items[0]));
  out_values[0] = graph_op(g, OP_GATHER_ELEMENTS, VALUES(run, kept), &(axis_options){CACHE_AXIS});
  out_values[1] = op_slice_axis(g, run, CACHE_AXIS, 0, o->staged);
  return true;
}

const export_def decoder_exports[] = {
    {OP_LINEAR_ATTENTION, "LinearAttention", TYPES_FLOAT, write_linear_attention,
     refuse_dynamic_heads},
    {OP_SLIDE_CACHE, .translate = translate_slide_cache},
    {OP_COUNT},
};
