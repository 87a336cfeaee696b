/* The textbook loops as contestants. */
#include "textbook.h"

#include <stdlib.h>

enum { O2, OFAST };

struct loop {
  struct workload *work;
  textbook_loop *update;
  struct textbook_step step;
};

static void *start(struct workload *work, int flags) {
  static textbook_loop *const loops[][2] = {
      [O2] = {textbook_o2_float, textbook_o2_double},
      [OFAST] = {textbook_ofast_float, textbook_ofast_double}};
  struct loop *loop = allocate(sizeof *loop);
  *loop = (struct loop){work,
                        loops[flags][work->job.type == GRADSTEP_F64],
                        {work->job.rule, 0, work->eps}};
  workload_clear_state(work);
  return loop;
}

static void piece(const void *self, size_t first, size_t count) {
  const struct loop *loop = self;
  const struct workload *work = loop->work;
  loop->update(loop->step, count, element(work, WEIGHTS, first),
               element(work, GRADIENT, first), element(work, STATE, first),
               element(work, STATE + 1, first));
}

static void run(void *self, size_t steps) {
  struct loop *loop = self;
  while (steps--) {
    loop->step.step++;
    workload_share(loop->work, piece, loop);
  }
}

const struct contestant loop_contestants[] = {
    {"O2", "", start, run, nullptr, free, O2, true},
    {"Ofast", "", start, run, nullptr, free, OFAST, true},
    {}};
