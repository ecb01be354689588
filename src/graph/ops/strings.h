/* Extensions that read or make strings. */
#ifndef WEFT_GRAPH_OPS_STRINGS_H
#define WEFT_GRAPH_OPS_STRINGS_H

#include "graph/graph.h"

/* For an operator whose importer prepares something in the graph's arena.
 *
 * lookup(input) has a key_table (graph/lookup.h). regexMatch(input) has a regex, and tells which
 * strings match it as a whole. */
typedef struct {
  const void *prepared;
} prepared_options;

/* stringConcat(a, b) and stringEqual(a, b) broadcast, and have no options.
 *
 * formatNumber(input) and parseNumber(input) are ONNX's Cast to and from strings. The second has
 * cast_options. */
typedef struct {
  bool six_decimals; /* else a float has eight significant digits */
} format_options;

/* Which letters changeCase(input) changes. In Turkish and Azeri, an I keeps or lacks its dot. */
typedef enum { ALPHABET_UNICODE, ALPHABET_ASCII, ALPHABET_TURKIC } case_alphabet;

typedef struct {
  bool upper;
  case_alphabet alphabet;
} case_options;

typedef struct {
  enum { SPLIT_AT_DELIMITER, SPLIT_CHARACTERS, SPLIT_INTO_MATCHES, SPLIT_AT_SEPARATORS } method;
  const char *padding;
  /* For SPLIT_AT_DELIMITER. "" stands for runs of spaces, and a negative limit for none. */
  const char *delimiter;
  int64_t most_splits;
  /* For the methods that have patterns, whose shorter pieces are dropped. */
  const struct regex *const *patterns;
  int pattern_count;
  int64_t least_characters;
  bool marked; /* U+0002 and U+0003 surround each row's pieces, unless no row has any */
} splitter;

/* splitStrings(input) gives each string's pieces along a new last axis, padded to the most that any
 * has, and how many each has. That width is a symbol, as in graph/ops/selection.h. */
typedef struct {
  dim width;
  const splitter *splitter;
} splitting_options;

/* The n-grams of one length: their tokens end to end, and a column for each. */
typedef struct {
  int length, count;
  const int64_t *tokens, *columns;
} ngram_group;

typedef struct {
  int group_count;
  const ngram_group *groups;
  const struct ngram_tree *tree; /* the same n-grams, for the evaluator */
} ngram_pool;

/* countNgrams(int64 tokens [N, C]) gives float32 [N, columns]: how often each row has each n-gram,
 * with the same number of tokens, up to `most_skipped`, left out between its parts. */
typedef struct {
  dim columns, most_skipped;
  const ngram_pool *pool;
} ngram_options;

/* murmurHash(input) is MurmurHash3 of each string's or number's bytes, as uint32 or else int32. */
typedef struct {
  dim seed;
  bool is_unsigned;
} hash_options;

#endif
