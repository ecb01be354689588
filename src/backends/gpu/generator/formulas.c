#include "backends/gpu/generator/formulas.h"

#include <math.h>
#include <string.h>

#include "graph/ops/elementwise.h"

/* $a, $b and $c are the operands, and $p and $q the options. $T converts to the operands' type and
 * $U to the unsigned type of that width, in which arithmetic wraps. $W is the bits of an element.
 *
 * An activation whose row holds a formula needs no entry. The GELUs have theirs because those
 * formulas lose digits in float32 for a negative input. */
typedef struct {
  const char *real, *integer;
  const char *natural; /* for unsigned types, where that differs from `integer` */
  bool rare;           /* needs full mathematics */
} formula;

#define ANY(code) \
  { code, code }
#define TEST(condition) ANY("((" condition ") ? 1u : 0u)")
#define RARE(code) \
  { code, .rare = true }
#define NEGATED "$T($U(0) - $U($a))"
#define QUOTIENT "($b == $T(0) ? $T(0) : $b == $T(-1) ? " NEGATED " : $a / $b)"
#define LEFT_OVER "($b == $T(0) || $b == $T(-1) ? $T(0) : $a - $a / $b * $b)"
#define NATURAL_LEFT_OVER "($b == $T(0) ? $T(0) : $a % $b)"
#define WITH_SIGN_OF_B(x) "(" x " != $T(0) && (" x " < $T(0)) != ($b < $T(0)) ? " x " + $b : " x ")"

static const formula formulas[OP_COUNT] = {
    [OP_ABS] = {"fabs($a)", "($a < $T(0) ? " NEGATED " : $a)", "$a"},
    [OP_ACOS] = RARE("acos($a)"),
    [OP_ACOSH] = RARE("acosh($a)"),
    [OP_ADD] = {"$a + $b", "$T($U($a) + $U($b))"},
    [OP_ASIN] = RARE("asin($a)"),
    [OP_ASINH] = RARE("asinh($a)"),
    [OP_ATAN] = RARE("atan($a)"),
    [OP_ATANH] = RARE("atanh($a)"),
    [OP_BITWISE_AND] = {NULL, "($a & $b)"},
    [OP_BITWISE_NOT] = {NULL, "~$a"},
    [OP_BITWISE_OR] = {NULL, "($a | $b)"},
    [OP_BITWISE_XOR] = {NULL, "($a ^ $b)"},
    [OP_CAST] = ANY("$a"),
    [OP_CEIL] = {"ceil($a)", "$a"},
    [OP_CLAMP] = {"(isnan($a) ? $a : fmin(fmax($a, $p), $q))",
                  "($a > $q || $p > $q ? $q : $a < $p ? $p : $a)"},
    [OP_COS] = {"cos($a)"},
    [OP_COSH] = RARE("cosh($a)"),
    [OP_DIV] = {"$a / $b", QUOTIENT, "($b == $T(0) ? $T(0) : $a / $b)"},
    [OP_ELU] = {"($a > 0.0f ? $a : $p * expm1($a))"},
    [OP_EQUAL] = TEST("$a == $b"),
    [OP_ERF] = {"erf($a)"},
    [OP_EXP] = {"exp($a)"},
    [OP_FLOOR] = {"floor($a)", "$a"},
    [OP_GELU] = {"0.5f * $a * erfc(-0.707106781f * $a)"},
    [OP_GELU_TANH] = {"$a / (1.0f + exp(-1.59576912f * ($a + 0.044715f * $a * $a * $a)))"},
    [OP_GREATER] = TEST("$a > $b"),
    [OP_GREATER_OR_EQUAL] = TEST("$a >= $b"),
    [OP_HARD_SIGMOID] = {"(isnan($a) ? $a : fmax(0.0f, fmin(1.0f, $p * $a + $q)))"},
    [OP_HARD_SWISH] = {"$a * fmax(0.0f, fmin(6.0f, $a + 3.0f)) / 6.0f"},
    [OP_IDENTITY] = ANY("$a"),
    [OP_IS_INFINITE] = {"(isinf($a) ? 1u : 0u)", "0u"},
    [OP_IS_NAN] = {"(isnan($a) ? 1u : 0u)", "0u"},
    [OP_LEAKY_RELU] = {"($a < 0.0f ? $p * $a : $a)"},
    [OP_LESSER] = TEST("$a < $b"),
    [OP_LESSER_OR_EQUAL] = TEST("$a <= $b"),
    [OP_LINEAR] = {"$p * $a + $q"},
    [OP_LOG] = {"log($a)"},
    [OP_LOGICAL_AND] = TEST("$a != $T(0) && $b != $T(0)"),
    [OP_LOGICAL_NOT] = TEST("$a == $T(0)"),
    [OP_LOGICAL_OR] = TEST("$a != $T(0) || $b != $T(0)"),
    [OP_LOGICAL_XOR] = TEST("($a != $T(0)) != ($b != $T(0))"),
    [OP_MAX] = {"max_nan($a, $b)", "($a > $b ? $a : $b)"},
    [OP_MIN] = {"min_nan($a, $b)", "($a < $b ? $a : $b)"},
    [OP_MOD] = {WITH_SIGN_OF_B("fmod($a, $b)"), WITH_SIGN_OF_B(LEFT_OVER), NATURAL_LEFT_OVER, true},
    [OP_MUL] = {"$a * $b", "$T($U($a) * $U($b))"},
    [OP_NEG] = {"-$a", NEGATED},
    [OP_NOT_EQUAL] = TEST("$a != $b"),
    [OP_POW] = {"pow($a, $b)"},
    [OP_PRELU] = {"($a < 0.0f ? $a * $b : $a)", "($a < $T(0) ? $T($U($a) * $U($b)) : $a)", "$a"},
    [OP_RECIPROCAL] = {"1.0f / $a"},
    [OP_RELU] = {"max_nan($a, 0.0f)", "($a < $T(0) ? $T(0) : $a)", "$a"},
    [OP_REMAINDER] = {"fmod($a, $b)", LEFT_OVER, NATURAL_LEFT_OVER, true},
    [OP_ROUND_EVEN] = {"rint($a)", "$a"},
    [OP_SHIFT_LEFT] = {NULL, "($U($b) >= $U($W) ? $T(0) : $T($U($a) << to_int($b)))"},
    [OP_SHIFT_RIGHT] = {NULL, NULL, "($b >= $T($W) ? $T(0) : $a >> to_int($b))"},
    [OP_SIGMOID] = {"1.0f / (1.0f + exp(-$a))"},
    [OP_SIGN] = {"($a > 0.0f ? 1.0f : $a < 0.0f ? -1.0f : $a)",
                 "$T($a > $T(0) ? 1 : $a == $T(0) ? 0 : -1)"},
    [OP_SIN] = {"sin($a)"},
    [OP_SINH] = RARE("sinh($a)"),
    [OP_SOFTPLUS] = {"fmax($a, 0.0f) + log1p(exp(-fabs($a)))"},
    [OP_SOFTSIGN] = {"$a / (1.0f + fabs($a))"},
    [OP_SQRT] = {"sqrt($a)"},
    [OP_SUB] = {"$a - $b", "$T($U($a) - $U($b))"},
    [OP_TAN] = {"tan($a)"},
    [OP_TANH] = {"tanh($a)"},
    [OP_WHERE] = ANY("($a != $T(0) ? $b : $c)"),
};

