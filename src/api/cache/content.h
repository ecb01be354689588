/* What an entry of the model cache holds: packed weights, and a tape that describes them and the
 * optimised graph. A graph that a tape cannot hold is left out, and read from the model each time.
 *
 * Every constant stays readable, whatever lowering may want of it. Large ones that lie in the
 * model's files are found there, and the others are in the entry. */
#ifndef WEFT_API_CACHE_CONTENT_H
#define WEFT_API_CACHE_CONTENT_H

#include "api/cache/sources.h"
#include "backends/weight_log.h"
#include "base/disk_cache.h"

typedef struct {
  graph *graph;
  source_files *files;
  weight_log *log;
  bool has_graph;
  digest sources;
} entry_content;

/* `interface` is the caller's part of the tape, which goes with the graph. `has_graph` is cleared
 * if the graph does not fit. False if memory ran out. */
bool content_write(entry_content *content, const source_file *last_given, const text *interface,
                   disk_draft *draft);

/* Reading has two steps. The first gives `has_graph` and `sources`, and with a graph opens the
 * other files; without one, read the model next. The second fills in the graph, if it is there, and
 * the log, and leaves the tape at the caller's part. They point into `data`, which is aligned. */
weft_status content_read_head(entry_content *content, const void *data, size_t size,
                              tape *out_tape);
weft_status content_read_rest(entry_content *content, const void *data, tape *t);

/* Fails if the tape has. */
weft_status content_check(const tape *t);

#endif
