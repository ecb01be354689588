#include "graph/ops/strings.h"

#include <string.h>

#include "graph/compose.h"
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
     numbers},
    {OP_STRING_CONCAT, "stringConcat", string_pair, NO_OPTIONS, infer_pair, OP_MAKES_TEXT, strings},
    {OP_STRING_EQUAL, "stringEqual", string_pair, NO_OPTIONS, infer_pair, 0, numbers},
    {OP_FORMAT_NUMBER, "formatNumber", ONE_INPUT(TYPES_MOVABLE, ANY_RANK), NO_OPTIONS, infer_format,
     OP_MAKES_TEXT, strings},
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
             {"tree", OPTION_POINTER, offsetof(ngram_options, tree)}),
     sizeof(ngram_options), infer_ngrams, 0, numbers},
    {0},
};
