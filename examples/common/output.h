/* Files in an output folder. A failure prints its cause and ends the program.
 */
#ifndef EXAMPLES_OUTPUT_H
#define EXAMPLES_OUTPUT_H

#include <stdio.h>

typedef struct output {
  FILE *file; /* write here: output_close finds any error */
  char *path, *draft;
} output;

/* Makes the folder and any missing parents. */
void output_make_folder(const char *folder);

/* Begins folder/name. An older file stays whole until output_close replaces
 * it, and for good after output_discard. */
output output_open(const char *folder, const char *name);
void output_close(output *out);
void output_discard(output *out);

#endif
