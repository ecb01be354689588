/* The loaded oneDNN library, which lives as long as the process. */
#ifndef WEFT_BACKENDS_ONEDNN_SESSION_H
#define WEFT_BACKENDS_ONEDNN_SESSION_H

#include "backends/lowering.h"
#include "backends/onednn/dnnl_api.h"

extern dnnl_api dnnl;

/* The CPU engine, and attributes that make a primitive take its scratch memory from us. */
extern void *dnnl_engine, *dnnl_attributes;

weft_status dnnl_check(int result, const char *function);
#define DNNL(function, ...) dnnl_check(dnnl.function(__VA_ARGS__), #function)

/* Calls `function` with oneDNN held to the execution's number of threads. */
weft_status dnnl_with_threads(weft_status (*function)(step_call *call), step_call *call);

bool dnnl_accepts(const node *n);
bool dnnl_lower(lowering *l, const node *n);

#endif
