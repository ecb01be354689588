/* Kernels that work along rows: reductions, softmax and normalisation.
 *
 * A row is the elements along some axes. Several threads, its lanes, share one, and combine what
 * they have found through shared memory in a fixed order. */
#include "backends/gpu/generator/emitters.h"
#include "base/integer.h"

enum { USUAL_LANES = 32, ELEMENTS_PER_LANE = 8, THREADS_PER_UNIT = 1024 };

typedef struct {
  view input;  /* with the row's axes last */
  view output; /* a dense value of the input's shape, likewise */
  int split;   /* the first of the row's axes */
  int lanes;
  int spacing; /* between the threads of neighbouring lanes */
} rows;

static int choose_lanes(const kernel *k, dim count, dim length) {
  int most = kernel_group_size(k);
  if (!dim_is_static(length)) return (int)min_i64(USUAL_LANES, most);
  int64_t row_count = dim_is_static(count) ? count : 1;
  int lanes = 1;
  /* Lanes beyond the usual pay only for long rows, or while units would stand idle. */
  while (lanes < most && (int64_t)lanes * ELEMENTS_PER_LANE < length &&
         (lanes < USUAL_LANES || length > THREADS_PER_UNIT * lanes / USUAL_LANES ||
          row_count * lanes < (int64_t)k->target->units * THREADS_PER_UNIT / 8)) {
    lanes *= 2;
  }
  return lanes;
}

/* Declares the ints `row`, `member` (the lane), `length` and `start`. Threads past the last row
 * have a length of 0, since they must still reach the barriers. */
static rows begin_rows(kernel *k, view input, int_list axes, bool serial) {
  graph *g = k->graph;
  dim order[MAX_RANK];
  bool in_row[MAX_RANK] = {0};
  rows r = {.input = input, .output = input};
  for (int i = 0; i < axes.count; i++) in_row[axes.items[i]] = true;
  for (int axis = 0; axis < input.rank; axis++) {
    r.output.strides[axis] = kernel_span(k, &input, axis + 1, input.rank);
    if (!in_row[axis]) order[r.split++] = axis;
  }
  for (int i = 0; i < axes.count; i++) order[r.split + i] = axes.items[i];
  view_transpose(&r.input, (int_list){input.rank, order});
  view_transpose(&r.output, (int_list){input.rank, order});

  dim count = kernel_span(k, &r.input, 0, r.split);
  dim length = kernel_span(k, &r.input, r.split, input.rank);
  k->threads = kernel_group_size(k);
  r.lanes = serial ? 1 : choose_lanes(k, count, length);
  int per_group = k->threads / r.lanes;
  k->groups = dim_ceil_div(g->dims, count, per_group);
  /* Neighbouring threads should read neighbouring elements. */
  bool contiguous = axes.count == 0 || r.input.strides[input.rank - 1] == 1;
  r.spacing = contiguous ? 1 : per_group;
  kernel_code(k, "int row = GROUP * %d + THREAD %c %d;\n", per_group, contiguous ? '/' : '%',
              contiguous ? r.lanes : per_group);
  kernel_code(k, "int member = THREAD / %d %% %d;\n", r.spacing, r.lanes);
  kernel_code(k, "bool present = row < %s;\n", kernel_int(k, count));
  kernel_code(k, "int length = present ? %s : 0;\n", kernel_int(k, length));
  kernel_code(k, "int start = %s;\n", kernel_offset(k, &r.input, 0, r.split, "row"));
  return r;
}

static const char *element(kernel *k, const rows *r, const char *index) {
  const char *offset = kernel_offset(k, &r->input, r->split, r->input.rank, index);
  return kernel_load(k, &r->input, kernel_text(k, "start + %s", offset));
}

/* Opens a loop over this lane's elements, each of which is `x` with the index `j`. */
static void begin_elements(kernel *k, const rows *r) {
  kernel_count_turns(k, kernel_span(k, &r->input, r->split, r->input.rank), r->lanes, 0);
  kernel_code(k, "for (int j = member; j < length; j += %d) {\n", r->lanes);
  kernel_code(k, "%s x = %s;\n", kernel_type(k, r->input.base->type), element(k, r, "j"));
}

/* Leaves the whole row's value in each lane's variable `name`. `merged` is the value of `name`
 * together with `other`. */
