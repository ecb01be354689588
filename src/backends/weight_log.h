/* What one compilation of a model made of its weights, so that the next need not read them.
 *
 * Lowering the same graph makes the same requests in the same order. A store with a log notes how
 * it met each, or meets each from the log. */
#ifndef WEFT_BACKENDS_WEIGHT_LOG_H
#define WEFT_BACKENDS_WEIGHT_LOG_H

#include "graph/graph.h"

typedef struct {
  uint64_t signature; /* of what the request asked for */
  const char *packed; /* aligned, and readable up to the next multiple of MEMORY_ALIGNMENT */
  size_t bytes;
  uint64_t sample;  /* the hash by which the store finds equal weights, or 0 */
  bool only_aligns; /* the request was for an aligned copy of a constant */
} logged_weights;

/* What lowering found out by reading a constant, such as whether it fits in 16 bits. */
typedef struct weight_finding {
  uint64_t question; /* a hash of what was asked, and of which part */
  int answer;
  const struct weight_finding *next; /* about the same constant */
} weight_finding;

/* A zeroed one is empty, and ready to be written. It serves one thread. */
typedef struct {
  bool is_replayed;
  VECTOR(logged_weights) weights;
  int taken; /* so many of them have been replayed */
  map findings;
  arena memory;
} weight_log;

/* `log` may be NULL in these three. An answer is below `limit`, and -1 if it is not known. One that
 * there is no memory to note is found again next time. */
int weight_log_recall(const weight_log *log, const value *constant, uint64_t question, int limit);
void weight_log_note(weight_log *log, const value *constant, uint64_t question, int answer);
const weight_finding *weight_log_findings(const weight_log *log, const value *constant);

void weight_log_free(weight_log *log);

#endif
