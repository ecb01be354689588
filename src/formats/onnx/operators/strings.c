/* The operators on strings, com.microsoft's Tokenizer among them. */
#include "graph/ops/strings.h"

#include <inttypes.h>

#include "formats/onnx/operator_table.h"
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/values.h"
#include "reference/text/ngrams.h"
#include "reference/text/regex.h"
#include "reference/text/unicode.h"

/* Splitting recurses once for each separator, and a conversion writes nodes for each skip. */
enum { MOST_SEPARATORS = 256, MOST_SKIPPED = 1024 };

/* An attribute's checked text. With no `if_absent` it is required. After a failure, "". */
static const char *text_attribute(onnx_node *n, const char *name, const char *if_absent) {
  if (!if_absent) onnx_require_attribute(n, name);
  const value *constant = onnx_string(n, name, if_absent);
  return graph_failed(n->graph) ? "" : element_string(constant->data, 0);
}

static const regex *compile_pattern(graph *g, const char *pattern) {
  const regex *compiled = NULL;
  if (!graph_failed(g)) graph_try(g, regex_compile(pattern, g->memory, &compiled));
  return compiled;
}

static void import_string_concat(onnx_node *n) {
  onnx_set_output(n, 0, op_binary(n->graph, OP_STRING_CONCAT, onnx_input(n, 0), onnx_input(n, 1)));
}

static void import_regex_full_match(onnx_node *n) {
  const prepared_options options = {compile_pattern(n->graph, text_attribute(n, "pattern", NULL))};
  onnx_set_output(n, 0, graph_op(n->graph, OP_REGEX_MATCH, VALUES(onnx_input(n, 0)), &options));
}

static value_list split_strings(graph *g, value *x, splitter how) {
  const splitting_options options = {0, arena_copy(g->memory, &how, 1, sizeof how)};
  return graph_apply(g, OP_SPLIT_STRINGS, VALUES(x), &options);
}

static void import_string_split(onnx_node *n) {
  const splitter how = {SPLIT_AT_DELIMITER, "", text_attribute(n, "delimiter", ""),
                        onnx_int(n, "maxsplit", -1)};
  const value_list results = split_strings(n->graph, onnx_input(n, 0), how);
  for (int i = 0; i < 2; i++) onnx_set_output(n, i, graph_result(n->graph, results, i));
}

static void import_tokenizer(onnx_node *n) {
  graph *g = n->graph;
  splitter how = {.padding = text_attribute(n, "pad_value", NULL),
                  .least_characters = onnx_int_in(n, "mincharnum", 0, 1, INT32_MAX),
                  .marked = onnx_required_int(n, "mark") != 0};
  const value *separators = onnx_strings(n, "separators"),
              *token = onnx_string(n, "tokenexp", NULL);
  const value *patterns = separators ? separators : token;
  const dim count = patterns ? value_count(g, patterns) : 0;
  if (count < 1 || count > MOST_SEPARATORS) {
    graph_fail(g, WEFT_DATA_ERROR, "expected the attribute 'tokenexp', or 1 to %d 'separators'",
               MOST_SEPARATORS);
  }
  const regex **compiled = onnx_alloc(n, count, sizeof(regex *));
  if (!compiled || !patterns) return;
  for (int i = 0; i < count; i++)
    compiled[i] = compile_pattern(g, element_string(patterns->data, i));
  how.patterns = compiled;
  how.pattern_count = (int)count;
  how.method = separators ? SPLIT_AT_SEPARATORS : SPLIT_INTO_MATCHES;
  if (count == 1 && !strcmp(element_string(patterns->data, 0), separators ? "" : ".")) {
    how.method = SPLIT_CHARACTERS;
    onnx_int_in(n, "mincharnum", 0, 1, 1);
  }
  onnx_set_output(n, 0, graph_result(g, split_strings(g, onnx_ranked_input(n, 0, 1, 2), how), 0));
}

/* ---- StringNormalizer ---- */

static case_alphabet alphabet_of(const char *locale) {
  if (!strcmp(locale, "C") || !strcmp(locale, "POSIX")) return ALPHABET_ASCII;
  const bool turkic =
      strcspn(locale, "_-.") == 2 && (!strncmp(locale, "tr", 2) || !strncmp(locale, "az", 2));
  return turkic ? ALPHABET_TURKIC : ALPHABET_UNICODE;
}

