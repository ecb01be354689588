/* The types of base/system.h's locks, and their first values. */
#ifndef WEFT_BASE_OS_LOCKS_H
#define WEFT_BASE_OS_LOCKS_H

#if defined(_WIN32)

/* An SRWLOCK and an INIT_ONCE, without the thousands of names in windows.h. */
typedef void *mutex;
typedef void *once;
#define MUTEX_INIT ((void *)0)
#define ONCE_INIT ((void *)0)

#else

#include <pthread.h>

typedef pthread_mutex_t mutex;
typedef pthread_once_t once;
#define MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define ONCE_INIT PTHREAD_ONCE_INIT

#endif

#endif
