/* What a session compiles, each time that it needs to. That is always the same model, or an error
 * if a file that was too large to copy has been overwritten. */
#ifndef WEFT_API_SESSION_ORIGIN_H
#define WEFT_API_SESSION_ORIGIN_H

#include "api/cache/model_cache.h"
#include "api/source_loan.h"
#include "weftnn/session.h"

/* A graph that has been read, and not yet compiled. */
typedef struct {
  graph *graph;
  source_files files;
  source_loan *origin; /* a reference; NULL if the model's bytes were not kept */
  model_cache *cache;  /* for a first reading; may be NULL */
} model_reading;

/* The first reading: from `path`, or else from `data`. The options are of full size. These two need
 * an `out_reading` that is zeroed but for its cache, which is to be closed either way. */
weft_status origin_read_first(const char *path, const void *data, size_t size,
                              const weft_session_options *options, const char *data_folder,
                              model_reading *out_reading);
weft_status origin_read_again(source_loan *origin, const weft_model_options *options,
                              model_reading *out_reading);

/* Uses the graph up. */
weft_status reading_compile(model_reading *reading, const weft_model_options *options,
                            weft_model **out_model);
void reading_close(model_reading *reading);

#endif