/* The constant `words` in another case. Folding makes no text, so it is done here. */
static value *change_constant_case(onnx_node *n, const value *words, const case_options *options) {
  void *data;
  value *changed = graph_constant_new(n->graph, WEFT_STRING, 1, words->shape, &data);
  for (int64_t i = 0; !graph_failed(n->graph) && i < words->shape[0]; i++) {
    const char *word = element_string(words->data, i);
    char *room = onnx_alloc(n, (int64_t)unicode_change_case(word, options, NULL) + 1, 1);
    unicode_change_case(word, options, ((char **)data)[i] = room);
  }
  return changed;
}

/* The elements of the vector `x` whose `keys` are no stop words, or else one empty string. */
static value *drop_stop_words(graph *g, value *x, value *keys, const value *stop_words) {
  static const char *const empty = "";
  value *places = op_lookup(g, keys, stop_words);
  value *kept = op_cast(
      g, op_equal(g, places, scalar_like(g, places, (double)stop_words->shape[0])), WEFT_INT64);
  value *none =
      op_equal(g, op_reduce(g, OP_REDUCE_SUM, kept, INTS(0), true), scalar_like(g, kept, 0));
  value *chosen =
      op_unary(g, OP_NON_ZERO, op_concat(g, VALUES(kept, op_cast(g, none, WEFT_INT64)), 0));
  x = op_concat(g, VALUES(x, graph_constant(g, WEFT_STRING, 1, (dim[]){1}, (const void *)&empty)),
                0);
  return op_gather(g, x, op_squeeze(g, chosen, 0), 0);
}

static void import_string_normalizer(onnx_node *n) {
  enum { NONE, LOWER, UPPER };
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, 2), *stop_words = onnx_strings(n, "stopwords");
  const int rank = x->rank;
  const int action = onnx_choice(n, "case_change_action", CHOICES("NONE", "LOWER", "UPPER"), NONE);
  const bool exact = onnx_flag(n, "is_case_sensitive", false);
  case_options options = {false, alphabet_of(text_attribute(n, "locale", ""))};
  if (x->type != WEFT_STRING) {
    graph_fail(g, WEFT_TYPE_ERROR, "the input has type %s, expected string", type_name(x->type));
  }
  if (rank == 2) graph_require_equal(g, x->shape[0], 1, "the number of rows");
  if (stop_words && stop_words->shape[0] > 0) {
    value *keys = x = op_reshape(g, x, INTS(value_count(g, x)));
    if (!exact) {
      keys = graph_op(g, OP_CHANGE_CASE, VALUES(x), &options);
      stop_words = change_constant_case(n, stop_words, &options);
    }
    x = op_raise_rank(g, drop_stop_words(g, x, keys, stop_words), rank);
  }
  options.upper = action == UPPER;
  onnx_set_output(n, 0, action == NONE ? x : graph_op(g, OP_CHANGE_CASE, VALUES(x), &options));
}

/* ---- TfIdfVectorizer ---- */

static void add_group(graph *g, ngram_tree *tree, const ngram_group *group) {
  for (int i = 0; i < group->count; i++) {
    if (ngram_tree_add(tree, group->tokens + (size_t)i * group->length, group->length,
                       group->columns[i]))
      continue;
    graph_fail(g, WEFT_DATA_ERROR, "%d-gram %d is in the pool twice", group->length, i);
  }
}

/* Only the n-grams of the lengths that are asked for. */
static const ngram_pool *read_ngrams(onnx_node *n, int_list tokens, int_list columns) {
  graph *g = n->graph;
  const int_list starts = onnx_ints(n, "ngram_counts");
  onnx_require_attribute(n, "ngram_counts");
  const int64_t shortest = onnx_int_in(n, "min_gram_length", 0, 1, INT32_MAX);
  const int64_t longest = onnx_int_in(n, "max_gram_length", 0, shortest, INT32_MAX);
  ngram_group *groups = onnx_alloc(n, starts.count, sizeof *groups);
  ngram_tree *tree = ngram_tree_create(g->memory, tokens.count);
  ngram_pool pool = {0, groups, tree};
  int total = 0;
  for (int length = 1; length <= starts.count && !graph_failed(g); length++) {
    const int64_t begin = starts.items[length - 1],
                  end = length < starts.count ? starts.items[length] : tokens.count;
    if (begin < 0 || begin > end || end > tokens.count || (end - begin) % length != 0) {
      graph_fail(g, WEFT_DATA_ERROR,
                 "ngram_counts does not fit a pool of %d: it puts the %d-grams from %" PRId64
                 " to %" PRId64,
                 tokens.count, length, begin, end);
      break;
    }
    const int count = (int)((end - begin) / length);
    total += count;
    if (count == 0 || length < shortest || length > longest || total > columns.count) continue;
    groups[pool.group_count] =
        (ngram_group){length, count, tokens.items + begin, columns.items + total - count};
    add_group(g, tree, &groups[pool.group_count++]);
  }
  onnx_check_count(n, "ngram_indexes", columns.count, total);
  return arena_copy(g->memory, &pool, 1, sizeof pool);
}