static const char *pattern_for(op_id op, data_type type) {
  const formula *f = &formulas[op];
  if (type_is_float(type)) return f->real;
  return !type_is_signed(type) && f->natural ? f->natural : f->integer;
}

static bool has_code(op_id op, data_type type, bool full_mathematics);

static bool parts_have_code(const op_formula *f, bool full_mathematics) {
  if (!f || f->kind != FORMULA_OPERATOR) return true;
  return has_code(f->op, WEFT_FLOAT32, full_mathematics) &&
         parts_have_code(f->a, full_mathematics) && parts_have_code(f->b, full_mathematics);
}

static bool has_code(op_id op, data_type type, bool full_mathematics) {
  if (pattern_for(op, type)) return full_mathematics || !formulas[op].rare || !type_is_float(type);
  return op_get(op)->formula && parts_have_code(op_get(op)->formula, full_mathematics);
}

static bool node_has_code(const node *n, bool full_mathematics) {
  if (!(op_get(n->op)->flags & OP_ELEMENTWISE) || n->inputs.count < 1) return false;
  for (int i = 0; i < n->inputs.count; i++) {
    if (!n->inputs.items[i] || n->inputs.items[i]->type == WEFT_FLOAT64) return false;
  }
  return n->outputs.items[0]->type != WEFT_FLOAT64 &&
         has_code(n->op, n->inputs.items[0]->type, full_mathematics);
}

bool formula_exists_with_full_mathematics(const node *n) {
  return node_has_code(n, true);
}

bool formula_exists(const node *n) {
  return node_has_code(n, false);
}

