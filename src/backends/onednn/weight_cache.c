#include "backends/onednn/weight_cache.h"

#include "backends/onednn/session.h"

weft_status dnnl_reorder(void *stream, laid_out from, laid_out to) {
  void *description = NULL, *primitive = NULL;
  dnnl_argument arguments[] = {{DNNL_SOURCE}, {DNNL_RESULT}};
  weft_status status = DNNL(reorder_primitive_desc_create, &description, from.layout, dnnl_engine,
                            to.layout, dnnl_engine, NULL);
  if (!status) status = DNNL(primitive_create, &primitive, description);
  if (!status)
    status = DNNL(memory_create, &arguments[0].memory, from.layout, dnnl_engine, from.data);
  if (!status) status = DNNL(memory_create, &arguments[1].memory, to.layout, dnnl_engine, to.data);
  if (!status) status = DNNL(primitive_execute, primitive, stream, 2, arguments);
  if (!status) status = DNNL(stream_wait, stream);
  dnnl.memory_destroy(arguments[0].memory);
  dnnl.memory_destroy(arguments[1].memory);
  dnnl.primitive_destroy(primitive);
  dnnl.primitive_desc_destroy(description);
  return status;
}

static void free_copy(laid_out copy) {
  dnnl.memory_desc_destroy(copy.layout);
  memory_free(copy.data);
}

static weft_status add_layout(weight_cache *cache, void *stream, laid_out weights, void *layout) {
  laid_out copy = {.data = memory_alloc(dnnl.memory_desc_get_size(layout))};
  TRY_ALLOC(copy.data);
  weft_status status = DNNL(memory_desc_clone, &copy.layout, layout);
  if (!status) status = dnnl_reorder(stream, weights, copy);
  if (!status && !VECTOR_PUSH(&cache->layouts, copy)) status = WEFT_OUT_OF_MEMORY_ERROR;
  if (status) free_copy(copy);
  return status;
}

weft_status weight_cache_get(weight_cache *cache, void *stream, laid_out weights, void *layout,
                             void **out_data) {
  mutex_lock(&cache->lock);
  int i = 0;
  while (i < cache->layouts.count &&
         !dnnl.memory_desc_equal(cache->layouts.items[i].layout, layout))
    i++;
  weft_status status =
      i < cache->layouts.count ? WEFT_OK : add_layout(cache, stream, weights, layout);
  if (!status) *out_data = cache->layouts.items[i].data;
  mutex_unlock(&cache->lock);
  return status;
}

void weight_cache_free(weight_cache *cache) {
  for (int i = 0; i < cache->layouts.count; i++) free_copy(cache->layouts.items[i]);
  VECTOR_FREE(&cache->layouts);
  mutex_destroy(&cache->lock);
}
