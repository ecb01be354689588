/* Shows AddressSanitizer the bounds inside our own blocks. Without it, this costs nothing. */
#ifndef WEFT_BASE_SANITIZER_H
#define WEFT_BASE_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define WATCHED_HEAP 1
#elif defined(__has_feature)
#define WATCHED_HEAP __has_feature(address_sanitizer)
#else
#define WATCHED_HEAP 0
#endif

#if WATCHED_HEAP
#include <sanitizer/asan_interface.h>
#define sanitizer_forbid(start, bytes) __asan_poison_memory_region(start, bytes)
#define sanitizer_allow(start, bytes) __asan_unpoison_memory_region(start, bytes)
#else
#define sanitizer_forbid(start, bytes) ((void)0)
#define sanitizer_allow(start, bytes) ((void)0)
#endif

#endif
