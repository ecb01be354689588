#include "reference/text/ngrams.h"

#include "reference/family.h"

/* A prefix is known by its slot's number plus FIRST_SLOT. */
enum { EMPTY_PREFIX = 1, FIRST_SLOT };

typedef struct {
  uint64_t before; /* the prefix without its last token; 0 in a free slot */
  int64_t token;
  int64_t column; /* plus 1; 0 if this is only the start of longer n-grams */
} ngram_slot;

struct ngram_tree {
  uint64_t mask;
  ngram_slot slots[];
};

ngram_tree *ngram_tree_create(arena *memory, int token_count) {
  uint64_t capacity = 1;
  while (capacity <= 2 * (uint64_t)token_count) capacity *= 2;
  ngram_tree *tree = arena_alloc(memory, sizeof *tree + capacity * sizeof(ngram_slot), 1);
  if (tree) *tree = (ngram_tree){capacity - 1};
  return tree;
}

/* The slot for `prefix` followed by `token`, which may be a free one. */
static inline uint64_t find_slot(const ngram_tree *tree, uint64_t prefix, int64_t token) {
  const uint64_t odd = 0x9E3779B97F4A7C15u;
  for (uint64_t at = ((prefix * odd) ^ (uint64_t)token) * odd >> 32;; at++) {
    const ngram_slot *slot = &tree->slots[at & tree->mask];
    if (!slot->before || (slot->before == prefix && slot->token == token)) return at & tree->mask;
  }
}

bool ngram_tree_add(ngram_tree *tree, const int64_t *tokens, int length, int64_t column) {
  uint64_t slot = 0, prefix = EMPTY_PREFIX;
  for (int i = 0; i < length; i++, prefix = slot + FIRST_SLOT) {
    slot = find_slot(tree, prefix, tokens[i]);
    tree->slots[slot].before = prefix;
    tree->slots[slot].token = tokens[i];
  }
  if (tree->slots[slot].column) return false;
  tree->slots[slot].column = column + 1;
  return true;
}

/* Counts the n-grams of every `step`th token from `at`, up to `end`. */
static void count_from(const ngram_tree *tree, const tensor *tokens, int64_t at, int64_t end,
                       int64_t step, float *out_row) {
  for (uint64_t prefix = EMPTY_PREFIX; at < end; at += step) {
    const uint64_t slot = find_slot(tree, prefix, element_int(WEFT_INT64, tokens->data, at));
    const int64_t column = tree->slots[slot].column;
    if (!tree->slots[slot].before) return;
    /* A single token is counted once, not at each step. */
    if (column && (prefix != EMPTY_PREFIX || step == 1)) out_row[column - 1]++;
    prefix = slot + FIRST_SLOT;
  }
}

void ngram_count_rows(const ngram_options *options, const tensor *tokens, int64_t begin,
                      int64_t end, float *out_counts) {
  const int64_t length = tokens->shape[1];
  for (int64_t row = begin; row < end; row++) {
    float *counts = out_counts + row * options->columns;
    memset(counts, 0, (size_t)options->columns * sizeof *counts);
    for (int64_t skip = 0; skip <= options->most_skipped && skip < length && !stop_requested();
         skip++) {
      for (int64_t at = row * length; at < (row + 1) * length; at++) {
        count_from(options->pool->tree, tokens, at, (row + 1) * length, skip + 1, counts);
      }
    }
  }
}

static weft_status evaluate_ngrams(reference_call *call) {
  ngram_count_rows(call->options, call->inputs, 0, call->inputs->shape[0], call->outputs->data);
  return WEFT_OK;
}

evaluator *ngram_evaluator(op_id op) {
  return op == OP_COUNT_NGRAMS ? evaluate_ngrams : NULL;
}
