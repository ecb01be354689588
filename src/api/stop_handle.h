/* What a caller's stop holds. */
#ifndef WEFT_API_STOP_HANDLE_H
#define WEFT_API_STOP_HANDLE_H

#include "base/stop.h"
#include "weftnn/session.h"

struct weft_stop {
  stop_switch lever;
  atomic_int references;
};

_Static_assert(offsetof(struct weft_stop, lever.state) == 0 && STOP_OFF == 0 && STOP_ON == 1,
               "a web page's thread turns a stop on by storing 1 in its first word");

#endif