/* `items` are what $a, $b, $c, $p and $q stand for. */
static const char *expand(kernel *k, const char *pattern, data_type type, const char *items[5]) {
  static const char letters[] = "abcpqTUW";
  const char *meanings[] = {items[0],
                            items[1],
                            items[2],
                            items[3],
                            items[4],
                            kernel_text(k, "to_%s", kernel_type(k, type)),
                            type_bits(type) == 64 ? "to_u64" : "to_uint",
                            kernel_text(k, "%d", type_bits(type))};
  const char *code = "";
  for (const char *mark = strchr(pattern, '$'); mark; mark = strchr(pattern, '$')) {
    const char *meaning = meanings[strchr(letters, mark[1]) - letters];
    code = kernel_text(k, "%s%.*s%s", code, (int)(mark - pattern), pattern, meaning);
    pattern = mark + 2;
  }
  return kernel_text(k, "%s%s", code, pattern);
}

/* A row's formula of the variable `x`. Parentheses make each part fit where a variable does. */
static const char *spell_out(kernel *k, const op_formula *f, const char *x) {
  if (f->kind == FORMULA_INPUT) return x;
  if (f->kind == FORMULA_NUMBER) return kernel_text(k, "(%s)", kernel_float(k, f->number));
  const char *a = spell_out(k, f->a, x);
  const char *b = f->b ? spell_out(k, f->b, x) : NULL;
  return kernel_text(k, "(%s)", formula_for_op(k, f->op, WEFT_FLOAT32, a, b));
}

const char *formula_for_op(kernel *k, op_id op, data_type type, const char *a, const char *b) {
  const char *pattern = pattern_for(op, type);
  return pattern ? expand(k, pattern, type, (const char *[5]){a, b})
                 : spell_out(k, op_get(op)->formula, a);
}

const char *formula_limit(kernel *k, data_type type, bool highest) {
  if (type_is_float(type)) return highest ? "FLOAT_INFINITY" : "(-FLOAT_INFINITY)";
  number top = {.kind = NUMBER_UNSIGNED, .integer = (int64_t)type_highest(type)};
  return kernel_number(k, type, highest ? top : SIGNED_NUMBER(type_lowest(type)));
}

static const char *bound(kernel *k, data_type type, number x, bool highest) {
  bool absent = x.kind == NUMBER_ABSENT || (type_is_float(type) && isnan(number_real(x, 0)));
  return kernel_number(k, type, absent ? REAL_NUMBER(highest ? INFINITY : -INFINITY) : x);
}

const char *formula_cast(kernel *k, data_type from, data_type to, const char *x) {
  if (to == WEFT_BOOL) return kernel_text(k, "(%s != to_%s(0) ? 1u : 0u)", x, kernel_type(k, from));
  const char *name = kernel_type(k, to);
  const char *converted = kernel_text(k, "to_%s(%s)", name, x);
  if (!type_is_float(from) || type_is_float(to)) return kernel_narrow(k, to, converted);
  const char *low = kernel_float(k, (double)type_lowest(to));
  const char *lowest = formula_limit(k, to, false);
  const char *high = kernel_float(k, (double)type_highest(to));
  const char *highest = formula_limit(k, to, true);
  return kernel_text(k, "(isnan(%s) ? to_%s(0) : %s <= %s ? %s : %s >= %s ? %s : %s)", x, name, x,
                     low, lowest, x, high, highest, converted);
}

const char *formula_for_node(kernel *k, const node *n, const char *const *operands) {
  data_type type = n->inputs.items[0]->type;
  data_type result_type = n->outputs.items[0]->type;
  if (n->op == OP_CAST) return formula_cast(k, type, result_type, operands[0]);
  const char *pattern = pattern_for(n->op, type);
  if (!pattern) return kernel_narrow(k, type, formula_for_op(k, n->op, type, operands[0], NULL));
  const char *items[5] = {0};
  for (int i = 0; i < n->inputs.count; i++) items[i] = operands[i];
  if (n->op == OP_CLAMP) {
    const clamp_options *options = n->options;
    items[3] = bound(k, type, options->min, false);
    items[4] = bound(k, type, options->max, true);
  } else if (strstr(pattern, "$p")) {
    const alpha_beta_options *options = n->options;
    items[3] = kernel_float(k, options->alpha);
    items[4] = kernel_float(k, options->beta);
  }
  const char *x = kernel_narrow(k, result_type, expand(k, pattern, type, items));
  return result_type == WEFT_BOOL && type == WEFT_BOOL ? kernel_text(k, "((%s) != 0u ? 1u : 0u)", x)
                                                       : x;
}
