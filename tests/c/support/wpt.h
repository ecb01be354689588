/* Web Platform Tests cases in JSON, built and run through the public API alone. */
#ifndef WEFT_TESTS_SUPPORT_WPT_H
#define WEFT_TESTS_SUPPORT_WPT_H

#include <json-c/json.h>

#include "weftnn/names.h"

typedef struct {
  bool passed;
  bool float32;        /* a conformance case whose first input has this type */
  bool on_device;      /* every step ran on the context's device */
  bool used_reference; /* a step ran on the reference evaluator */
  char fault[512];     /* why it did not pass */
} wpt_outcome;

/* A case that has a tolerance is run; one that has none is only built. */
wpt_outcome wpt_run_case(weft_context *context, json_object *test);

#endif
