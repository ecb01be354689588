/* A loaded model with its execution and the inputs that it has been given. */
#ifndef WEFT_CLI_SESSION_H
#define WEFT_CLI_SESSION_H

#include "arrays.h"
#include "settings.h"

typedef struct {
  const settings *settings;
  weft_model *model;
  weft_execution *execution;
  size_t input_count;
  held_array *inputs;    /* `array.data` and `file` are NULL for one that has not been given */
  string_list overrides; /* the inputs with stored defaults that -i replaces */
  double made_bytes;     /* of the inputs that are made up or made from pictures */
} session;

/* Call session_close even after a failure. */
bool session_open(const char *path, const settings *s, session *out_session);
void session_close(session *job);

/* Forgets the inputs, then sets those that -i names, and the rest from `folder` if there is one. */
bool session_read_inputs(session *job, const char *folder);

/* Makes up each input that has not been given. Sizes that are still dynamic become 1, and the
 * elements of an integer input are all `integer`. */
bool session_invent_inputs(session *job, int integer);

/* What an input has been given. */
weft_value session_input(const session *job, size_t index);

/* Fails if an input has not been given, unless it is optional. */
bool session_check_inputs(const session *job);

#endif
