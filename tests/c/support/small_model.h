/* A model whose results are known: y = (x W) W + shift, where W doubles and moves each column on by
 * one. Both inputs are [batch, SMALL_WIDTH]. */
#ifndef WEFT_TESTS_SUPPORT_SMALL_MODEL_H
#define WEFT_TESTS_SUPPORT_SMALL_MODEL_H

#include "api/model_handle.h"
#include "support/testing.h"

enum { SMALL_WIDTH = 128, SMALL_MOST_ROWS = 64 };

weft_model *small_model(int threads);

/* Whether a run on so many rows succeeds and is right. Safe on any thread. */
bool small_model_runs(weft_execution *e, int rows);

#endif
