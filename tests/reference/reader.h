/* Reads a vector file: lines of words. README.md describes them. */
#ifndef READER_H
#define READER_H

#include <stdio.h>
#include <testing.h>

typedef struct {
  const char *path;
  FILE *file;
  int line;
  char text[1024];
  char *rest; /* of `text`, not yet read */
} reader;

void open_reader(reader *in, const char *path);
void close_reader(reader *in);

/* Moves to the next line that isn't blank or a comment; false at the end. */
bool next_line(reader *in);

/* The line's next word, or NULL. It lasts until the next line is read. */
const char *optional_word(reader *in);

/* Takes the next word only if it is `word`. */
bool accept_word(reader *in, const char *word);

/* These end the test if the line does not hold what they ask for. */
const char *read_word(reader *in);
double read_number(reader *in);
void end_line(reader *in);

/* Ends the test, naming the line. */
#define fail_line(in, ...) fail_at((in)->path, (in)->line, __VA_ARGS__)

#endif
