/* The n-grams that countNgrams looks for, as a tree of prefixes in a hash table. */
#ifndef WEFT_REFERENCE_TEXT_NGRAMS_H
#define WEFT_REFERENCE_TEXT_NGRAMS_H

#include "base/arena.h"

typedef struct ngram_tree ngram_tree;

/* For n-grams of `token_count` tokens in all. NULL if memory ran out. */
ngram_tree *ngram_tree_create(arena *memory, int token_count);

/* False if the tree has that n-gram already. */
bool ngram_tree_add(ngram_tree *tree, const int64_t *tokens, int length, int64_t column);

#endif
