/* A context and a builder for tests of the WebNN API. Elements are given and checked as doubles. */
#ifndef WEFT_TESTS_SUPPORT_SESSION_H
#define WEFT_TESTS_SUPPORT_SESSION_H

#include "base/arena.h"
#include "support/testing.h"
#include "weftnn/names.h"

enum { SESSION_PORTS = 200 };

typedef struct {
  weft_context *context;
  weft_builder *builder;
  weft_graph *graph; /* set by session_run */
  weft_named_tensor inputs[SESSION_PORTS], results[SESSION_PORTS];
  weft_named_operand outputs[SESSION_PORTS];
  weft_reals expected[SESSION_PORTS];
  size_t input_count, output_count;
  arena memory;
} session;

/* On the CPU. */
void session_open(session *s, bool reference);
void session_close(session *s);

/* A graph input, with a tensor of these elements for session_run. */
weft_operand session_input(session *s, weft_data_type type, weft_ints shape, weft_reals elements);

/* Makes `operand` an output, and checks its shape now and its elements in session_run. */
void session_expect(session *s, const char *name, weft_operand operand, weft_ints shape,
                    weft_reals elements);

/* Builds and dispatches. A float passes within tolerance * (1 + |expected|); an integer if equal.
 */
void session_run(session *s, double tolerance);

#endif
