/* What `convert --quantize` tells its user: sizes, what stayed in float, and the outputs' errors.
 */
#ifndef WEFT_CLI_QUANTIZING_H
#define WEFT_CLI_QUANTIZING_H

#include "session.h"

/* Start zeroed. */
typedef struct {
  struct weight_group *groups;
  size_t group_count;
  uint64_t file_bytes;
  session original; /* has run, if there are inputs */
} quantizing;

/* Runs the model that is about to be quantised, if `s` names inputs, and sets the callbacks in
 * `options`. They hold Ctrl-C back from when the files are written. */
bool quantizing_start(quantizing *q, const settings *s, const weft_network *network,
                      weft_save_options *options);

/* Reads what was written, and prints the report. */
bool quantizing_report(const quantizing *q, const settings *s);
void quantizing_free(quantizing *q);

#endif
