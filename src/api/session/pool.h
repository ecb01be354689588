/* The executions of one compiled model, which are lent out for a run at a time. There are never
 * more than were once out together. It takes no lock, so it also works in the child of a `fork`. */
#ifndef WEFT_API_SESSION_POOL_H
#define WEFT_API_SESSION_POOL_H

#include <stdatomic.h>

#include "api/session/description.h"

typedef struct pool_seat pool_seat;

/* Start as `{model}`. */
typedef struct {
  weft_model *model;
  /* For each of the session's inputs, the model's index. NULL if they are the same. */
  const size_t *places;
  pool_seat *_Atomic seats; /* only ever added to */
  atomic_int idle;          /* free seats that no taker has claimed */
} execution_pool;

/* Also releases the model. No execution may be out. */
void pool_close(execution_pool *pool);

/* As weft_session_take, for feeds whose indices have been checked. */
weft_status pool_take(execution_pool *pool, const session_description *description,
                      const weft_feed *feeds, size_t feed_count, weft_execution **out_execution);

/* Has executions that were not lent since the call before give memory back. One counts as out
 * meanwhile. */
void pool_trim(execution_pool *pool);

/* False, and nothing is done, if the execution is not out on loan. */
bool pool_give_back(weft_execution *handle);

#endif
