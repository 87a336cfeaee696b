// gradstep through its C++ wrapper, on one tensor.
#include "bench.h"

#include <gradstep.hpp>

namespace {

void *start(workload *work, int) {
  auto *opt = new gradstep::optimizer(rules[work->job.rule].name);
  opt->set("lr", LR);
  opt->add("tensor", {element(work, WEIGHTS, 0), work->updated, work->job.type},
           {element(work, GRADIENT, 0), work->updated, work->job.type});
  return opt;
}

void run(void *self, size_t steps) {
  auto &opt = *static_cast<gradstep::optimizer *>(self);
  while (steps--)
    if (opt.step() != gradstep::outcome::ok)
      fail("%s", opt.message());
}

void stop(void *self) { delete static_cast<gradstep::optimizer *>(self); }

} // namespace

const contestant wrapper_contestants[] = {
    {"c++", "", start, run, nullptr, stop, 0, true}, {}};
