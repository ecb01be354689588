/* What ties an entry of the model cache to the model that it was made from.
 *
 * The key names the model's path, and the entry holds the digest of its files. So a changed model
 * replaces its entry, and one that was only copied or touched keeps it. Working out the digest
 * reads the whole model, so the files' stamps stand in for it once they have been seen to go with
 * it. */
#ifndef WEFT_API_CACHE_SOURCES_H
#define WEFT_API_CACHE_SOURCES_H

#include "base/digest.h"
#include "base/tape.h"
#include "formats/source_files.h"
#include "weftnn/model.h"

/* Before the model is read. What was given in memory is in the key, as its digest. */
weft_status sources_make_key(const source_files *files, const weft_model_options *options,
                             text *out_key);

/* The files that reading the model added after `last_given`, and opening the same again. */
void sources_write_list(const source_files *files, const source_file *last_given, text *out);
weft_status sources_open_list(source_files *files, graph *g, tape *t);

/* False if a file has changed since it was opened, or the load is stopped. */
bool sources_digest(const source_files *files, digest *out_sum);

/* False if the stamps cannot stand in for the files' content. */
bool sources_stamp(const source_files *files, text *out_stamps);

/* A file that has just been written can be written again within the same tick of the clock, which
 * leaves its stamp as it is. This gives the seconds from `opened_at` until that is over for all the
 * files: 0 if it was over by then. `opened_at` is in nanoseconds since 1970. */
double sources_settling_time(const source_files *files, uint64_t opened_at);

/* Whether every user can reach and read every file. */
bool sources_are_public(const source_files *files);

#endif
