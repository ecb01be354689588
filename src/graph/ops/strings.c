#include "graph/ops/strings.h"

#include <string.h>

#include "graph/compose.h"
#include "graph/decompose.h"
#include "graph/ops/rules.h"

static void add_alike(graph *g, node *n, data_type type) {
  node_add_output(g, n, type, n->inputs.items[0]->rank, n->inputs.items[0]->shape);
}

static void infer_lookup(graph *g, node *n) {
  add_alike(g, n, WEFT_INT64);
}

static void infer_match(graph *g, node *n) {
  add_alike(g, n, WEFT_BOOL);
}

/* A node that is rebuilt keeps its symbol, which later shapes already use. */
static void infer_split(graph *g, node *n) {
  const value *input = n->inputs.items[0];
  dim *width = &((splitting_options *)n->options)->width, shape[MAX_RANK];
  if (!rule_range(g, "the input's rank", input->rank, 0, MAX_RANK - 1)) return;
  if (dim_is_static(*width)) *width = dim_data_symbol(g->dims, "pieces", 0, MAX_ELEMENTS);
  memcpy(shape, input->shape, sizeof shape);
  shape[input->rank] = *width;
  node_add_output(g, n, WEFT_STRING, input->rank + 1, shape);
  add_alike(g, n, WEFT_INT64);
}

static void infer_ngrams(graph *g, node *n) {
  const dim shape[] = {n->inputs.items[0]->shape[0], ((const ngram_options *)n->options)->columns};
  node_add_output(g, n, WEFT_FLOAT32, 2, shape);
}

static void infer_hash(graph *g, node *n) {
  add_alike(g, n, ((const hash_options *)n->options)->is_unsigned ? WEFT_UINT32 : WEFT_INT32);
}

static void infer_format(graph *g, node *n) {
  add_alike(g, n, WEFT_STRING);
}

static void infer_parse(graph *g, node *n) {
  add_alike(g, n, ((const cast_options *)n->options)->type);
}

static void infer_pair(graph *g, node *n) {
  int rank = n->inputs.items[0]->rank;
  dim shape[MAX_RANK];
  memcpy(shape, n->inputs.items[0]->shape, sizeof shape);
  rule_broadcast(g, &rank, shape, shape_of(n->inputs.items[1]));
  node_add_output(g, n, n->op == OP_STRING_EQUAL ? WEFT_BOOL : WEFT_STRING, rank, shape);
}

/* How often each of a group's n-grams occurs in each row of `x`, with its tokens `step` apart. */
static value *count_group(graph *g, value *x, const ngram_group *group, dim step) {
  value *grams =
      graph_constant(g, WEFT_INT64, 2, (dim[]){group->count, group->length}, group->tokens);
  const dim starts = dim_max(g->dims, dim_sub(g->dims, x->shape[1], (group->length - 1) * step), 0);
  value *places = op_add(g, op_unsqueeze(g, op_iota(g, WEFT_INT64, starts), 1),
                         mul_number(g, op_iota(g, WEFT_INT64, group->length), (double)step));
  value *same = op_equal(g, op_unsqueeze(g, op_gather(g, x, places, 1), 2), grams);
  value *found = op_reduce(g, OP_REDUCE_MIN, op_cast(g, same, WEFT_FLOAT32), INTS(3), false);
  return op_reduce(g, OP_REDUCE_SUM, found, INTS(1), false);
}

static value *decompose_ngrams(graph *g, value_list inputs, const void *options) {
  const ngram_options *o = options;
  value *x = inputs.items[0];
  value *y = op_expand(g, graph_scalar(g, WEFT_FLOAT32, 0), INTS(x->shape[0], o->columns));
  for (int i = 0; i < o->pool->group_count; i++) {
    const ngram_group *group = &o->pool->groups[i];
    value *counts = NULL;
    for (dim skip = 0; skip <= (group->length > 1 ? o->most_skipped : 0); skip++) {
      counts = add_optional(g, count_group(g, x, group, skip + 1), counts);
    }
    value *columns = graph_constant(g, WEFT_INT64, 1, (dim[]){group->count}, group->columns);
    y = graph_op(g, OP_SCATTER_ELEMENTS,
                 VALUES(y, op_expand(g, columns, INTS(x->shape[0], group->count)), counts),
                 &(scatter_options){1, SCATTER_ADD});
  }
  return y;
}

