#include "reader.h"

#include <stdlib.h>
#include <string.h>

void open_reader(reader *in, const char *path) {
  *in = (reader){.path = path, .file = fopen(path, "r")};
  expect(in->file, "cannot open %s", path);
}

void close_reader(reader *in) { fclose(in->file); }

bool next_line(reader *in) {
  while (fgets(in->text, sizeof in->text, in->file)) {
    in->line++;
    if (!strchr(in->text, '\n'))
      fail_line(in, "the line is too long, or cut short");
    in->text[strcspn(in->text, "#\r\n")] = '\0';
    in->rest = in->text;
    if (*in->rest)
      return true;
  }
  return false;
}

const char *optional_word(reader *in) {
  char *word = in->rest;
  in->rest += strcspn(word, " ");
  if (*in->rest)
    *in->rest++ = '\0';
  return *word ? word : nullptr;
}

bool accept_word(reader *in, const char *word) {
  size_t length = strcspn(in->rest, " ");
  if (length != strlen(word) || strncmp(in->rest, word, length) != 0)
    return false;
  optional_word(in);
  return true;
}

const char *read_word(reader *in) {
  const char *word = optional_word(in);
  if (!word)
    fail_line(in, "the line ends too soon");
  return word;
}

double read_number(reader *in) {
  const char *word = read_word(in);
  char *end;
  double number = strtod(word, &end);
  if (*end)
    fail_line(in, "\"%s\" is not a number", word);
  return number;
}

void end_line(reader *in) {
  if (*in->rest)
    fail_line(in, "\"%s\" is left over", in->rest);
}
