/* Ranks compare a digest of a list of facts. Only when the digests differ do
 * they look for the first fact in dispute, and put it into words. */
#include "agreement.h"

#include "kernels/types.h"
#include "tensors.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  size_t left; /* how many more facts to take in */
  uint64_t digest;
  char *words; /* for the last fact taken in; NULL if not wanted */
} survey;

typedef void fact_list(gradstep_mpi *opt, survey *facts);

/* True if the caller should now `say` this fact. */
static bool take_in(survey *facts, uint64_t fact) {
  if (facts->left == 0)
    return false;
  facts->digest = scramble(facts->digest ^ fact);
  return --facts->left == 0 && facts->words;
}

[[gnu::format(__printf__, 2, 3)]]
static void say(survey *facts, const char *format, ...) {
  size_t used = strlen(facts->words);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(facts->words + used, SENTENCE_SIZE - used, format, arguments);
  va_end(arguments);
}

/* 0.1 as "0.1", but never two different values as the same text. */
static int digits_for(double value) {
  char text[32];
  snprintf(text, sizeof text, "%.15g", value);
  return strtod(text, nullptr) == value ? 15 : 17;
}

static void list_settings(gradstep_mpi *opt, const char *group, survey *facts) {
  const gradstep_setting *setting;
  for (size_t i = 0; (setting = gradstep_setting_at(opt->local, i)); i++) {
    double value;
    if (gradstep_group_get(opt->local, group, setting->name, &value))
      continue;
    uint64_t bits = 0;
    if (value != 0) /* -0 is 0 */
      memcpy(&bits, &value, sizeof bits);
    if (take_in(facts, bits)) {
      say(facts, "%s = %.*g", setting->name, digits_for(value), value);
      if (group)
        say(facts, " in group \"%s\"", group);
    }
  }
}

static void list_tensor(const tensor *t, survey *facts) {
  if (take_in(facts, t->identity))
    say(facts, "tensor \"%s\" of %zu %s weights with %s gradients", t->name,
        t->count, type_name(t->type), type_name(t->gradient_type));
  if (take_in(facts, t->group ? digest_text(t->group) : 0)) {
    if (t->group)
      say(facts, "\"%s\" in group \"%s\"", t->name, t->group);
    else
      say(facts, "\"%s\" in no group", t->name);
  }
  if (take_in(facts, t->gradient && t->count))
    say(facts, "%s gradient for \"%s\"", t->gradient ? "a" : "no", t->name);
}

static void list_setup(gradstep_mpi *opt, survey *facts) {
  if (take_in(facts, digest_text(opt->algorithm->name)))
    say(facts, "the algorithm \"%s\"", opt->algorithm->name);
  list_settings(opt, nullptr, facts);

  const char *group;
  for (size_t i = 0; (group = gradstep_group_at(opt->local, i)); i++) {
    if (take_in(facts, digest_text(group)))
      say(facts, "group \"%s\"", group);
    list_settings(opt, group, facts);
  }
  if (take_in(facts, 0))
    say(facts, "no more groups");

  for (size_t i = 0; i < opt->tensor_count; i++)
    list_tensor(opt->tensors[i], facts);
  if (take_in(facts, 0))
    say(facts, "no more tensors");
}

static void list_weights(gradstep_mpi *opt, survey *facts) {
  for (size_t i = 0; i < opt->tensor_count; i++) {
    const tensor *t = opt->tensors[i];
    if (take_in(facts, t->weights_digest))
      say(facts, "weights with checksum %016" PRIx64 " in \"%s\"",
          t->weights_digest, t->name);
  }
}

static void list_steps(gradstep_mpi *opt, survey *facts) {
  for (size_t i = 0; i < opt->tensor_count; i++) {
    const tensor *t = opt->tensors[i];
    uint64_t steps;
    if (t->count > 0 && !gradstep_get_steps(opt->local, t->name, &steps) &&
        take_in(facts, steps))
      say(facts, "a step count of %" PRIu64 " for \"%s\"", steps, t->name);
  }
}

static uint64_t digest_of(gradstep_mpi *opt, fact_list *list, size_t count) {
  survey facts = {.left = count};
  list(opt, &facts);
  return facts.digest;
}

/* The first rank whose last digest was not rank 0's; 0 if there is none. */
static int dissenter(const gradstep_mpi *opt) {
  for (int rank = 1; rank < opt->ranks; rank++)
    if (opt->notes[rank].number != opt->notes[0].number)
      return rank;
  return 0;
}

static gradstep_status compare(gradstep_mpi *opt, fact_list *list,
                               size_t count) {
  return gradstep_mpi_meet(opt, (note){.purpose = TO_COMPARE,
                                       .number = digest_of(opt, list, count)});
}

