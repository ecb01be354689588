/* Weights in the layout that a primitive asks for. */
#ifndef WEFT_BACKENDS_ONEDNN_WEIGHT_CACHE_H
#define WEFT_BACKENDS_ONEDNN_WEIGHT_CACHE_H

#include "base/system.h"
#include "base/vector.h"
#include "weftnn/core.h"

/* Data, and its oneDNN memory descriptor. */
typedef struct {
  void *layout, *data;
} laid_out;

weft_status dnnl_reorder(void *stream, laid_out from, laid_out to);

/* One step's constant weights. The best layout depends on the shapes, so there may be several. */
typedef struct {
  mutex lock;
  VECTOR(laid_out) layouts;
} weight_cache;

/* The weights in `layout`, reordered now if this is the first need. Safe on any thread. */
weft_status weight_cache_get(weight_cache *cache, void *stream, laid_out weights, void *layout,
                             void **out_data);
void weight_cache_free(weight_cache *cache);

#endif