static void merge_lanes(kernel *k, const rows *r, const char *type, const char *name,
                        const char *merged) {
  if (r->lanes == 1) return;
  kernel_shared(k, type, kernel_text(k, "all_%s", name), k->threads);
  kernel_code(k, "all_%s[THREAD] = %s;\nBARRIER;\n", name, name);
  int first_round = (int)min_i64(r->lanes, 8);
  /* Two rounds take fewer barriers than a tree. */
  kernel_code(k, "{\nint first = THREAD - member * %d;\n", r->spacing);
  const char *loop =
      "for (int peer = %s; peer < %d; peer += %d) {\n"
      "%s other = all_%s[first + peer * %d];\n%s = %s;\n}\n";
  if (r->lanes > first_round) {
    kernel_code(k, "if (member < %d) {\n", first_round);
    kernel_code(k, loop, kernel_text(k, "member + %d", first_round), r->lanes, first_round, type,
                name, r->spacing, name, merged);
    kernel_code(k, "all_%s[THREAD] = %s;\n}\nBARRIER;\n", name, name);
  }
  kernel_code(k, "%s = all_%s[first];\n", name, name);
  kernel_code(k, loop, "1", first_round, 1, type, name, r->spacing, name, merged);
  kernel_code(k, "}\n");
}

static bool row_is_long(kernel *k, const rows *r) {
  return kernel_sum_is_long(k, kernel_span(k, &r->input, r->split, r->input.rank), r->lanes);
}

/* Declares `name` as `op` (add, mul, max or min) over `term`, an expression of `x`. */
static void fold_row(kernel *k, const rows *r, const char *name, op_id op, const char *term) {
  data_type type = r->input.base->type;
  const char *type_text = kernel_type(k, type);
  const char *identity = op == OP_MAX || op == OP_MIN
                             ? formula_limit(k, type, op == OP_MIN)
                             : kernel_text(k, "to_%s(%d)", type_text, op == OP_MUL);
  const char *merged = formula_for_op(k, op, type, name, "other");
  kernel_code(k, "%s %s = %s;\n", type_text, name, identity);
  const bool is_long = op == OP_ADD && type_is_float(type) && row_is_long(k, r);
  const char *earlier = kernel_text(k, "earlier_%s", name);
  if (is_long) kernel_code(k, "float %s = 0.0f;\n", earlier);
  begin_elements(k, r);
  kernel_code(k, "%s other = %s;\n%s = %s;\n", type_text, term, name, merged);
  if (is_long) {
    kernel_code(k, "if (j / %d %% %d == %d)\n", r->lanes, TERMS_PER_PART, TERMS_PER_PART - 1);
    kernel_add_carrying(k, earlier, name);
  }
  kernel_code(k, "}\n");
  if (is_long) kernel_code(k, "%s += %s;\n", name, earlier);
  merge_lanes(k, r, type_text, name, merged);
}

/* Declares `total`, the sum of exp(x - shift). */
static void sum_exponentials(kernel *k, const rows *r, bool finite_shift) {
  fold_row(k, r, "shift", OP_MAX, "x");
  if (finite_shift) kernel_code(k, "if (isinf(shift)) shift = 0.0f;\n");
  fold_row(k, r, "total", OP_ADD, "exp(x - shift)");
}

static void end_reduction(kernel *k, const char *x) {
  kernel_code(k, "if (present && member == 0) {\nint at = row;\n");
  emit_result(k, x);
  kernel_code(k, "}\n");
}

void emit_reduction_of(kernel *k, op_id op, view input, int_list axes) {
  static const struct {
    op_id op, combine;
    op_id term; /* of x, or of x and x */
    const char *real_result;
  } reductions[] = {
      {OP_REDUCE_L1, OP_ADD, OP_ABS},
      {OP_REDUCE_L2, OP_ADD, OP_MUL, "sqrt(total)"},
      {OP_REDUCE_LOG_SUM, OP_ADD, OP_IDENTITY, "log(total)"},
      {OP_REDUCE_LOG_SUM_EXP, OP_ADD, OP_EXP, "log(total) + shift"},
      {OP_REDUCE_MAX, OP_MAX, OP_IDENTITY},
      {OP_REDUCE_MEAN, OP_ADD, OP_IDENTITY, "total / to_float(length)"},
      {OP_REDUCE_MIN, OP_MIN, OP_IDENTITY},
      {OP_REDUCE_PRODUCT, OP_MUL, OP_IDENTITY},
      {OP_REDUCE_SUM, OP_ADD, OP_IDENTITY},
      {OP_REDUCE_SUM_SQUARE, OP_ADD, OP_MUL},
  };
  int i = 0;
  while (reductions[i].op != op) i++;
  data_type type = input.base->type;
  const char *real_result = reductions[i].real_result;
  k->declined |= (real_result && !type_is_float(type)) || kernel_output(k)->type != type;
  k->declined |= type == WEFT_BOOL && op != OP_REDUCE_MAX && op != OP_REDUCE_MIN;
  if (k->declined) return;
  rows r = begin_rows(k, input, axes, false);
  if (op == OP_REDUCE_LOG_SUM_EXP) {
    sum_exponentials(k, &r, true);
  } else {
    fold_row(k, &r, "total", reductions[i].combine,
             formula_for_op(k, reductions[i].term, type, "x", "x"));
  }
  end_reduction(k, real_result ? real_result : "total");
}

