/* The sentences behind gradstep_error. */
#pragma once

#include "base/base.h"

struct sentence {
  char text[1024];
};

/* A user's name or path in a sentence, cut so that the cause still fits. */
#define NAME "\"%.300s\""

#ifdef __MINGW32__ /* where "printf" means a dialect without %zu */
#define PRINTF gnu_printf
#else
#define PRINTF printf
#endif

/* Writes the sentence, or this thread's own if `to` is NULL. */
[[gnu::cold, gnu::format(PRINTF, 2, 3)]]
void gradstep_say(struct sentence *to, const char *format, ...);

/* Says why, and evaluates to the status. */
#define FAIL(to, status, ...) (gradstep_say(to, __VA_ARGS__), (status))
#define REFUSE(to, ...) FAIL(to, GRADSTEP_INVALID, __VA_ARGS__)

/* Passes a failure on to the caller. */
#define TRY(call)                                                              \
  do {                                                                         \
    const gradstep_status failure = (call);                                    \
    if (failure)                                                               \
      return failure;                                                          \
  } while (0)

const char *gradstep_thread_sentence(void);
