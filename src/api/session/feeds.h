/* Setting an execution's inputs from a run's feeds, as leniently as ONNX Runtime does. */
#ifndef WEFT_API_SESSION_FEEDS_H
#define WEFT_API_SESSION_FEEDS_H

#include "api/session/description.h"

/* What is kept for each of a model's inputs. Start zeroed. */
typedef struct {
  const weft_value *fed; /* while the inputs are being set; NULL if the run leaves it out */
  void *filler;          /* a block that stands in for an input which nothing reads */
} input_slot;

/* `places` gives the model's index for each of the session's inputs, or is NULL if they are the
 * same. The feeds' indices have been checked. */
weft_status feeds_set(weft_execution *handle, const session_description *description,
                      const size_t *places, const weft_feed *feeds, size_t feed_count,
                      input_slot *slots);

#endif
