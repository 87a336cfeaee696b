#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static thread_local struct sentence this_thread;

void gradstep_say(struct sentence *to, const char *format, ...) {
  /* A draft, so that a sentence can quote the one that it replaces. */
  struct sentence draft;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(draft.text, sizeof draft.text, format, arguments);
  va_end(arguments);
  *(to ? to : &this_thread) = draft;
}

const char *gradstep_thread_sentence(void) { return this_thread.text; }
