/* What a caller's stop holds. */
#ifndef WEFT_API_STOP_HANDLE_H
#define WEFT_API_STOP_HANDLE_H

#include "base/stop.h"
#include "weftnn/session.h"

struct weft_stop {
  atomic_int references;
  stop_switch lever;
};

#endif