/* For lists known to differ. Doubles the facts compared, then bisects. */
static gradstep_status explain(gradstep_mpi *opt, fact_list *list,
                               const char *advice) {
  size_t agreed = 0, disputed = SIZE_MAX;
  int rank = dissenter(opt);
  while (disputed - agreed > 1) {
    size_t count = agreed + MIN(agreed + 1, (disputed - agreed) / 2);
    TRY(compare(opt, list, count));
    if (dissenter(opt)) {
      rank = dissenter(opt);
      disputed = count;
    } else {
      agreed = count;
    }
  }

  char mine[SENTENCE_SIZE] = "", first[SENTENCE_SIZE], other[SENTENCE_SIZE];
  list(opt, &(survey){.left = disputed, .words = mine});
  TRY(gradstep_mpi_quote(opt, 0, mine, first));
  TRY(gradstep_mpi_quote(opt, rank, mine, other));
  return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                           "rank 0 has %s, but rank %d has %s%s", first, rank,
                           other, advice);
}

static gradstep_status agree(gradstep_mpi *opt, fact_list *list,
                             const char *advice) {
  TRY(compare(opt, list, SIZE_MAX));
  return dissenter(opt) ? explain(opt, list, advice) : GRADSTEP_OK;
}

/* Tells everyone why the first rank that came to destroy may have done so. */
static gradstep_status hear_leaver(gradstep_mpi *opt, int *leaver,
                                   char why[SENTENCE_SIZE]) {
  for (*leaver = 0; opt->notes[*leaver].purpose != TO_DESTROY;)
    ++*leaver;
  return gradstep_mpi_quote(opt, *leaver, gradstep_mpi_latest_error(opt), why);
}

void gradstep_mpi_leave(gradstep_mpi *opt) {
  int leaver;
  char why[SENTENCE_SIZE];
  while (gradstep_mpi_meet(opt, (note){.purpose = TO_DESTROY}) == GRADSTEP_OK &&
         gradstep_mpi_attending(opt, TO_DESTROY) < opt->ranks)
    hear_leaver(opt, &leaver, why);
}

static gradstep_status check_same_call(gradstep_mpi *opt) {
  if (gradstep_mpi_attending(opt, TO_DESTROY) > 0) {
    int leaver;
    char why[SENTENCE_SIZE];
    TRY(hear_leaver(opt, &leaver, why));
    return gradstep_mpi_fail(opt, GRADSTEP_PEER_FAILED,
                             "rank %d has called gradstep_mpi_destroy%s%s",
                             leaver, *why ? "; its last error was: " : "", why);
  }

  static const char *const names[] = {
      [TO_CREATE] = "create",       [TO_STEP] = "step",
      [TO_BROADCAST] = "broadcast", [TO_SWAP_AVERAGE] = "swap_average",
      [TO_RESET] = "reset",         [TO_SAVE] = "save_to",
      [TO_SAVE_FILE] = "save",      [TO_LOAD] = "load_from",
      [TO_LOAD_FILE] = "load"};
  for (int rank = 1; rank < opt->ranks; rank++)
    if (opt->notes[rank].purpose != opt->notes[0].purpose)
      return gradstep_mpi_fail(
          opt, GRADSTEP_INVALID,
          "rank 0 called gradstep_mpi_%s, but rank %d called gradstep_mpi_%s",
          names[opt->notes[0].purpose], rank, names[opt->notes[rank].purpose]);
  return GRADSTEP_OK;
}

gradstep_status gradstep_mpi_begin(gradstep_mpi *opt, purpose call,
                                   gradstep_status ready) {
  note mine = {.purpose = call,
               .status = ready ? ready : gradstep_mpi_refresh_tensors(opt),
               .weights_unchecked = opt->weights_unchecked};
  if (mine.status == GRADSTEP_OK)
    mine.number = digest_of(opt, list_setup, SIZE_MAX);
  TRY(gradstep_mpi_meet(opt, mine));
  TRY(check_same_call(opt));
  TRY(gradstep_mpi_verdict(opt));
  return dissenter(opt) ? explain(opt, list_setup, "") : GRADSTEP_OK;
}

gradstep_status gradstep_mpi_compare_weights(gradstep_mpi *opt) {
  for (int rank = 0; rank < opt->ranks; rank++)
    opt->weights_unchecked |= opt->notes[rank].weights_unchecked;
  if (!opt->weights_unchecked || opt->ranks == 1)
    return GRADSTEP_OK;

  for (size_t i = 0; i < opt->tensor_count; i++) {
    tensor *t = opt->tensors[i];
    t->weights_digest =
        t->count ? gradstep_hash(t->weights,
                                 t->count * gradstep_type_size(t->type), 0)
                 : 0;
  }
  TRY(agree(opt, list_weights, "; gradstep_mpi_broadcast makes them the same"));
  opt->weights_unchecked = false;
  return GRADSTEP_OK;
}

gradstep_status gradstep_mpi_compare_steps(gradstep_mpi *opt) {
  return agree(opt, list_steps, "");
}