#define TYPES_STRING TYPE_BIT(WEFT_STRING)
#define PREPARED prepared_fields, sizeof(prepared_options)

static const option_def prepared_fields[] = {{"prepared", OPTION_POINTER}, {0}};
static const operand_def string_input[] = {{"input", TYPES_STRING, ANY_RANK}, {0}};
static const operand_def string_pair[] = {
    {"a", TYPES_STRING, ANY_RANK}, {"b", TYPES_STRING, ANY_RANK}, {0}};
static const operand_def strings[] = {{"output", TYPES_STRING, ANY_RANK}, {0}};
static const operand_def numbers[] = {{"output", TYPES_ANY, ANY_RANK}, {0}};

const op_def string_ops[] = {
    {OP_LOOKUP, "lookup", ONE_INPUT(TYPES_ANY | TYPES_STRING, ANY_RANK), PREPARED, infer_lookup, 0,
     numbers, .decompose = decompose_lookup},
    {OP_STRING_CONCAT, "stringConcat", string_pair, NO_OPTIONS, infer_pair, OP_MAKES_TEXT, strings},
    {OP_STRING_EQUAL, "stringEqual", string_pair, NO_OPTIONS, infer_pair, 0, numbers},
    {OP_FORMAT_NUMBER, "formatNumber", ONE_INPUT(TYPES_MOVABLE, ANY_RANK),
     OPTIONS({"sixDecimals", OPTION_BOOL, offsetof(format_options, six_decimals)}),
     sizeof(format_options), infer_format, OP_MAKES_TEXT, strings},
    {OP_MURMUR_HASH, "murmurHash", ONE_INPUT((TYPES_ANY & ~TYPES_NIBBLE) | TYPES_STRING, ANY_RANK),
     OPTIONS({"seed", OPTION_INT, offsetof(hash_options, seed)},
             {"unsigned", OPTION_BOOL, offsetof(hash_options, is_unsigned)}),
     sizeof(hash_options), infer_hash, 0, numbers},
    {OP_PARSE_NUMBER, "parseNumber", string_input,
     OPTIONS({"type", OPTION_TYPE, offsetof(cast_options, type)}), sizeof(cast_options),
     infer_parse, 0, numbers},
    {OP_CHANGE_CASE, "changeCase", string_input,
     OPTIONS({"upper", OPTION_BOOL, offsetof(case_options, upper)},
             {"alphabet", OPTION_ENUM, offsetof(case_options, alphabet), 0, ALPHABET_UNICODE,
              CHOICES("unicode", "ascii", "turkic")}),
     sizeof(case_options), rule_same_as_input, OP_MAKES_TEXT, strings},
    {OP_REGEX_MATCH, "regexMatch", string_input, PREPARED, infer_match, 0, numbers},
    {OP_SPLIT_STRINGS, "splitStrings", string_input,
     OPTIONS({"width", OPTION_INT, offsetof(splitting_options, width), OPTION_SYMBOLIC},
             {"splitter", OPTION_POINTER, offsetof(splitting_options, splitter)}),
     sizeof(splitting_options), infer_split, OP_DEFINES_DIMS | OP_MAKES_TEXT | OP_RETURNS_LIST,
     OPERANDS({"pieces", TYPES_STRING, RANK_FROM(1)}, {"counts", TYPES_INDEX, ANY_RANK})},
    {OP_COUNT_NGRAMS, "countNgrams", ONE_INPUT(TYPES_INDEX, RANK(2)),
     OPTIONS({"columns", OPTION_INT, offsetof(ngram_options, columns)},
             {"mostSkipped", OPTION_INT, offsetof(ngram_options, most_skipped)},
             {"pool", OPTION_POINTER, offsetof(ngram_options, pool)}),
     sizeof(ngram_options), infer_ngrams, 0, numbers, .decompose = decompose_ngrams},
    {0},
};
