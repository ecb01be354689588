/* Writing Fourier transforms, linear algebra, running products, bit casts and random numbers. */
#include "graph/ops/numerical.h"

#include "formats/onnx_export/writer.h"

/* DFT wants a batch axis. */
static bool translate_dft(graph *g, const node *n, value **out_values) {
  value *x = n->inputs.items[0];
  if (x->rank > 2) return false;
  return replace_with(
      out_values, op_squeeze(g, graph_op(g, n->op, VALUES(op_unsqueeze(g, x, 0)), n->options), 0));
}

static void write_dft(onnx_writer *w, const node *n) {
  const dft_options *o = n->options;
  const char *input = operand(w, 0);
  if (n->inputs.count > DFT_WINDOW && n->inputs.items[DFT_WINDOW]) {
    const char *window = operand(w, DFT_WINDOW);
    finish_as(w, "STFT", NAMES(input, dim_scalar(w, o->step), window),
              ATTRIBUTES(INT_ATTRIBUTE("onesided", o->one_sided)));
    return;
  }
  finish(w, NAMES(input, "", dim_scalar(w, n->inputs.items[0]->rank - 2)),
         ATTRIBUTES(INT_ATTRIBUTE("inverse", o->inverse), INT_ATTRIBUTE("onesided", o->one_sided)));
}

static void write_inverse(onnx_writer *w, const node *n) {
  finish_microsoft(w, "Inverse", names_of(w, n->inputs), NO_ATTRIBUTES);
}

static void write_cumulative_product(onnx_writer *w, const node *n) {
  need_opset(w, 26);
  export_find(OP_CUMULATIVE_SUM)->write(w, n);
}

static bool translate_log_sum_exp(graph *g, const node *n, value **out_values) {
  (void)out_values;
  const cumulative_sum_options *o = n->options;
  return (o->exclusive || o->reversed) && refuse_export(g, n, "it is exclusive or reversed");
}

static void write_log_sum_exp(onnx_writer *w, const node *n) {
  need_opset(w, 29);
  finish(w, NAMES(operand(w, 0)),
         ATTRIBUTES(INT_ATTRIBUTE("axis", ((const cumulative_sum_options *)n->options)->axis)));
}

static void write_bit_cast(onnx_writer *w, const node *n) {
  need_opset(w, 26);
  finish(w, NAMES(operand(w, 0)),
         ATTRIBUTES(INT_ATTRIBUTE("to", onnx_type_code(n->outputs.items[0]->type))));
}

static void write_random(onnx_writer *w, const node *n) {
  const random_options *o = n->options;
  data_type type = EXPORT_REALS & TYPE_BIT(o->type) ? o->type : WEFT_FLOAT32;
  const char *like = emit(w, "ConstantOfShape", NAMES(dims_vector(w, o->shape)), NO_ATTRIBUTES);
  const char *drawn = emit(w, o->normal ? "RandomNormalLike" : "RandomUniformLike", NAMES(like),
                           ATTRIBUTES(INT_ATTRIBUTE("dtype", onnx_type_code(type)),
                                      REAL_ATTRIBUTE(o->seed.kind != NUMBER_ABSENT ? "seed" : NULL,
                                                     number_real(o->seed, 0))));
  finish_cast(w, drawn, type);
}

const export_def numerical_exports[] = {
    {OP_DFT, "DFT", EXPORT_REALS, write_dft, translate_dft},
    {OP_DETERMINANT, "Det", EXPORT_REALS},
    {OP_INVERSE, "Inverse", EXPORT_REALS, write_inverse},
    {OP_CUMULATIVE_PRODUCT, "CumProd", EXPORT_WIDE, write_cumulative_product},
    {OP_CUMULATIVE_LOG_SUM_EXP, "LogCumSumExp", EXPORT_REALS, write_log_sum_exp,
     translate_log_sum_exp},
    {OP_BIT_CAST, "BitCast", 0, write_bit_cast},
    {OP_RANDOM_NUMBERS, NULL, 0, write_random},
    {OP_COUNT},
};
