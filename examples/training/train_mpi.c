/* The trainer of train.c, with each batch and the optimizer's state shared
 * among MPI ranks. It takes the same arguments:
 *
 *   mpirun -n 2 train-mpi adamw lr=2e-3 --out run
 *
 * Every rank reads the data, and draws the same first weights and the same
 * batches from the seed. Only rank 0 prints, and uses the output folder. */
#include "checkpoint.h"
#include "report.h"
#include "run.h"
#include "support.h"

#include <gradstep_mpi.h>

static int rank, ranks;

/* A rank that exits with a failure makes mpirun end the others. */
static void must_mpi(const gradstep_mpi *opt, gradstep_status status) {
  if (status != GRADSTEP_OK)
    errx(EXIT_FAILURE, "rank %d: %s", rank, gradstep_mpi_error(opt));
}

static score sum_over_ranks(score mine) {
  double sums[] = {mine.loss, mine.correct, mine.images};
  MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return (score){sums[0], sums[1], sums[2]};
}

static void train_epoch(run *r, gradstep_mpi *opt) {
  gradstep_optimizer *local = gradstep_mpi_local(opt);
  images *set = &r->data.train;
  images_shuffle(set, r->options.seed, r->epoch);

  for (size_t batch = 0; batch < r->batches; batch++) {
    size_t first = batch * r->options.batch;
    size_t count = smaller(r->options.batch, set->count - first);
    size_t from = count * rank / ranks, to = count * (rank + 1) / ranks;

    /* The step takes the mean over ranks. With this scale that is the mean over
     * the batch, even when the ranks' shares differ. */
    double scale = setting(local, "loss_scale") * ranks / count;
    score mine = network_learn(&r->net, set, first + from, to - from, scale);

    run_schedule(r, local, batch);
    gradstep_status status = gradstep_mpi_step(opt);
    if (!run_record(r, batch, sum_over_ranks(mine), status))
      must_mpi(opt, status);
    if (rank == 0)
      report_progress(r, batch);
  }
}

static void test(run *r, gradstep_mpi *opt) {
  bool averaged = setting(gradstep_mpi_local(opt), "weight_ema") > 0;
  if (averaged)
    must_mpi(opt, gradstep_mpi_swap_average(opt));
  if (rank == 0)
    r->record[r->epoch].test = network_test(&r->net, &r->data.test);
  if (averaged)
    must_mpi(opt, gradstep_mpi_swap_average(opt));
}

/* If rank 0 fails here or in resume, the others wait for it in their next
 * collective call, until mpirun ends them. */
static void save(const run *r, gradstep_mpi *opt) {
  output out = rank == 0 ? checkpoint_begin(r) : (output){};
  gradstep_status status = gradstep_mpi_save_to(opt, write_to_file, out.file);
  if (rank == 0)
    checkpoint_commit(r, &out, status ? gradstep_mpi_error(opt) : nullptr);
}

static void resume(run *r, gradstep_mpi *opt) {
  FILE *file = rank == 0 ? checkpoint_open(r) : nullptr;
  uint64_t epochs_done = r->epoch;
  MPI_Bcast(&epochs_done, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  r->epoch = epochs_done;
  if (r->epoch == 0)
    return;
  must_mpi(opt, gradstep_mpi_broadcast(opt)); /* the weights that rank 0 read */
  gradstep_status status = gradstep_mpi_load_from(opt, read_from_file, file);
  if (rank == 0)
    checkpoint_close(r, file, status ? gradstep_mpi_error(opt) : nullptr);
}

int main(int argc, char **argv) {
  options o = options_parse(argc, argv);
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  gradstep_mpi *opt = nullptr;
  must_mpi(nullptr, gradstep_mpi_create(&opt, o.algorithm, MPI_COMM_WORLD));

  run r = run_create(o, gradstep_mpi_local(opt));
  for (size_t t = 0; t < TENSORS; t++)
    must_mpi(opt, gradstep_mpi_add(opt, &r.net.tensors[t]));
  resume(&r, opt);

  if (rank == 0)
    report_start(&r);
  while (r.epoch < o.epochs) {
    train_epoch(&r, opt);
    test(&r, opt);
    r.epoch++;
    if (o.out)
      save(&r, opt);
    if (rank == 0)
      report_epoch(&r);
  }
  if (rank == 0)
    report_curves(&r);

  gradstep_mpi_destroy(opt);
  run_free(&r);
  MPI_Finalize();
  return EXIT_SUCCESS;
}
