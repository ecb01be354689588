/* Loading a model through the cache.
 *
 * A load is one or more attempts. An attempt either replays an entry, or reads and compiles the
 * model as usual and then writes one. After a replay fails, the next attempt writes; after one has
 * written, the next replays, so that the first process shares the entry's pages too. */
#ifndef WEFT_API_CACHE_MODEL_CACHE_H
#define WEFT_API_CACHE_MODEL_CACHE_H

#include "base/tape.h"
#include "formats/source_files.h"
#include "runtime/compile/plan_types.h"
#include "weftnn/model.h"

/* One attempt's use of the cache. It may be NULL in all that follows, for a load without one. */
typedef struct model_cache model_cache;

typedef struct {
  weft_status (*attempt)(const void *context, model_cache *cache, void **out_loaded);
  void (*release)(void *loaded);
  const void *context;
} model_loader;

/* `options` is of full size. */
weft_status model_cache_load(const weft_model_options *options, const model_loader *loader,
                             void **out_loaded);

/* One attempt that replays these aligned bytes as an entry's content, whatever they were made from.
 * They must outlive what is loaded. */
weft_status model_cache_replay(const void *content, size_t size, const model_loader *loader,
                               void **out_loaded);

/* ---- The steps of an attempt, in their order ---- */

/* In place of source_read. If it is called again, it starts afresh. */
weft_status model_cache_read(model_cache *cache, graph *g, source_files *files,
                             const weft_model_options *options);

/* What the caller works out from a graph as it was read, it puts on the tape of the second of
 * these. The first gives that tape back if the graph has come from an entry. Either may give NULL.
 */
tape *model_cache_stored_interface(model_cache *cache);
text *model_cache_new_interface(model_cache *cache);

/* Around compiling the main plan. A success of the second hands over the entry's file, if it was
 * replayed, to be closed after the graph is destroyed. */
weft_status model_cache_begin_compiling(model_cache *cache, plan_options *options);
weft_status model_cache_end_compiling(model_cache *cache, mapped_file *out_entry);

#endif