void emit_reduce(kernel *k, int part) {
  (void)part;
  const reduce_options *options = k->node->options;
  emit_reduction_of(k, k->node->op, kernel_view(k, kernel_operand(k, 0)), options->axes);
}

/* Finds the extreme value, and then the first or last index that has it. */
void emit_arg_extreme(kernel *k, int part) {
  (void)part;
  const arg_options *options = k->node->options;
  rows r = begin_rows(k, kernel_view(k, kernel_operand(k, 0)), INTS(options->axis), false);
  fold_row(k, &r, "best", k->node->op == OP_ARG_MAX ? OP_MAX : OP_MIN, "x");
  const char *merged =
      formula_for_op(k, options->select_last ? OP_MAX : OP_MIN, WEFT_INT32, "winner", "other");
  kernel_code(k, "int winner = %s;\n", options->select_last ? "0" : "max(length - 1, 0)");
  begin_elements(k, &r);
  kernel_code(k, "int other = j;\nif (x == best%s) winner = %s;\n}\n",
              type_is_float(r.input.base->type) ? " || isnan(x)" : "", merged);
  merge_lanes(k, &r, "int", "winner", merged);
  end_reduction(k, formula_cast(k, WEFT_INT32, kernel_output(k)->type, "winner"));
}

/* Stores `x` as the result for element `index` of the row. */
static void store_element(kernel *k, const rows *r, const char *index, const char *x) {
  kernel_code(k, "int at = %s;\n", kernel_offset(k, &r->output, 0, r->split, "row"));
  kernel_code(k, "at += %s;\n", kernel_offset(k, &r->output, r->split, r->output.rank, index));
  emit_result(k, x);
}

void emit_cumulative_sum(kernel *k, int part) {
  (void)part;
  const cumulative_sum_options *options = k->node->options;
  rows r = begin_rows(k, kernel_view(k, kernel_operand(k, 0)), INTS(options->axis), true);
  data_type type = r.input.base->type;
  const char *type_text = kernel_type(k, type);
  k->declined |= type == WEFT_BOOL;
  kernel_count_turns(k, r.input.shape[r.split], 1, 0);
  kernel_code(k, "%s total = to_%s(0);\n", type_text, type_text);
  const bool is_long = type_is_float(type) && row_is_long(k, &r);
  if (is_long) kernel_code(k, "float carry = 0.0f;\n");
  kernel_code(k, "for (int turn = 0; turn < length; turn++) {\nint j = %s;\n",
              options->reversed ? "length - 1 - turn" : "turn");
  kernel_code(k, "%s before = total, x = %s;\n", type_text, element(k, &r, "j"));
  if (is_long) {
    kernel_code(k, "carry += x;\n");
    kernel_add_carrying(k, "total", "carry");
  } else {
    kernel_code(k, "total = %s;\n", formula_for_op(k, OP_ADD, type, "total", "x"));
  }
  store_element(k, &r, "j", options->exclusive ? "before" : "total");
  kernel_code(k, "}\n");
}

void emit_softmax(kernel *k, int part) {
  (void)part;
  const axis_options *options = k->node->options;
  rows r = begin_rows(k, kernel_view(k, kernel_operand(k, 0)), INTS(options->axis), false);
  sum_exponentials(k, &r, false);
  begin_elements(k, &r);
  store_element(k, &r, "j", "exp(x - shift) / total");
  kernel_code(k, "}\n");
}

void emit_normalization(kernel *k, int part) {
  (void)part;
  const layer_norm_options *options = k->node->options;
  rows r = begin_rows(k, kernel_view(k, kernel_operand(k, 0)), options->axes, false);
  if (k->node->op == OP_LAYER_NORMALIZATION) {
    fold_row(k, &r, "mean", OP_ADD, "x");
    kernel_code(k, "mean /= to_float(length);\n");
  } else {
    kernel_code(k, "float mean = 0.0f;\n");
  }
  fold_row(k, &r, "squares", OP_ADD, "(x - mean) * (x - mean)");
  kernel_code(k, "float factor = 1.0f / sqrt(squares / to_float(length) + %s);\n",
              kernel_float(k, options->epsilon));
  begin_elements(k, &r);
  kernel_code(k, "float y = (x - mean) * factor;\n");
  for (int i = 1; i <= 2; i++) {
    if (!kernel_operand(k, i)) continue;
    view w = kernel_view(k, kernel_operand(k, i));
    kernel_code(k, "y %s %s;\n", i == 1 ? "*=" : "+=", kernel_read(k, &w, "j"));
  }
  store_element(k, &r, "j", "y");
  kernel_code(k, "}\n");
}
