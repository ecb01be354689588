/* Writing reductions and running sums. */
#include "formats/onnx_export/writer.h"

/* Runtimes disagree on what reducing no axes does, so it becomes reducing a new one. */
static bool translate_no_axes(graph *g, const node *n, value **out_values) {
  if (((const reduce_options *)n->options)->axes.count > 0) return false;
  value *x = op_unsqueeze(g, n->inputs.items[0], 0);
  return replace_with(out_values, op_reduce(g, n->op, x, INTS(0), false));
}

static void write_reduce(onnx_writer *w, const node *n) {
  const reduce_options *o = n->options;
  const char *input = operand(w, 0);
  finish(w, NAMES(input, dims_vector(w, o->axes)),
         ATTRIBUTES(INT_ATTRIBUTE("keepdims", o->keep_dimensions)));
}

static bool translate_narrow_arg(graph *g, const node *n, value **out_values) {
  arg_options options = *(const arg_options *)n->options;
  if (options.output_type == WEFT_INT64) return false;
  options.output_type = WEFT_INT64;
  return rebuild(g, n, n->inputs, &options, out_values);
}

static void write_arg(onnx_writer *w, const node *n) {
  const arg_options *o = n->options;
  finish(w, NAMES(operand(w, 0)),
         ATTRIBUTES(INT_ATTRIBUTE("axis", o->axis), INT_ATTRIBUTE("keepdims", o->keep_dimensions),
                    INT_ATTRIBUTE("select_last_index", o->select_last)));
}

static void write_cumulative_sum(onnx_writer *w, const node *n) {
  const cumulative_sum_options *o = n->options;
  const char *input = operand(w, 0);
  finish(
      w, NAMES(input, dim_scalar(w, o->axis)),
      ATTRIBUTES(INT_ATTRIBUTE("exclusive", o->exclusive), INT_ATTRIBUTE("reverse", o->reversed)));
}

/* Sums and products of uint64 wrap as those of int64 do, but its order is its own. */
#define ORDERED (EXPORT_SIGNED | EXPORT_BYTES | TYPE_BIT(WEFT_UINT64))
#define REDUCE(op, name, types) \
  { op, name, types, write_reduce, translate_no_axes }

const export_def reduction_exports[] = {
    REDUCE(OP_REDUCE_L1, "ReduceL1", EXPORT_SIGNED | TYPE_BIT(WEFT_UINT64)),
    REDUCE(OP_REDUCE_L2, "ReduceL2", EXPORT_REALS),
    REDUCE(OP_REDUCE_LOG_SUM, "ReduceLogSum", EXPORT_REALS),
    REDUCE(OP_REDUCE_LOG_SUM_EXP, "ReduceLogSumExp", EXPORT_REALS),
    REDUCE(OP_REDUCE_MAX, "ReduceMax", ORDERED),
    REDUCE(OP_REDUCE_MEAN, "ReduceMean", EXPORT_REALS),
    REDUCE(OP_REDUCE_MIN, "ReduceMin", ORDERED),
    REDUCE(OP_REDUCE_PRODUCT, "ReduceProd", EXPORT_SIGNED),
    REDUCE(OP_REDUCE_SUM, "ReduceSum", EXPORT_SIGNED),
    REDUCE(OP_REDUCE_SUM_SQUARE, "ReduceSumSquare", EXPORT_SIGNED),
    {OP_ARG_MAX, "ArgMax", ORDERED, write_arg, translate_narrow_arg},
    {OP_ARG_MIN, "ArgMin", ORDERED, write_arg, translate_narrow_arg},
    {OP_CUMULATIVE_SUM, "CumSum", EXPORT_SIGNED & ~TYPE_BIT(WEFT_FLOAT16), write_cumulative_sum},
    {OP_COUNT},
};
