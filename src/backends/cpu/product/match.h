/* Recognising a product, the form of its weights, and all that can follow it on the same tile. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_MATCH_H
#define WEFT_BACKENDS_CPU_PRODUCT_MATCH_H

#include "backends/cpu/product/compressed/match.h"
#include "backends/cpu/product/int8/methods.h"

typedef enum { WEIGHTS_FLOAT, WEIGHTS_INT8, WEIGHTS_COMPRESSED } weight_form;

typedef struct {
  weight_form form;
  const node *node;         /* for float weights */
  int8_product int8;        /* or this */
  compressed_matrix matrix; /* or this */
  chain chain;              /* the float nodes after the product */
  int leaf;                 /* the chain's leaf that is the product, or -1 if there is no chain */
  byte_tail bytes;          /* only after int8 weights */
} product_match;

/* Whether `n` is a product, or ends the tail of one. */
bool product_match_at(const lowering *l, const node *n, product_match *out_match);

/* Whether the element-wise chain that ends in `n` is fed by a float product of its own, even one
 * that cannot run all of it. */
bool product_feeds_chain(const lowering *l, const node *n);

#endif