/* Gives the pool's tokens, and turns `*x` into the like. A string's number is its first place in
 * the pool. */
static int_list read_tokens(onnx_node *n, value **x) {
  graph *g = n->graph;
  const value *words = onnx_strings(n, "pool_strings");
  if (!words) {
    onnx_require_attribute(n, "pool_int64s");
    const attribute_proto *given = onnx_attribute(n, "pool_int64s", ONNX_INTS);
    *x = op_cast(g, *x, WEFT_INT64);
    return given ? given->ints : (int_list){0};
  }
  const key_table *table = key_table_create(g, words);
  dim *tokens = onnx_alloc(n, words->shape[0], sizeof *tokens);
  for (int i = 0; tokens && i < words->shape[0]; i++)
    tokens[i] = key_table_find(table, words->data, i);
  *x = op_lookup(g, *x, words);
  return (int_list){(int)words->shape[0], tokens};
}

static dim count_columns(graph *g, int_list columns) {
  dim count = 0;
  for (int i = 0; i < columns.count; i++) {
    if (columns.items[i] < 0 || columns.items[i] >= INT32_MAX) {
      graph_fail(g, WEFT_DATA_ERROR, "ngram_indexes holds %" PRId64 ", expected a column's number",
                 columns.items[i]);
    } else if (columns.items[i] >= count) {
      count = columns.items[i] + 1;
    }
  }
  return count;
}

/* Each column's weight, or NULL if n-grams of different weights share a column. */
static value *column_weights(graph *g, real_list weights, int_list columns, dim count) {
  void *data;
  value *result = graph_constant_new(g, WEFT_FLOAT32, 1, &count, &data);
  float *by_column = data;
  for (int i = 0; data && i < columns.count; i++)
    by_column[columns.items[i]] = (float)weights.items[i];
  for (int i = 0; data && i < columns.count; i++) {
    if (by_column[columns.items[i]] != (float)weights.items[i]) return NULL;
  }
  return result;
}

static void import_tf_idf(onnx_node *n) {
  enum { TF, IDF, TF_IDF };
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 0, 2);
  const int_list tokens = read_tokens(n, &x), columns = onnx_ints(n, "ngram_indexes");
  onnx_require_attribute(n, "mode");
  const int mode = onnx_choice(n, "mode", CHOICES("TF", "IDF", "TFIDF"), TF);
  const real_list weights = onnx_reals(n, "weights");
  const dim width = count_columns(g, columns);
  const bool weighted = mode != TF && weights.count > 0 &&
                        onnx_check_count(n, "weights", weights.count, columns.count);
  value *factors = weighted ? column_weights(g, weights, columns, width) : NULL;
  /* Where a column has no one weight, each n-gram is counted apart, and they are added up last. */
  dim *own_columns = weighted && !factors ? onnx_alloc(n, columns.count, sizeof(dim)) : NULL;
  for (int i = 0; own_columns && i < columns.count; i++) own_columns[i] = i;
  const ngram_options options = {
      own_columns ? columns.count : width, onnx_int_in(n, "max_skip_count", -1, 0, MOST_SKIPPED),
      read_ngrams(n, tokens, own_columns ? (int_list){columns.count, own_columns} : columns)};
  value *y = graph_op(g, OP_COUNT_NGRAMS, VALUES(op_raise_rank(g, x, 2)), &options);
  if (mode == IDF) y = op_clamp(g, y, 0, 1);
  if (weighted) y = op_mul(g, y, factors ? factors : real_vector(g, WEFT_FLOAT32, weights));
  if (own_columns) {
    value *places = op_expand(g, int_vector(g, WEFT_INT64, columns), shape_of(y));
    value *zeros = op_fill(g, WEFT_FLOAT32, INTS(y->shape[0], width), 0);
    y = graph_op(g, OP_SCATTER_ELEMENTS, VALUES(zeros, places, y),
                 &(scatter_options){1, SCATTER_ADD});
  }
  onnx_set_output(n, 0, x->rank == 2 ? y : op_squeeze(g, y, 0));
}

const onnx_operator onnx_string_operators[] = {
    {"RegexFullMatch", import_regex_full_match, 20},
    {"StringConcat", import_string_concat, 20},
    {"StringNormalizer", import_string_normalizer, 10},
    {"StringSplit", import_string_split, 20},
    {"TfIdfVectorizer", import_tf_idf, 9},
    {0},
};

const onnx_operator microsoft_string_operators[] = {{"Tokenizer", import_tokenizer, 1}, {0}};
