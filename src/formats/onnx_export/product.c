/* Writing matrix products. */
#include "formats/onnx_export/writer.h"

static void write_gemm(onnx_writer *w, const node *n) {
  const gemm_options *o = n->options;
  finish(
      w, names_of(w, n->inputs),
      ATTRIBUTES(REAL_ATTRIBUTE("alpha", o->alpha), REAL_ATTRIBUTE("beta", o->beta),
                 INT_ATTRIBUTE("transA", o->a_transpose), INT_ATTRIBUTE("transB", o->b_transpose)));
}

/* An operand less its zero point, in int32. */
static const char *centred(onnx_writer *w, const node *n, int index) {
  data_type type = n->inputs.items[index]->type;
  const char *wide = emit_cast(w, operand(w, index), type, WEFT_INT32);
  if (!n->inputs.items[index + 2]) return wide;
  const char *zero_point = emit_cast(w, operand(w, index + 2), type, WEFT_INT32);
  return emit(w, "Sub", NAMES(wide, zero_point), NO_ATTRIBUTES);
}

/* Runtimes take one zero point for `a`, and one or one a column for `b`. */
static void write_matmul_integer(onnx_writer *w, const node *n) {
  const value *a_zero = n->inputs.items[2], *b_zero = n->inputs.items[3];
  dim a_count = a_zero ? value_count(w->graph, a_zero) : 1;
  dim b_count = b_zero ? value_count(w->graph, b_zero) : 1;
  bool by_column =
      b_count != 1 && n->inputs.items[1]->rank == 2 && b_zero->shape[b_zero->rank - 1] == b_count;
  if (!type_is_byte(n->inputs.items[0]->type)) {
    const char *a = operand(w, 0), *b = operand(w, 1);
    finish_as(w, "MatMul", NAMES(a, b), NO_ATTRIBUTES);
  } else if (a_count == 1 && (b_count == 1 || by_column)) {
    const char *a = operand(w, 0), *b = operand(w, 1), *a_scalar = reshaped(w, a_zero, NO_INTS);
    finish(w, NAMES(a, b, a_scalar, reshaped(w, b_zero, (int_list){by_column, &b_count})),
           NO_ATTRIBUTES);
  } else {
    const char *a = centred(w, n, 0), *b = centred(w, n, 1);
    finish_as(w, "MatMul", NAMES(a, b), NO_ATTRIBUTES);
  }
}

const export_def product_exports[] = {
    {OP_MATMUL, "MatMul", EXPORT_REALS, write_matmul},
    {OP_GEMM, "Gemm", EXPORT_REALS, write_gemm},
    {OP_MATMUL_INTEGER, "MatMulInteger", 0, write_matmul_integer},
    {OP_COUNT},
};
