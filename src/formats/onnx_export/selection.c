/* Writing the operators that pick elements by their values. */
#include "graph/ops/selection.h"

#include "formats/onnx_export/writer.h"

static void write_top_k(onnx_writer *w, const node *n) {
  const top_k_options *o = n->options;
  const char *input = operand(w, 0);
  finish(w, NAMES(input, dims_vector(w, INTS(o->k))),
         ATTRIBUTES(INT_ATTRIBUTE("axis", o->axis), INT_ATTRIBUTE("largest", o->largest)));
}

static void write_non_zero(onnx_writer *w, const node *n) {
  const char *input = emit_cast(w, operand(w, 0), n->inputs.items[0]->type, WEFT_BOOL);
  finish(w, NAMES(input), NO_ATTRIBUTES);
}

/* Unique gives the elements themselves first. */
static void write_unique(onnx_writer *w, const node *n) {
  const char *input = operand(w, 0), **out = names_of(w, n->outputs).items;
  if (!out) return;
  attribute_list attributes =
      ATTRIBUTES(INT_ATTRIBUTE("axis", 0),
                 INT_ATTRIBUTE("sorted", ((const unique_options *)n->options)->sorted));
  encode_end(w->body,
             begin_node(w, "Unique", NAMES(input),
                        NAMES(fresh_name(w, "distinct"), out[0], out[1], out[2]), attributes));
}

static void write_suppression(onnx_writer *w, const node *n) {
  name_list inputs = names_of(w, n->inputs);
  for (int i = 0; i < inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (v)
      inputs.items[i] = emit_cast(w, inputs.items[i], v->type,
                                  i == SUPPRESSION_LIMIT ? WEFT_INT64 : WEFT_FLOAT32);
  }
  finish(w, inputs,
         ATTRIBUTES(INT_ATTRIBUTE("center_point_box",
                                  ((const suppression_options *)n->options)->centered)));
}

static void write_warping(onnx_writer *w, const node *n) {
  const char *costs = emit_cast(w, operand(w, 0), n->inputs.items[0]->type, WEFT_FLOAT32);
  finish_microsoft(w, "DynamicTimeWarping", NAMES(costs), NO_ATTRIBUTES);
}

const export_def selection_exports[] = {
    {OP_TOP_K, "TopK", EXPORT_SIGNED | TYPE_BIT(WEFT_UINT64), write_top_k},
    {OP_NON_ZERO, "NonZero", 0, write_non_zero},
    {OP_UNIQUE, "Unique", EXPORT_REALS | TYPE_BIT(WEFT_INT64), write_unique},
    {OP_NON_MAX_SUPPRESSION, "NonMaxSuppression", 0, write_suppression},
    {OP_TIME_WARPING, "DynamicTimeWarping", 0, write_warping},
    {OP_COUNT},
};
