// optax, in an interpreter inside the benchmark's process, so that its samples
// alternate with everyone else's. optax_step.py does the work.
#include <Python.h>

#include "bench.h"

#include <string>

namespace {

PyObject *checked(PyObject *result) {
  if (!result) {
    PyErr_Print();
    fail("optax failed");
  }
  return result;
}

// XLA sizes its thread pool once, from the environment.
PyObject *import_module(size_t threads) {
  setenv("PJRT_NPROC", std::to_string(threads).c_str(), 1);
  setenv("PYTHONPATH", PEERS_FOLDER, 1);
  setenv("PYTHONHOME", PYTHON_HOME, 1);
  Py_InitializeEx(0);
  return checked(PyImport_ImportModule("optax_step"));
}

PyObject *views(const workload *work, int role) {
  PyObject *list = checked(PyList_New(0));
  for (size_t i = 0; i < work->tensor_count; i++) {
    extent tensor = work->tensors[i];
    PyObject *view = checked(PyMemoryView_FromMemory(
        static_cast<char *>(element(work, role, tensor.first)),
        tensor.count * work->arrays[role].width, PyBUF_WRITE));
    PyList_Append(list, view);
    Py_DECREF(view);
  }
  return list;
}

void *start(workload *work, int) {
  static PyObject *module = import_module(work->threads);
  if (has(work, SPARSE))
    return nullptr;
  return checked(PyObject_CallMethod(
      module, "Trainer", "sn{sdsdsdsdsdsdsdsdsdsd}iNNN",
      rules[work->job.rule].name, work->arrays[WEIGHTS].width, "lr", LR, "eps",
      work->eps, "momentum", MOMENTUM, "alpha", ALPHA, "rho", RHO, "beta1",
      BETA1, "beta2", BETA2, "weight_decay", WEIGHT_DECAY, "max_norm",
      has(work, CLIP) ? MAX_NORM : 0, "average_decay",
      has(work, AVERAGE) ? AVERAGE_DECAY : 0, has_masters(work),
      views(work, WEIGHTS), views(work, GRADIENT), views(work, EXTRA)));
}

void run(void *self, size_t steps) {
  Py_DECREF(checked(
      PyObject_CallMethod(static_cast<PyObject *>(self), "run", "n", steps)));
}

void publish(void *self) {
  Py_DECREF(checked(
      PyObject_CallMethod(static_cast<PyObject *>(self), "publish", nullptr)));
}

void stop(void *self) {
  Py_DECREF(static_cast<PyObject *>(self));
  PyGC_Collect();
}

} // namespace

const contestant peer_contestants[] = {
    {"optax", "", start, run, publish, stop, 0, true}, {}};
