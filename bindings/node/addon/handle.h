/* The engine's objects as JavaScript externals, which release them when they are collected. */
#ifndef WEFTNN_NODE_HANDLE_H
#define WEFTNN_NODE_HANDLE_H

#include "call.h"

typedef enum {
  HANDLE_CONTEXT,
  HANDLE_TENSOR,
  HANDLE_BUILDER,
  HANDLE_GRAPH,
  HANDLE_SESSION,
  HANDLE_EXECUTION,
} handle_kind;

/* Takes over the reference to `object`, even if it fails. */
napi_value make_handle(call *c, handle_kind kind, void *object);

void *read_handle(call *c, napi_value value, handle_kind kind);

/* Handles look tiny to the garbage collector, so this tells it what the engine holds. */
void report_memory(napi_env env);

#endif
