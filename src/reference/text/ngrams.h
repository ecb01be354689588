/* The n-grams that countNgrams looks for, as a tree of prefixes in a hash table. */
#ifndef WEFT_REFERENCE_TEXT_NGRAMS_H
#define WEFT_REFERENCE_TEXT_NGRAMS_H

#include "base/arena.h"
#include "graph/ops/strings.h"
#include "graph/tensor.h"

typedef struct ngram_tree ngram_tree;

/* For n-grams of `token_count` tokens in all. NULL if memory ran out. */
ngram_tree *ngram_tree_create(arena *memory, int token_count);

/* False if the tree has that n-gram already. */
bool ngram_tree_add(ngram_tree *tree, const int64_t *tokens, int length, int64_t column);

/* countNgrams for rows `begin` to `end` - 1. `out_counts` is the whole result. */
void ngram_count_rows(const ngram_options *options, const tensor *tokens, int64_t begin,
                      int64_t end, float *out_counts);

#endif
