/* Replacing a file so that a crash leaves either the old one or the new.
 * Functions return 0 or an errno value. */
#pragma once

#include <stdio.h>

struct replacement {
  FILE *file; /* write the new contents here */
  char *path, *temporary;
};

int gradstep_replace_begin(struct replacement *replacement, const char *path);

/* Each ends a replacement that has begun. A commit that fails abandons it. */
int gradstep_replace_commit(struct replacement *replacement);
void gradstep_replace_abandon(struct replacement *replacement);
